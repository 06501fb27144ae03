"""Which of a grid's rows are data, going by their times."""

import re
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import numpy as np

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import SECOND_HEADER, Grid
from plantrank_connectors.files.layout.fields import Field
from plantrank_connectors.files.layout.sections import Section
from plantrank_connectors.spelling.dates import is_time, zone_of
from plantrank_connectors.spelling.numbers import plain_number
from plantrank_connectors.spelling.roles import fold
from plantrank_connectors.spelling.stamps import Stamps
from plantrank_connectors.spelling.text import Flags, Rows, filled, quote, tidy
from plantrank_connectors.wall_clock import Times

_BLOCKS_SEEN = 20
_MOST_UNREAD = 0.2  # of the rows; beyond it the time column is misunderstood, not blemished


def timed_rows(kept: Flags, stamps: Stamps, section: Section, grid: Grid, zone: ZoneInfo) -> Flags:
    """Leaves out empty rows, repeated headers, totals, and rows whose time cannot be read."""
    if stamps.readable().all():
        return kept
    readable, time, values = stamps.readable()[stamps.codes], section.time, section.values
    assert time is not None
    if not len(rows := np.flatnonzero(kept & ~readable)):
        return kept
    rows = rows[np.logical_or.reduce([filled(one.column.take(rows)) for one in values])]
    shown = np.array([tidy(str(cell or "")) for cell in time.column.take(rows).to_pylist()], object)
    is_header = np.array([bool(cell) and fold(cell) == fold(time.name) for cell in shown], bool)
    _require_same_names(rows[is_header], values, grid)
    if not section.keys:
        _refuse_stacked_blocks(rows[is_header], stamps, readable, grid)
    rows, shown = rows[~is_header], shown[~is_header]
    timed = np.flatnonzero(readable)
    outside = (rows < timed[0]) | (rows > timed[-1]) if len(timed) else False
    summary = outside & np.array([not re.search(r"\d", cell) for cell in shown], bool)
    if summary.any():
        grid.remarks.notes.append(f"{grid.remarks.lines(rows[summary])}: a title or total, so left out")
    if len(unread := rows[~summary]):
        cell = shown[~summary][0]
        place = f"{grid.remarks.lines(unread)}: {quote(cell)} in column {quote(time.name)}"
        if not readable.any() or len(unread) > max(1, _MOST_UNREAD * np.count_nonzero(kept)):
            raise SourceError(f"{place} {_advice(cell, zone)}")
        grid.remarks.problems.append(f"{place} cannot be read as a time in {zone}, so left out")
    return kept & readable


def _require_same_names(headers: Rows, values: list[Field], grid: Grid) -> None:
    """Exports that were joined into one file may have their columns in another order."""
    names = [*(grid.names or ()), *[""] * len(grid.columns)]
    for row in headers.tolist() if grid.names else ():
        pairs = ((names[one.place], tidy(one.column[row].as_py())) for one in values)
        if any(not fold(name).endswith(fold(cell)) for name, cell in pairs):  # a name may carry its group's
            raise SourceError(f"{grid.remarks.lines([row])}: {SECOND_HEADER}")


def _refuse_stacked_blocks(headers: Rows, stamps: Stamps, readable: Flags, grid: Grid) -> None:
    """Joined exports go on in time, or repeat some times. Blocks that interleave hold different things."""
    possible = [wall for wall in stamps.walls.values() if not np.isnat(wall[stamps.readable()]).any()]
    walls = [wall[stamps.codes] for wall in possible if len(headers)]
    for row, stop in islice(pairwise([*headers.tolist(), len(readable)]), _BLOCKS_SEEN):
        if walls and all(_interleave(wall[:row][readable[:row]], wall[row:stop]) for wall in walls):
            raise SourceError(
                f"{grid.remarks.lines([row])}: a second block has the same columns and period; put each "
                "in a file of its own, and set `file_tag` to name the tags after the files"
            )


def _interleave(earlier: Times, later: Times) -> bool:
    if not len(earlier):
        return False
    among = later[(later > earlier.min()) & (later < earlier.max())]
    return len(among) > 2 and bool(np.isin(among, earlier).mean() < 0.5)


def _advice(cell: str, zone: ZoneInfo) -> str:
    if is_time(cell) and (named := zone_of(cell)) and not re.search(r"\d", named):
        return (
            f'is in the zone {named}, and not in {zone}; set `timezone`, such as "America/New_York" for EDT'
        )
    if plain_number(cell):
        return (
            "is a number but no date; a file whose times count from its start is read without `time_column`"
        )
    return "is not a date and time; if the time is in another column, set `time_column`"
