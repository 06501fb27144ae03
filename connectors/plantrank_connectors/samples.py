"""Samples: what every source gives, as an Arrow table of one schema."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import pyarrow as pa

Samples: TypeAlias = pa.Table

# A sample has a number in `value` or anything else in `text`, never both. Text is passed on as found:
# the table decides whether it is a state ("Running") or a fault in a numeric tag ("I/O Timeout").
# `good` is the source's own verdict. A bad sample is kept, since it ends a hold. Rows are in no order.
SAMPLE_SCHEMA = pa.schema(
    [
        ("tag", pa.dictionary(pa.int32(), pa.string())),
        ("time", pa.timestamp("us", tz="UTC")),
        ("value", pa.float64()),
        ("text", pa.string()),
        ("good", pa.bool_()),
    ]
)


@dataclass(frozen=True)
class TagInfo:
    """What a source says of one of its tags."""

    name: str
    unit: str | None = None
    interpolation: Literal["step", "linear"] | None = None


def join_samples(parts: Iterable[Samples]) -> Samples:
    return pa.concat_tables([SAMPLE_SCHEMA.empty_table(), *parts])
