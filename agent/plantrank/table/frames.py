"""A user's DataFrame as a table, with its rows as they are."""

from collections.abc import Hashable
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from plantrank.config.tags import TagSettings
from plantrank.errors import UsageError
from plantrank.table.readings import RawSamples, Readings, as_cells, read_tag
from plantrank.table.table import Table, TagFacts, check_size
from plantrank_connectors.settings import nearest
from plantrank_connectors.spelling.amounts import read_amounts
from plantrank_connectors.spelling.numbers import proven_mark


def table_from_frame(frame: pd.DataFrame, target: Hashable) -> Table:
    """Times come from the index, or else from the column with most times, and put the rows in order.

    Times without a zone are taken as UTC. No column of times is a tag.
    """
    frame, target = frame.set_axis(list(map(tag_name, frame.columns)), axis=1), tag_name(target)
    check_size(*frame.shape)
    if frame.columns.has_duplicates:
        raise UsageError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}")
    n_rows, frame = len(frame), _indexed_by_time(frame)
    notes = [f"{n_rows - len(frame):,} rows have no time, so they are left out"] * (len(frame) < n_rows)
    if target not in frame.columns:
        hint = f"; the nearest is {nearest(target, frame.columns)!r}" if len(frame.columns) else ""
        raise UsageError(f"there is no tag {target!r}{hint}")
    columns, tags = {}, {}
    for name in frame.columns:
        read = read_column(frame[name])
        columns[name] = as_cells(read.values, read.kind, read.states)
        tags[name] = TagFacts(name, read.kind, notes=read.notes, free_text=read.free_text)
    running, interval = np.ones(len(frame), dtype=bool), _usual_interval(frame.index)
    return Table(pd.DataFrame(columns, frame.index), target, tags, running, interval, notes=tuple(notes))


def tag_name(label: Hashable) -> str:
    """A column's label as text. The levels of a MultiIndex are joined with spaces."""
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)


def _indexed_by_time(frame: pd.DataFrame) -> pd.DataFrame:
    clocks = [name for name in frame.columns if types.is_datetime64_any_dtype(frame[name])]
    times = frame.index.to_timestamp() if isinstance(frame.index, pd.PeriodIndex) else frame.index
    if clocks and not isinstance(times, pd.DatetimeIndex):
        times = pd.DatetimeIndex(frame[frame[clocks].nunique().idxmax()])
    frame = frame.drop(columns=clocks)
    if not isinstance(times, pd.DatetimeIndex) or times.nunique() < 2:
        return frame.reset_index(drop=True)
    times = times.tz_convert("UTC") if times.tz else times.tz_localize("UTC")
    return frame.set_axis(times.as_unit("us").rename("time"))[times.notna()].sort_index(kind="stable")


def _usual_interval(index: pd.Index) -> timedelta | None:
    if not isinstance(index, pd.DatetimeIndex):
        return None
    return index.unique().to_series().diff().median().to_pytimedelta()


def read_column(column: pd.Series) -> Readings:
    """A DataFrame's cells, read as any source's samples are. Categories and booleans are states."""
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    rows = np.arange(len(column))
    if isinstance(column.dtype, pd.CategoricalDtype) or types.is_bool_dtype(column):
        codes, states = pd.factorize(column)
        texts = pa.DictionaryArray.from_arrays(codes, pa.array(map(str, states), pa.string()), mask=codes < 0)
        return read_tag(RawSamples(rows, np.full(len(rows), np.nan), texts), TagSettings(kind="state"))
    if types.is_numeric_dtype(column):
        return read_tag(RawSamples(rows, column.to_numpy(np.float64, na_value=np.nan), None), TagSettings())
    words = pa.array(column.astype("string").fillna("").to_numpy(object), pa.string())
    cells, units = read_amounts(pa.chunked_array([words]))
    numbers = cells.settled(proven_mark([cells]) or ".").to_numpy()
    if units:
        numbers = numbers * units.factors(rows, units.commonest(rows))
    return read_tag(RawSamples(rows, numbers, cells.text.combine_chunks().dictionary_encode()), TagSettings())
