"""One file, parsed once, with what it leaves open: its date order and its decimal mark."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files import formats, text, words
from plantrank_connectors.files.date_order import Readings, possible_readings
from plantrank_connectors.files.grid import Column, Flags, Grid, Remarks, Rows, encode_labels, filled, quote
from plantrank_connectors.files.layout import Field, Section, find_layout
from plantrank_connectors.files.numbers import Cells, read_cells
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.files.stamps import Stamps, read_stamps
from plantrank_connectors.quality import GoodQuality, judge_quality

_MARKER = re.compile(r"\$RT_[A-Z_]+\$")  # WinCC's rows for a stop, a lost connection and the row count
_WINCC_UNITS_A_DAY = 1e6
_MOST_UNREAD = 0.2  # of the rows; beyond it the time column is misunderstood, not blemished
_DAMAGE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    CalamineError,
    pa.ArrowException,
    csv.Error,
)


@dataclass(frozen=True)
class Block:
    """Rows that share a time column. Wide: a column of cells per tag. Long: one, and each row's tag."""

    stamps: Stamps | None
    kept: Flags
    tags: list[str]
    cells: list[Cells]
    tag_codes: Rows | None = None
    good: Flags | None = None


@dataclass
class Draft:
    remarks: Remarks
    first_line: int
    favours_point: bool
    blocks: list[Block] = field(default_factory=list)
    units: dict[str, str | None] = field(default_factory=dict)  # of every tag, in the file's order
    readings: Readings = field(default_factory=dict)
    quality_codes: list[str] = field(default_factory=list)

    @property
    def timed(self) -> bool:
        return self.blocks[0].stamps is not None

    @property
    def cells(self) -> list[Cells]:
        return [cells for block in self.blocks for cells in block.cells]


@contextmanager
def about(name: str) -> Iterator[None]:
    """Any failure to read a file becomes a SourceError that names it."""
    try:
        yield
    except SourceError as error:
        raise SourceError(f"{name}: {error}") from None
    except (OSError, RuntimeError, *_DAMAGE) as error:  # zipfile raises RuntimeError for a password
        reason = getattr(error, "strerror", None) or f"it is damaged or incomplete ({quote(error)})"
        raise SourceError(f"{name}: cannot be read: {reason}") from None


def read_grid(data: bytes, options: FileFormat, remarks: Remarks, *, growing: bool = False) -> Grid:
    """`growing`: the file may be half written, so a last line without a line end does not count yet."""
    if formats.is_parquet(data):
        return formats.read_parquet(data, remarks)
    if formats.is_workbook(data):
        return formats.read_workbook(data, options, remarks)
    data = text.to_utf8(data, options.encoding)
    remarks.unfinished = growing and not data.endswith((b"\n", b"\r"))
    return text.read_text(text.whole_lines(data) if remarks.unfinished else data, options, remarks)


def make_draft(grid: Grid, zone: ZoneInfo, options: FileFormat, remarks: Remarks) -> Draft | None:
    """None for a file that has a header and no rows."""
    if not grid.columns or not len(grid.columns[0]):
        return None
    draft = Draft(remarks, grid.first_line, grid.favours_point)
    sections = find_layout(grid, options, remarks)
    if not any(section.values for section in sections):
        raise SourceError("no column of values is there beside the time; is `separator` right?")
    seen: dict[str, Field] = {}
    for section in sections:
        draft.blocks.append(_read_section(section, grid, zone, options, draft, seen))
    stamps = [block.stamps for block in draft.blocks if block.stamps]
    draft.readings = _ask_wincc_clock(
        possible_readings(stamps, options.date_order), sections[0], draft.blocks[0]
    )
    if grid.names is None and options.columns is None:
        remarks.notes.append(
            "there is no header, so the columns are column_1, column_2...; `columns` names them"
        )
    return draft


def _read_section(
    section: Section, grid: Grid, zone: ZoneInfo, options: FileFormat, draft: Draft, seen: dict[str, Field]
) -> Block:
    kept = np.ones(len(grid.columns[0]), bool)
    tag_codes = None
    if section.tag is None:
        values = [one for one in section.values if _is_new(one, seen)]
        tags = [one.name for one in values]
        draft.units |= {one.name: one.unit for one in values}
    else:
        values = section.values
        tag_codes, tags = encode_labels(section.tag.column)
        kept = np.array([not _MARKER.fullmatch(tag) for tag in tags])[tag_codes]
    stamps = read_stamps(section.time.column, zone) if section.time else None
    if stamps and section.time:
        kept = _timed_rows(kept, stamps, section.time, values, grid, draft.remarks)
    if tag_codes is not None:
        kept = _tagged_rows(kept, tag_codes, tags, grid, draft.remarks)
        draft.units |= _units_of_tags(kept, tag_codes, tags, section.unit)
    good = _judge(section.quality, kept, options, draft) if section.quality else None
    return Block(stamps, kept, tags, [read_cells(one.column) for one in values], tag_codes, good)


def _is_new(one: Field, seen: dict[str, Field]) -> bool:
    """A tag that was exported twice counts once."""
    first = seen.setdefault(one.name, one)
    if first is not one and not first.column.equals(one.column):
        raise SourceError(
            f"columns {first.place + 1} and {one.place + 1} are both named {quote(one.name)}; "
            "set `columns` to give each column its own name"
        )
    return first is one


def _timed_rows(
    kept: Flags, stamps: Stamps, time: Field, values: list[Field], grid: Grid, remarks: Remarks
) -> Flags:
    """Leaves out empty rows, repeated headers, totals, and rows whose time cannot be read."""
    readable = stamps.readable()[stamps.codes]
    rows = np.flatnonzero(kept & ~readable)
    if not len(rows):
        return kept
    has_values = np.zeros(len(rows), bool)
    for one in values:
        cells = one.column.take(rows)
        has_values |= filled(cells) & np.array([str(cell).strip() != one.name for cell in cells.to_pylist()])
    rows = rows[has_values]
    shown = [str(cell or "").strip() for cell in stamps.cells.take(stamps.codes[rows]).to_pylist()]
    last = np.flatnonzero(readable)[-1] if readable.any() else len(kept)
    summary = (rows > last) & np.array([not re.search(r"\d", cell) for cell in shown], bool)
    if summary.any():
        remarks.notes.append(f"{grid.lines(rows[summary])}: below the data and without a time, so left out")
    if len(unread := rows[~summary]):
        fault = f"{grid.lines(unread)}: {quote(shown[0])} in column {quote(time.name)} is not a date and time"
        if not readable.any() or len(unread) > max(1, _MOST_UNREAD * np.count_nonzero(kept)):
            raise SourceError(f"{fault}; if the time is in another column, set `time_column`")
        remarks.problems.append(f"{fault}, so left out")
    return kept & readable


def _tagged_rows(kept: Flags, codes: Rows, tags: list[str], grid: Grid, remarks: Remarks) -> Flags:
    if "" not in tags or not len(nameless := np.flatnonzero(kept & (codes == tags.index("")))):
        return kept
    if len(nameless) == np.count_nonzero(kept):
        raise SourceError("the column of tags is empty; if they are in another, set `tag_column`")
    remarks.problems.append(f"{grid.lines(nameless)}: no tag, so left out")
    return kept & (codes != tags.index(""))


def _units_of_tags(kept: Flags, codes: Rows, tags: list[str], unit: Field | None) -> dict[str, str | None]:
    rows = np.flatnonzero(kept)
    last_row = np.full(len(tags), -1)
    last_row[codes[rows]] = rows
    return {
        tag: (str(unit.column[row].as_py() or "").strip() or None) if unit else None
        for tag, row in zip(tags, last_row.tolist(), strict=True)
        if row >= 0
    }


def _judge(quality: Field, kept: Flags, options: FileFormat, draft: Draft) -> Flags | None:
    rows, codes = encode_labels(quality.column)
    found = [codes[place] for place in np.flatnonzero(np.bincount(rows[kept], minlength=len(codes)))]
    if options.good_quality is not None:
        draft.quality_codes += found
    elif not any(found):
        return None
    scheme = options.good_quality or _evident_scheme(quality.name, found)
    return np.asarray(judge_quality(pa.array(codes), scheme).to_numpy(zero_copy_only=False)[rows])


def _evident_scheme(column: str, codes: list[str]) -> GoodQuality:
    """Only codes that mean the same to every vendor: 0 is good for some and bad for others."""
    keys = [words.key(code) for code in codes]
    if words.key(column) == "validity" and all(key.isdigit() for key in keys):
        return "wincc"
    if "192" in keys or any(key.startswith("good") for key in keys):
        known = [key for key in keys if re.match(r"$|\d|good|bad|uncertain|questionable", key)]
        if len(known) == len(keys) or "192" not in keys:
            return "opc_da"
    if all(key.startswith(("bad", "uncertain")) for key in keys) or "ok" in keys:
        return ("ok",)
    raise SourceError(
        f"column {quote(column)} holds quality codes such as {', '.join(map(quote, codes[:5]))}; "
        "set `good_quality` to the ones that mean good"
    )


def _ask_wincc_clock(readings: Readings, section: Section, block: Block) -> Readings:
    """WinCC writes each time again in Time_ms, as a count of days, which tells the date order."""
    clock: Column | None = next(
        (one.column for one in section.others if words.key(one.name) == "timems"), None
    )
    if clock is None or len(readings) < 2 or block.stamps is None:
        return readings
    row = int(np.argmax(block.kept))
    days = (read_cells(clock[row : row + 1]).value[0].as_py() or 0) / _WINCC_UNITS_A_DAY
    origin, day = np.datetime64("1899-12-30"), np.timedelta64(1, "D")
    walls = {order: block.stamps.walls[order][block.stamps.codes[row]] for order in readings}
    return {
        order: readings[order] for order in walls if abs((walls[order] - origin) / day - days) < 0.5
    } or readings
