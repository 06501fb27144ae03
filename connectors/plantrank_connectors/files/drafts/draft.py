"""One file, parsed once, with what it leaves open: its date order and its decimal mark."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.folder import tag_in_name
from plantrank_connectors.files.formats.grid import Grid, Remarks
from plantrank_connectors.files.layout import long_rows
from plantrank_connectors.files.layout.fields import Field
from plantrank_connectors.files.layout.quality_columns import good_rows
from plantrank_connectors.files.layout.sections import Section, find_layout
from plantrank_connectors.files.layout.timed_rows import timed_rows
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.spelling.amounts import CellUnits, read_amounts
from plantrank_connectors.spelling.numbers import Cells
from plantrank_connectors.spelling.roles import VALUE, suggests
from plantrank_connectors.spelling.stamps import Stamps, TimesByOrder, possible_readings, read_stamps
from plantrank_connectors.spelling.text import Flags, Rows, quote

_ROWS_FOR_THREADS = 10_000


@dataclass(frozen=True)
class Values:
    """A column of values."""

    cells: Cells
    units: CellUnits | None
    tags: list[str]  # by series
    good: Flags | None


@dataclass(frozen=True)
class Block:
    """Rows that share a time column. A wide file's are all one series; a long file has one for each tag."""

    stamps: Stamps | None
    kept: Flags
    series: Rows
    values: list[Values]
    is_long: bool


@dataclass
class Draft:
    """A file whose date order and decimal mark may still have to come from other files."""

    zone: ZoneInfo
    options: FileFormat
    remarks: Remarks
    favours_point: bool
    prefix: str  # of its tags, from the file's name
    blocks: list[Block] = field(default_factory=list)
    units: dict[str, str | None] = field(default_factory=dict)  # of every tag, in the file's order
    readings: TimesByOrder = field(default_factory=dict)
    quality_codes: list[str] = field(default_factory=list)

    @property
    def timed(self) -> bool:
        return self.blocks[0].stamps is not None

    @property
    def cells(self) -> list[Cells]:
        return [values.cells for block in self.blocks for values in block.values]


def make_draft(name: str, grid: Grid, zone: ZoneInfo, options: FileFormat) -> Draft | None:
    """None for a file that has a header and no rows."""
    if not grid.columns or not len(grid.columns[0]):
        return None
    draft = Draft(zone, options, grid.remarks, grid.favours_point, tag_in_name(name, options.file_tag))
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
    fields, time = [one for one in section.values if _is_new(one, seen)], section.time
    stamps, keyed, *read = in_parallel(
        len(grid.columns[0]),
        lambda: time and read_stamps(time.column, time.name, draft.zone),
        lambda: section.keys and long_rows.series_of(section.keys),
        *(partial(read_amounts, one.column) for one in fields),
    )
    series, labels = keyed or (np.zeros(len(grid.columns[0]), np.uint8), [""])
    kept = ~np.isin(series, [code for code, label in enumerate(labels) if long_rows.MARKER.fullmatch(label)])
    if time and stamps:
        series = long_rows.merge_letter_case(series, labels, stamps)
        kept = timed_rows(kept, stamps, replace(section, values=fields), grid, draft.zone)
        if section.keys and not draft.options.tag_column:
            long_rows.refuse_mixed_series(
                [*section.others, *filter(None, [section.unit])], series, stamps, read[0][0]
            )
    if section.keys:
        kept = long_rows.tagged_rows(kept, series, labels, grid.remarks)
    units = long_rows.units_of_series(kept, series, len(labels), section.unit) if section.keys else {0: None}
    good: dict[Field, Flags] = {}
    for quality, spoken_for in section.quality.items():
        rows, codes = good_rows(quality, kept, draft.options.good_quality)
        good |= {one: good.get(one, True) & rows for one in spoken_for}
        draft.quality_codes += codes
    values = []
    for one, (cells, cell_units) in zip(fields, read, strict=True):
        # A column's name is part of the tag, unless the tag is named elsewhere and the column adds nothing.
        is_nameless = len(fields) == 1 and (section.keys or (draft.prefix and suggests(VALUE, one.name)))
        tags = [
            " ".join(filter(None, (draft.prefix, label, "" if is_nameless else one.name))) for label in labels
        ]
        draft.units |= {tags[code]: unit if section.keys else one.unit for code, unit in units.items()}
        values.append(Values(cells, cell_units, tags, good.get(one)))
    return Block(stamps, kept, series, values, is_long=bool(section.keys) and len(fields) == 1)


def in_parallel(n_rows: int, *tasks: Callable[[], Any]) -> list[Any]:
    """Each task's answer, from threads where that pays: Arrow's kernels run outside Python's lock."""
    if n_rows < _ROWS_FOR_THREADS:
        return [task() for task in tasks]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(call, tasks))


def _is_new(one: Field, seen: dict[str, Field]) -> bool:
    """A tag that was exported twice counts once."""
    first = seen.setdefault(one.name, one)
    if first is not one and not first.column.equals(one.column):
        raise SourceError(
            f"columns {first.place + 1} and {one.place + 1} are both named {quote(one.name)}; "
            "set `columns` to give each column its own name"
        )
    return first is one
