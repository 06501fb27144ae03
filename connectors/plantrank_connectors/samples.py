"""Samples: what every source gives, as an Arrow table of one schema."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Samples: TypeAlias = pa.Table

# A sample has a number in `value` or anything else in `text`, never both. Text is passed on as found:
# the table decides whether it is a state ("Running") or a fault in a numeric tag ("I/O Timeout").
# `good` is the source's own word on it. A bad sample is kept, since it ends a hold. Rows are in no order.
SAMPLE_SCHEMA = pa.schema(
    [
        ("tag", pa.dictionary(pa.int32(), pa.string())),
        ("time", pa.timestamp("us", tz="UTC")),
        ("value", pa.float64()),
        ("text", pa.string()),
        ("good", pa.bool_()),
    ]
)
UNTOLD_HOUR = "in the repeated hour"  # the text of a bad sample that may be in either of its passes


@dataclass(frozen=True)
class TagInfo:
    """What a source says of one of its tags."""

    name: str
    unit: str | None = None
    interpolation: Literal["step", "linear"] | None = None


def join_samples(parts: Iterable[Samples]) -> Samples:
    return pa.concat_tables([SAMPLE_SCHEMA.empty_table(), *parts])


def sort_samples(samples: Samples) -> tuple[Samples, NDArray[np.bool_]]:
    """By tag and time, and which rows give way: of several for one tag and time, the last counts."""
    samples = samples.set_column(0, "tag", samples["tag"].combine_chunks())
    tags, times = samples["tag"].combine_chunks(), samples["time"].to_numpy().view(np.int64)
    codes = tags.indices.to_numpy().astype(np.min_scalar_type(len(tags.dictionary)))  # sorted by radix
    same_tag = codes[1:] == codes[:-1]
    if (codes[1:] < codes[:-1]).any() or (same_tag & (times[1:] < times[:-1])).any():
        return sort_samples(samples.take(np.lexsort((times, codes))))
    return samples, np.append(same_tag & (times[1:] == times[:-1]), False)[: len(samples)]


def keep_last(samples: Samples) -> Samples:
    """By tag and time, with one sample for each."""
    samples, repeats = sort_samples(samples)
    return samples.filter(~repeats) if repeats.any() else samples


def split_by_tag(samples: Samples) -> dict[str, pa.Table]:
    """The other columns of each tag that has samples, in time order and with no time twice."""
    samples = keep_last(samples)
    tags, rows = samples["tag"].combine_chunks(), samples.drop_columns("tag")
    bounds = np.searchsorted(tags.indices.to_numpy(), np.arange(len(tags.dictionary) + 1, dtype=np.int32))
    names = zip(tags.dictionary.to_pylist(), bounds[:-1], bounds[1:], strict=True)
    return {name: rows[first:stop] for name, first, stop in names if stop > first}
