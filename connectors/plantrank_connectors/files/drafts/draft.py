"""One file, parsed once, with what it leaves open: its date order and its decimal mark."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import SECOND_HEADER, Grid, Remarks
from plantrank_connectors.files.layout import long_rows
from plantrank_connectors.files.layout.fields import Field
from plantrank_connectors.files.layout.sections import Section, find_layout
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.spelling.numbers import Cells, read_cells
from plantrank_connectors.spelling.roles import fold
from plantrank_connectors.spelling.stamps import Stamps, TimesByOrder, possible_readings, read_stamps
from plantrank_connectors.spelling.text import Flags, Rows, encode_labels, filled, quote, tidy

_MOST_UNREAD = 0.2  # of the rows; beyond it the time column is misunderstood, not blemished


@dataclass(frozen=True)
class Block:
    """Rows that share a time column. A wide file's are all one series; a long file has one for each tag."""

    stamps: Stamps | None
    kept: Flags
    series: Rows
    cells: list[Cells]
    tags: list[list[str]]  # for each of `cells`, by series
    is_long: bool
    good: Flags | None


@dataclass
class Draft:
    """A file whose date order and decimal mark may still have to come from other files."""

    zone: ZoneInfo
    options: FileFormat
    remarks: Remarks
    favours_point: bool
    blocks: list[Block] = field(default_factory=list)
    units: dict[str, str | None] = field(default_factory=dict)  # of every tag, in the file's order
    readings: TimesByOrder = field(default_factory=dict)
    quality_codes: list[str] = field(default_factory=list)

    @property
    def timed(self) -> bool:
        return self.blocks[0].stamps is not None

    @property
    def cells(self) -> list[Cells]:
        return [cells for block in self.blocks for cells in block.cells]


def make_draft(grid: Grid, zone: ZoneInfo, options: FileFormat) -> Draft | None:
    """None for a file that has a header and no rows."""
    if not grid.columns or not len(grid.columns[0]):
        return None
    draft = Draft(zone, options, grid.remarks, grid.favours_point)
    sections = find_layout(grid, options)
    if not any(section.values for section in sections):
        raise SourceError("no column of values is there beside the time; is `separator` right?")
    if options.good_quality is not None and not any(section.quality for section in sections):
        raise SourceError(
            "`good_quality` is set, but no column of quality codes is found; set `quality_column`"
        )
    seen: dict[str, Field] = {}
    draft.blocks = [_read_section(section, grid, draft, seen) for section in sections]
    if stamps := [block.stamps for block in draft.blocks if block.stamps]:
        readings = possible_readings(stamps, options.date_order)
        draft.readings = long_rows.ask_wincc_clock(readings, sections[0], stamps[0], draft.blocks[0].kept)
    if grid.names is None and options.columns is None:
        grid.remarks.notes.append(
            "there is no header, so the columns are column_1, column_2...; `columns` names them"
        )
    return draft


def _read_section(section: Section, grid: Grid, draft: Draft, seen: dict[str, Field]) -> Block:
    values = [one for one in section.values if _is_new(one, seen)]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow's kernels run outside Python's lock
        labels = pool.submit(encode_labels, section.tag.column) if section.tag else None
        cells = pool.map(read_cells, [one.column for one in values])
        stamps = read_stamps(section.time.column, section.time.name, draft.zone) if section.time else None
    series, tags = labels.result() if labels else (np.zeros(len(grid.columns[0]), np.uint8), [""])
    kept, good = np.array([not long_rows.MARKER.fullmatch(tag) for tag in tags])[series], None
    if section.time and stamps:
        series = long_rows.merge_letter_case(series, tags, stamps)
        kept = _timed_rows(kept, stamps, section.time, values, grid)
    if section.tag:
        kept = long_rows.tagged_rows(kept, series, tags, grid.remarks)
        draft.units |= long_rows.units_of_tags(kept, series, tags, section.unit)
    else:
        draft.units |= {one.name: one.unit for one in values}
    if section.quality:
        good, codes = long_rows.good_rows(section.quality, kept, draft.options.good_quality)
        draft.quality_codes += codes
    names = [tags if section.tag else [one.name] for one in values]
    return Block(stamps, kept, series, list(cells), names, bool(section.tag), good)


def _is_new(one: Field, seen: dict[str, Field]) -> bool:
    """A tag that was exported twice counts once."""
    first = seen.setdefault(one.name, one)
    if first is not one and not first.column.equals(one.column):
        raise SourceError(
            f"columns {first.place + 1} and {one.place + 1} are both named {quote(one.name)}; "
            "set `columns` to give each column its own name"
        )
    return first is one


def _timed_rows(kept: Flags, stamps: Stamps, time: Field, values: list[Field], grid: Grid) -> Flags:
    """Leaves out empty rows, repeated headers, totals, and rows whose time cannot be read."""
    readable = stamps.readable()[stamps.codes]
    if not len(rows := np.flatnonzero(kept & ~readable)):
        return kept
    rows = rows[np.logical_or.reduce([filled(one.column.take(rows)) for one in values])]
    shown = np.array([tidy(str(cell or "")) for cell in time.column.take(rows).to_pylist()], object)
    is_header = np.array([bool(cell) and fold(cell) == fold(time.name) for cell in shown], bool)
    _require_same_names(rows[is_header], values, grid)
    rows, shown = rows[~is_header], shown[~is_header]
    timed = np.flatnonzero(readable)
    outside = (rows < timed[0]) | (rows > timed[-1]) if len(timed) else False
    summary = outside & np.array([not re.search(r"\d", cell) for cell in shown], bool)
    if summary.any():
        grid.remarks.notes.append(f"{grid.remarks.lines(rows[summary])}: a title or total, so left out")
    if len(unread := rows[~summary]):
        cell = quote(shown[~summary][0])
        fault = f"{grid.remarks.lines(unread)}: {cell} in column {quote(time.name)} is not a date and time"
        if not readable.any() or len(unread) > max(1, _MOST_UNREAD * np.count_nonzero(kept)):
            raise SourceError(f"{fault}; if the time is in another column, set `time_column`")
        grid.remarks.problems.append(f"{fault}, so left out")
    return kept & readable


def _require_same_names(headers: Rows, values: list[Field], grid: Grid) -> None:
    """Exports that were joined into one file may have their columns in another order."""
    names = [*(grid.names or ()), *[""] * len(grid.columns)]
    for row in headers.tolist() if grid.names else ():
        pairs = ((names[one.place], tidy(one.column[row].as_py())) for one in values)
        if any(not fold(name).endswith(fold(cell)) for name, cell in pairs):  # a name may carry its group's
            raise SourceError(f"{grid.remarks.lines([row])}: {SECOND_HEADER}")
