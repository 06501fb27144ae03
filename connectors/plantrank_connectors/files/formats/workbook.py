"""Excel and OpenDocument workbooks to a grid."""

import io
import re
from datetime import date, datetime, time, timedelta
from functools import partial

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import MAX_CELLS, Grid, Remarks
from plantrank_connectors.files.formats.header import HEAD_ROWS, find_header
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.settings import find_name
from plantrank_connectors.spelling.numbers import DOUBTFUL
from plantrank_connectors.spelling.text import quote


def read_workbook(data: bytes, options: FileFormat) -> Grid:
    """The named sheet, or else the first visible one that holds a table."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    open_sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
    if options.sheet is not None:
        return _read_sheet(open_sheet(find_name(options.sheet, book.sheet_names, "sheet")))
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    tables = [name for name in visible if _holds_table(open_sheet(name))]
    grid = _read_sheet(open_sheet((tables or book.sheet_names)[0]))
    if len(tables) > 1:
        grid.remarks.problems.append(
            f"only the sheet {quote(tables[0])} is read, not {', '.join(map(quote, tables[1:]))}; "
            "set `sheet` to choose"
        )
    return grid


def _holds_table(sheet: CalamineSheet) -> bool:
    """A cover sheet has a few dates and numbers too, but no names above them."""
    try:
        return find_header(_spell_rows(sheet, HEAD_ROWS)).names is not None
    except SourceError:
        return False


def _read_sheet(sheet: CalamineSheet) -> Grid:
    rows = _spell_rows(sheet)
    header = find_header(rows[:HEAD_ROWS])
    columns = [pa.chunked_array([cells[header.body :]], pa.string()) for cells in zip(*rows, strict=True)]
    return Grid(header.names, header.units, columns, Remarks(first_line=header.body + 1))


def _spell_rows(sheet: CalamineSheet, n_rows: int | None = None) -> list[list[str]]:
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
        raise SourceError(f"the sheet {quote(sheet.name)} spans more than {MAX_CELLS:,} cells")
    return [[_spell(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False, nrows=n_rows)]


def _spell(cell: object) -> str:
    """A workbook's cell as text that can be read in one way only."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if re.match(DOUBTFUL, text) else text
    if isinstance(cell, datetime) and cell.year <= 1900:  # a clock past 24:00, shown as a day of 1900
        cell -= datetime(1899, 12, 31)
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):  # how a workbook holds 24:00
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
