"""A draft to samples, or to plain rows, once its source's habits are known."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.draft import Block, Draft
from plantrank_connectors.files.grid import Column, Rows, name_lines, quote
from plantrank_connectors.files.habits import Habits
from plantrank_connectors.files.settings import DateOrder, FileFormat
from plantrank_connectors.files.stamps import Stamps
from plantrank_connectors.files.timeline import end_days_at_midnight, keep_last
from plantrank_connectors.samples import SAMPLE_SCHEMA, Samples, TagInfo, join_samples
from plantrank_connectors.wall_clock import Times, wall_to_utc

_MOST_CLASHES = 0.25  # of the samples; beyond it the repeats are not corrections
_FEW_CLASHES = 5


def settle(draft: Draft, habits: Habits, options: FileFormat) -> tuple[DateOrder, list[str]]:
    """The file's date order and each column's decimal mark. Raises if one of them is still open."""
    habits.check_quality(draft, options)
    return habits.date_order(draft), [habits.decimal_mark(cells, draft, options) for cells in draft.cells]


def to_samples(
    draft: Draft, habits: Habits, zone: ZoneInfo, options: FileFormat
) -> tuple[Samples, tuple[TagInfo, ...]]:
    order, marks = settle(draft, habits, options)
    values = (cells.settled(mark) for cells, mark in zip(draft.cells, marks, strict=True))
    spelled = habits.spellings(list(draft.units))
    places = {name: place for place, name in enumerate(spelled)}
    names = pa.array(spelled.values(), pa.string())
    parts: list[Samples] = []
    for block in draft.blocks:
        assert block.stamps is not None
        rows, times = _utc_rows(block, block.stamps, order, zone, draft)
        codes = np.array([places.get(tag, -1) for tag in block.tags], np.int32)
        parts += _block_samples(block, rows, times, values, codes, names)
    samples = _without_repeats(join_samples(parts), draft)
    return samples, tuple(TagInfo(spelled[name], unit) for name, unit in draft.units.items())


def _utc_rows(
    block: Block, stamps: Stamps, order: DateOrder, zone: ZoneInfo, draft: Draft
) -> tuple[Rows, Times]:
    """The rows that count, tag by tag in file order, and their times."""
    if block.tag_codes is None:
        rows, series, starts = np.flatnonzero(block.kept), None, np.empty(0, int)
    else:
        series = block.tag_codes.astype(np.min_scalar_type(len(block.tags)))  # small types sort by radix
        rows = np.argsort(series, kind="stable")
        if not block.kept.all():
            rows = rows[block.kept[rows]]
        series = series[rows]
        starts = np.flatnonzero(series[1:] != series[:-1]) + 1
    codes = stamps.codes[rows]
    wall = stamps.walls[order][codes]
    for one_tag in np.split(wall, starts):
        end_days_at_midnight(one_tag)

    local = np.isnat(stamps.offset)
    if local.all():
        times = wall if zone.key == "UTC" else wall_to_utc(wall, zone, series)
    else:
        times, local = wall - stamps.offset[codes], local[codes]
        times[local] = wall_to_utc(wall[local], zone, None if series is None else series[local])
    if not (skipped := np.isnat(times)).any():
        return rows, times
    lost = np.sort(rows[skipped])
    draft.remarks.problems.append(
        f"{name_lines(lost + draft.first_line)}: left out, since clocks in {zone} skip "
        f"{quote(stamps.cells[stamps.codes[lost[0]]])}. If the file's clock ignores daylight saving, "
        'set `timezone` to a fixed one, such as "Etc/GMT-1" for UTC+1'
    )
    return rows[~skipped], times[~skipped]


def _take(column: Column, rows: Rows) -> Column:
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(rows), column.type)])
    return column.take(rows)


def _block_samples(
    block: Block, rows: Rows, times: Times, values: Iterator[Column], codes: Rows, names: pa.Array
) -> Iterator[Samples]:
    """An empty cell is no sample in a wide file. In a long one its row says that the value is lost."""
    time = pa.array(times.view(np.int64)).view(SAMPLE_SCHEMA.field("time").type)
    for place, cells in enumerate(block.cells):
        value, text = _take(next(values), rows), _take(cells.text, rows)
        present = pc.or_(value.is_valid(), text.is_valid())
        good = present if block.good is None else pc.and_(present, block.good[rows])
        tag = np.full(len(rows), codes[place]) if block.tag_codes is None else codes[block.tag_codes[rows]]
        columns = [pa.DictionaryArray.from_arrays(tag, names), time, value, text, good]
        samples = pa.table(columns, schema=SAMPLE_SCHEMA)
        yield samples if block.tag_codes is not None or pc.all(present).as_py() else samples.filter(present)


def _without_repeats(samples: Samples, draft: Draft) -> Samples:
    kept, clashes = keep_last(samples)
    if len(clashes):
        first = samples.slice(int(clashes[0]), 1).to_pylist()[0]
        fault = (
            f"{len(clashes):,} of {len(samples):,} values share their tag and time with another, "
            f"such as {quote(first['tag'])} at {first['time']:%Y-%m-%d %H:%M:%S} UTC"
        )
        if len(clashes) > max(_FEW_CLASHES, _MOST_CLASHES * len(samples)):
            raise SourceError(
                f"{fault}. If a column says what each row measures, set `tag_column` and `value_column`; "
                "if the times have lost their hours or seconds, export the file again"
            )
        draft.remarks.problems.append(f"{fault}; the later row counts")
    return kept


def to_columns(draft: Draft, habits: Habits, options: FileFormat) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The numbers and texts of a file with no time column, less empty rows, repeated headers and totals."""
    _, marks = settle(draft, habits, options)
    names = list(habits.spellings(list(draft.units)).values())
    columns = list(zip(names, draft.cells, marks, strict=True))
    numbers = pd.DataFrame({name: cells.settled(mark).to_numpy() for name, cells, mark in columns})
    texts = pd.DataFrame({name: cells.text.to_pandas() for name, cells, _ in columns})
    is_data = (numbers.notna() | (texts.notna() & (texts != list(draft.units)))).any(axis=1)
    if is_data.any() and _is_total(numbers[is_data]):
        is_data[last := is_data[is_data].index[-1]] = False
        draft.remarks.notes.append(f"line {last + draft.first_line}: a row of totals, so left out")
    return numbers[is_data], texts[is_data]


def _is_total(numbers: pd.DataFrame) -> bool:
    """Whether the last row holds the sums of the rows above it."""
    last, sums = numbers.iloc[-1].dropna(), numbers.iloc[:-1].sum()
    return len(numbers) > 3 and bool(last.any()) and bool(np.allclose(last, sums[last.index], rtol=1e-4))
