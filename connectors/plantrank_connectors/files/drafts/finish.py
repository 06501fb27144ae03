"""A draft to samples, or to plain rows, once its source's habits are known."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.cells import is_filled, make_samples
from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.drafts.draft import Block, Draft, Values, in_parallel
from plantrank_connectors.files.drafts.habits import Habits
from plantrank_connectors.files.drafts.overlaps import clashing
from plantrank_connectors.samples import Samples, join_samples, sort_samples
from plantrank_connectors.spelling.dates import DateOrder
from plantrank_connectors.spelling.text import Rows, quote
from plantrank_connectors.wall_clock import Times, in_second_pass, wall_to_utc

_MOST_CLASHES = 0.25  # of the samples; beyond it the repeats are not corrections
_FEW_CLASHES = 5
_SKIPPED = (
    "clocks in {zone} skip {cell}. If the file's clock ignores daylight saving, "
    'set `timezone` to a fixed one, such as "Etc/GMT-1" for UTC+1'
)
_REPEATED = "clocks in {zone} show {cell} twice, and the file does not show which time is meant"
_DAY = 86_400_000_000
_MISSED_STEPS = 3  # the longest pause across midnight, in a series' usual steps
_FORWARD = 10  # steps forward for each step back, in rows that run forward in time


def to_samples(draft: Draft, habits: Habits) -> Samples:
    """An empty cell is no sample in a wide file. In a long one its row says that the value is lost."""
    order, marks = habits.settle(draft)
    places = {name: place for place, name in enumerate(draft.units)}
    names = pa.array([tag.name for tag in habits.tags_of(draft)], pa.string())
    parts = []
    for block in (block for block in draft.blocks if block.values):
        smallest = np.min_scalar_type(len(block.values[0].tags))  # small types sort by radix
        series = block.series.astype(smallest)
        rows = np.argsort(series, kind="stable")  # series by series, in file order
        rows = rows if block.kept.all() else rows[block.kept[rows]]
        series = series.take(rows)
        numbers = [_in_one_unit(one, marks.pop(0), block.series, draft, habits) for one in block.values]
        times, value, text = in_parallel(
            len(rows),
            partial(_utc_times, block, rows, series, order, draft),
            partial(_stacked, numbers, rows),
            partial(_stacked, [one.cells.text for one in block.values], rows),
        )
        codes = np.array([[places.get(tag, -1) for tag in one.tags] for one in block.values], np.int32)
        starts = np.searchsorted(series, np.arange(codes.shape[1], dtype=series.dtype))
        tags = codes.repeat(np.diff(starts, append=len(rows)), axis=1)
        good = np.ones((len(codes), len(rows)), bool)
        for place, one in enumerate(block.values):
            good[place] = True if one.good is None else one.good[rows]
        times = np.broadcast_to(times, good.shape).ravel()
        cells = pa.table({"value": value, "text": text})
        samples = make_samples(names, tags.ravel(), times, cells, good.ravel())
        if value.null_count and not block.is_long:
            samples = samples.filter(is_filled(cells))
        parts.append(samples.filter(samples["time"].is_valid()) if samples["time"].null_count else samples)
    return _without_repeats(join_samples(parts), draft)


def _stacked(columns: list[pa.ChunkedArray], rows: Rows) -> pa.Array:
    """These rows of each column, one column after another."""
    if all(column.null_count == len(column) for column in columns):
        return pa.nulls(len(rows) * len(columns), columns[0].type)
    whole = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
    return whole.take(
        rows if len(columns) == 1 else np.add.outer(np.arange(0, len(whole), len(columns[0])), rows).ravel()
    )


def _in_one_unit(column: Values, mark: str, series: Rows, draft: Draft, habits: Habits) -> pa.ChunkedArray:
    """Where cells carry units, a tag keeps the one that it first came in: 1.2 kW after 950 W is 1200."""
    numbers = column.cells.settled(mark)
    if column.units is None:
        return numbers
    factors, has_number = np.ones(len(series)), numbers.is_valid().to_numpy()
    for code, rows in pd.Series(series).groupby(series).indices.items():
        if (tag := column.tags[code]) in draft.units and (unit := column.units.commonest(rows)):
            draft.units[tag] = unit = habits.cell_units.setdefault(tag, unit)
            factors[rows] = column.units.factors(rows, unit)
            if len(odd := rows[np.isnan(factors[rows]) & has_number[rows]]):
                draft.remarks.problems.append(
                    f"{draft.remarks.lines(odd)}: {quote(tag)} is not in {unit}, so left out"
                )
    return pc.multiply(numbers, factors)


def _utc_times(block: Block, rows: Rows, series: Rows, order: DateOrder, draft: Draft) -> Times:
    """NaT, with a remark, for the rows that a change of clocks leaves with no sure time."""
    stamps, zone = block.stamps, draft.zone
    assert stamps is not None
    codes = stamps.codes.take(rows)
    wall = stamps.walls[order][codes]
    for one_series in np.split(wall, np.flatnonzero(series[1:] != series[:-1]) + 1):
        if (np.diff(one_series.view(np.int64)) < 0).any():
            _end_days_at_midnight(one_series)
            _end_days_after_midnight(one_series)
    if np.isnat(stamps.offset).all():
        times = wall if zone.key == "UTC" else wall_to_utc(wall, zone, series, is_export=True)
    else:
        times, local = wall - stamps.offset[codes], np.isnat(stamps.offset)[codes]
        times[local] = wall_to_utc(wall[local], zone, series[local], is_export=True)
    if not len(lost := np.flatnonzero(np.isnat(times))):
        return times
    skipped = np.isnat(in_second_pass(wall[lost], zone))
    for own, fault in ((skipped, _SKIPPED), (~skipped, _REPEATED)):
        if len(left_out := np.sort(rows[lost[own]])):
            cause = fault.format(zone=zone, cell=quote(stamps.cells[stamps.codes[left_out[0]]]))
            draft.remarks.problems.append(f"{draft.remarks.lines(left_out)}: left out, since {cause}")
    return times


def _end_days_at_midnight(wall: Times) -> None:
    """In one tag's rows, move a 00:00 that closes its date, and does not also open it, to 24:00."""
    ticks = wall.view(np.int64)
    steps = np.diff(ticks)
    back = np.flatnonzero(steps < 0) + 1
    closing = back[(ticks[back] % _DAY == 0) & (steps[back - 1] > -_DAY)]
    if not len(closing) or np.count_nonzero(steps > 0) <= _FORWARD * (len(back) - len(closing)):
        return
    days = ticks // _DAY
    distinct, first_rows = np.unique(days, return_index=True)
    last_rows = len(days) - 1 - np.unique(days[::-1], return_index=True)[1]
    at_midnight = ticks % _DAY == 0
    ticks[at_midnight & np.isin(days, distinct[~at_midnight[first_rows] & at_midnight[last_rows]])] += _DAY


def _end_days_after_midnight(wall: Times) -> None:
    """Under a shift day's date, the clock goes round from 22:00 to 02:00. Those rows are of the next day."""
    ticks = wall.view(np.int64)
    steps = np.diff(ticks)
    back = np.flatnonzero((steps < 0) & (steps > -_DAY)) + 1
    if not len(back) or np.count_nonzero(steps > 0) < 2 * len(back):
        return
    days, usual = ticks // _DAY, np.median(steps[steps > 0])
    starts = np.flatnonzero(np.diff(days, prepend=days[0] - 1))
    back = back[steps[back - 1] + _DAY <= min(_MISSED_STEPS * usual, _DAY / 2)]
    for row, day in zip(back, np.searchsorted(starts, back, "right"), strict=True):
        first, stop = starts[day - 1], starts[day] if day < len(starts) else len(ticks)
        if first < row and ticks[row:stop].max() < ticks[first]:
            ticks[row:stop] += _DAY


def _without_repeats(samples: Samples, draft: Draft) -> Samples:
    samples, repeats = sort_samples(samples)
    if clashes := clashing(samples, repeats):
        first = clashes[:1].to_pylist()[0]
        fault = (
            f"{len(clashes):,} of {len(samples):,} values share their tag and time with another, "
            f"such as {quote(first['tag'])} at {first['time']:%Y-%m-%d %H:%M:%S} UTC"
        )
        if len(clashes) > max(_FEW_CLASHES, _MOST_CLASHES * len(samples)):
            raise SourceError(
                f"{fault}. If columns say what each row measures, set `tag_column` to them all; "
                "if the time is in several, `time_column`; if it has lost its hours, export the file again"
            )
        draft.remarks.problems.append(f"{fault}; the later row counts")
    return samples.filter(~repeats) if repeats.any() else samples


def to_rows(draft: Draft, habits: Habits) -> pd.DataFrame:
    """The cells of a file with no time column, less empty rows, repeated headers and totals."""
    _, marks = habits.settle(draft)
    (block,) = draft.blocks
    columns = list(zip((tag.name for tag in habits.tags_of(draft)), block.values, marks, strict=True))
    numbers = pd.DataFrame(
        {name: _in_one_unit(one, mark, block.series, draft, habits).to_numpy() for name, one, mark in columns}
    )
    texts = pd.DataFrame({name: one.cells.text.to_pandas() for name, one, _ in columns})
    is_data = (numbers.notna() | (texts.notna() & (texts != list(draft.units)))).any(axis=1)
    if is_data.any() and _is_total(numbers[is_data]):
        is_data[last := is_data[is_data].index[-1]] = False
        draft.remarks.notes.append(f"{draft.remarks.lines([last])}: a row of totals, so left out")
    worded = texts.columns[texts[is_data].notna().any()]
    numbers[worded] = texts[worded].astype(object).fillna(numbers[worded])
    return numbers[is_data]


def _is_total(numbers: pd.DataFrame) -> bool:
    """Whether the last row holds the sums of the rows above it."""
    last, sums = numbers.iloc[-1].dropna(), numbers.iloc[:-1].sum()
    return len(numbers) > 3 and bool(last.any()) and bool(np.allclose(last, sums[last.index], rtol=1e-4))
