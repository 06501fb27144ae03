"""A draft to samples, or to plain rows, once its source's habits are known."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.cells import TIME, is_filled, make_samples
from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.drafts.draft import Block, Draft
from plantrank_connectors.files.drafts.habits import Habits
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
_FORWARD = 10  # steps forward for each step back, in rows that run forward in time


def to_samples(draft: Draft, habits: Habits) -> Samples:
    """An empty cell is no sample in a wide file. In a long one its row says that the value is lost."""
    order, marks = habits.settle(draft)
    places = {name: place for place, name in enumerate(draft.units)}
    names = pa.array([tag.name for tag in habits.tags_of(draft)], pa.string())
    parts = []
    for block in draft.blocks:
        rows, times = _utc_rows(block, order, draft)
        time, series = pa.array(times, TIME), block.series[rows]
        for cells, tags in zip(block.cells, block.tags, strict=True):
            values = pa.table({"value": cells.settled(marks.pop(0)), "text": cells.text}).take(rows)
            codes = np.array([places.get(tag, -1) for tag in tags], np.int32)[series]
            samples = make_samples(
                names, codes, time, values, True if block.good is None else block.good[rows]
            )
            parts.append(samples if block.is_long else samples.filter(is_filled(values)))
    return _without_repeats(join_samples(parts), draft)


def _utc_rows(block: Block, order: DateOrder, draft: Draft) -> tuple[Rows, Times]:
    """The rows that count, series by series in file order, and their times."""
    stamps, zone = block.stamps, draft.zone
    assert stamps is not None
    series = block.series.astype(np.min_scalar_type(block.series.max()))  # small types sort by radix
    rows = np.argsort(series, kind="stable")
    rows = rows if block.kept.all() else rows[block.kept[rows]]
    series, codes = series[rows], stamps.codes[rows]
    wall = stamps.walls[order][codes]
    for one_series in np.split(wall, np.flatnonzero(series[1:] != series[:-1]) + 1):
        _end_days_at_midnight(one_series)
    if np.isnat(stamps.offset).all():
        times = wall if zone.key == "UTC" else wall_to_utc(wall, zone, series, is_export=True)
    else:
        times, local = wall - stamps.offset[codes], np.isnat(stamps.offset)[codes]
        times[local] = wall_to_utc(wall[local], zone, series[local], is_export=True)
    if not len(lost := np.flatnonzero(np.isnat(times))):
        return rows, times
    skipped = np.isnat(in_second_pass(wall[lost], zone))
    for own, fault in ((skipped, _SKIPPED), (~skipped, _REPEATED)):
        if len(left_out := np.sort(rows[lost[own]])):
            cause = fault.format(zone=zone, cell=quote(stamps.cells[stamps.codes[left_out[0]]]))
            draft.remarks.problems.append(f"{draft.remarks.lines(left_out)}: left out, since {cause}")
    return np.delete(rows, lost), np.delete(times, lost)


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


def _without_repeats(samples: Samples, draft: Draft) -> Samples:
    samples, repeats = sort_samples(samples)
    if not len(rows := np.flatnonzero(repeats)):
        return samples
    earlier, later = samples.take(rows), samples.take(rows + 1)
    differs = pc.or_(
        pc.greater(pc.abs(pc.subtract(earlier["value"], later["value"])), 0).fill_null(False),
        pc.not_equal(earlier["text"].fill_null(""), later["text"].fill_null("")),
    )
    if clashes := earlier.filter(differs):
        first = clashes[:1].to_pylist()[0]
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
    return samples.filter(~repeats)


def to_rows(draft: Draft, habits: Habits) -> pd.DataFrame:
    """The cells of a file with no time column, less empty rows, repeated headers and totals."""
    _, marks = habits.settle(draft)
    columns = list(zip((tag.name for tag in habits.tags_of(draft)), draft.cells, marks, strict=True))
    numbers = pd.DataFrame({name: cells.settled(mark).to_numpy() for name, cells, mark in columns})
    texts = pd.DataFrame({name: cells.text.to_pandas() for name, cells, _ in columns})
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
