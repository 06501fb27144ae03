"""A series: one tag's samples in time order, with no time twice."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plantrank.table.spans import Span, week_of, week_start
from plantrank_connectors.samples import SAMPLE_SCHEMA, Samples, sort_samples

Series: TypeAlias = pa.Table

_CONTENT = ("time", "value", "text", "good")
NO_SERIES: Series = SAMPLE_SCHEMA.append(pa.field("origin", pa.int32())).empty_table().drop_columns("tag")


class Clearing(NamedTuple):
    """Which samples to remove."""

    span: Span
    origin: int | None = None  # None: whatever their origin


def from_origin(samples: Samples, origin: int) -> Samples:
    return samples.append_column("origin", pa.repeat(pa.scalar(origin, pa.int32()), samples.num_rows))


def times(series: Series) -> NDArray[np.int64]:
    stamps: NDArray[np.int64] = series["time"].to_numpy().view(np.int64)
    return stamps


def in_content_order(samples: Samples) -> Samples:
    """For rows that come in no order: of two at one time, the good or the greater one is put last."""
    samples, repeats = sort_samples(samples)
    keys = [(name, "ascending") for name in ("good", "value", "text")]
    return samples.sort_by(keys) if repeats.any() else samples


def split_by_week(series: Series) -> Iterator[tuple[int, Series]]:
    stamps, start = times(series), 0
    while start < len(stamps):
        week = week_of(int(stamps[start]))
        end = int(np.searchsorted(stamps, week_start(week + 1)))
        yield week, series.slice(start, end - start)
        start = end


def as_samples(series_of: Mapping[str, Series]) -> Samples:
    counts = [series.num_rows for series in series_of.values()]
    codes = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    tags = pa.DictionaryArray.from_arrays(codes, pa.array(list(series_of), pa.string()))
    return pa.concat_tables([NO_SERIES, *series_of.values()]).add_column(0, SAMPLE_SCHEMA.field("tag"), tags)


def with_previous(series: Series, span: Span) -> Series:
    """The samples in `span`, and the last one before it."""
    start, end = np.searchsorted(times(series), span)
    start = max(start - 1, 0)
    return series.slice(start, end - start)


def merged(old: Series, new: Series, cleared: Iterable[Clearing]) -> Series:
    """`new`, and the samples of `old` that it does not replace and that are not `cleared`."""
    if not old.num_rows:
        return new
    old_times, new_times = times(old), times(new)
    kept = np.ones(len(old_times), dtype=bool)
    for span, origin in cleared:
        rows = slice(*np.searchsorted(old_times, span))
        kept[rows] &= origin is not None and old["origin"].to_numpy()[rows] != origin
    places = np.searchsorted(old_times, new_times).clip(max=len(old_times) - 1)
    kept[places[old_times[places] == new_times]] = False
    order = np.argsort(np.concatenate([old_times[kept], new_times]), kind="stable")
    return pa.concat_tables([old.filter(kept), new]).take(order)


def first_difference(old: Series, new: Series) -> int | None:
    """The earliest time at which the two differ in more than their origin."""
    shared = min(old.num_rows, new.num_rows)
    same = np.ones(shared, dtype=bool)
    for column in _CONTENT if shared else ():
        same &= _same(old[column][:shared], new[column][:shared])
    row = shared if same.all() else int(same.argmin())
    return min((series["time"][row].value for series in (old, new) if row < series.num_rows), default=None)


def _same(left: pa.ChunkedArray, right: pa.ChunkedArray) -> NDArray[np.bool_]:
    both_missing = pc.and_(left.is_null(nan_is_null=True), right.is_null(nan_is_null=True))
    same: NDArray[np.bool_] = pc.or_(pc.equal(left, right).fill_null(False), both_missing).to_numpy()
    return same
