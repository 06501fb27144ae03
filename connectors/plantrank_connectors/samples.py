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
    return pa.concat_tables(list(parts) or [SAMPLE_SCHEMA.empty_table()])


def sort_samples(samples: Samples) -> tuple[Samples, NDArray[np.bool_]]:
    """By tag and time, and which rows give way: of several for one tag and time, the last counts."""
    tags, times = _whole(samples["tag"]), samples["time"].to_numpy().view(np.int64)
    samples, codes = samples.set_column(0, "tag", tags), tags.indices.to_numpy()
    repeats = np.zeros(len(samples), bool)
    rows = np.flatnonzero(times[1:] <= times[:-1])  # few, once they are sorted
    rows = rows[codes[rows] == codes[rows + 1]]
    if (codes[1:] < codes[:-1]).any() or (times[rows + 1] < times[rows]).any():
        small = codes.astype(np.min_scalar_type(len(tags.dictionary)))  # small types are sorted by radix
        return sort_samples(samples.take(np.lexsort((times, small))))
    repeats[rows] = True
    return samples, repeats


def _whole(column: pa.ChunkedArray) -> pa.Array:
    """One array, which is a copy only if it has to be."""
    chunks = [chunk for chunk in column.chunks if len(chunk)]
    return chunks[0] if len(chunks) == 1 else column.combine_chunks()


def keep_last(samples: Samples) -> Samples:
    """By tag and time, with one sample for each."""
    samples, repeats = sort_samples(samples)
    return samples.filter(~repeats) if repeats.any() else samples


def split_by_tag(samples: Samples) -> dict[str, pa.Table]:
    """The other columns of each tag that has samples, in time order and with no time twice."""
    samples = keep_last(samples)
    tags, rows = _whole(samples["tag"]), samples.drop_columns("tag")
    bounds = np.searchsorted(tags.indices.to_numpy(), np.arange(len(tags.dictionary) + 1, dtype=np.int32))
    names = zip(tags.dictionary.to_pylist(), bounds[:-1], bounds[1:], strict=True)
    return {name: rows[first:stop] for name, first, stop in names if stop > first}
