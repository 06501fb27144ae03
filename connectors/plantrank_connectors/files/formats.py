"""A file's bytes to a grid: unpacks them, and reads workbooks and Parquet."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable
from datetime import date, time, timedelta
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.grid import Column, Grid, Remarks, quote
from plantrank_connectors.files.header import HEAD_ROWS, find_header, fit
from plantrank_connectors.files.numbers import read_number
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.settings import nearest

MAX_BYTES = 2 << 30  # unpacked; about 50 million rows
MAX_CELLS = 200_000_000  # of a Parquet file

_PIECE_BYTES = 16 << 20


def _open_zip(packed: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(packed)
    members = [item for item in archive.infolist() if not item.is_dir() and "__MACOSX" not in item.filename]
    if len(members) != 1:
        raise SourceError(f"the archive holds {len(members)} files; unpack it, or pack each file on its own")
    _refuse_past_limit(members[0].file_size)
    return archive.open(members[0])


_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
    ".zst": lambda packed: pa.input_stream(packed, compression="zstd"),
}


def _refuse_past_limit(size: int) -> None:
    if size > MAX_BYTES:
        raise SourceError(f"holds more than {MAX_BYTES / 2**30:g} GiB of data; split it into several files")


def load(path: Path) -> bytes:
    """The file's bytes, unpacked."""
    _refuse_past_limit(path.stat().st_size)
    if (unpack := _UNPACKERS.get(path.suffix.lower())) is None:
        return path.read_bytes()
    with path.open("rb") as packed, unpack(packed) as stream:
        unpacked = io.BytesIO()
        while piece := stream.read(_PIECE_BYTES):
            _refuse_past_limit(unpacked.tell() + len(piece))
            unpacked.write(piece)
    return unpacked.getvalue()


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1\x15")


def is_workbook(data: bytes) -> bool:
    """By content, since many programs give text files the ending .xls."""
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_parquet(data: bytes, remarks: Remarks) -> Grid:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
        raise SourceError(f"holds more than {MAX_CELLS:,} cells; split it into several files")
    table = file.read()
    names, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_nested(column.type):
            remarks.notes.append(f"column {quote(name)} holds lists or records, so it is left out")
        else:
            names.append("" if name.startswith("__index_level_") else name.strip())
            columns.append(_plain_type(column))
    return Grid(names, [None] * len(names), columns, favours_point=True)


def _plain_type(column: Column) -> Column:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_duration(column.type):
        return pa.chunked_array([column.to_numpy() / pa.scalar(timedelta(seconds=1)).as_py()])
    kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_timestamp)
    return column if any(test(column.type) for test in kept) else column.cast(pa.string()).fill_null("")


def read_workbook(data: bytes, options: FileFormat, remarks: Remarks) -> Grid:
    """The named sheet, or else the first visible one that holds a table."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(io.BytesIO(data)):
        _refuse_past_limit(sum(item.file_size for item in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if options.sheet is not None:
        closest = nearest(options.sheet, book.sheet_names)
        if closest.casefold() != options.sheet.casefold():
            raise SourceError(f"there is no sheet {options.sheet!r}; the nearest is {quote(closest)}")
        return _read_sheet(book.get_sheet_by_name(closest))
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    tables = [name for name in visible if _holds_table(book.get_sheet_by_name(name))]
    if len(tables) > 1:
        remarks.problems.append(
            f"only the sheet {quote(tables[0])} is read, not {', '.join(map(quote, tables[1:]))}; "
            "set `sheet` to choose"
        )
    return _read_sheet(book.get_sheet_by_name((tables or book.sheet_names)[0]))


def _holds_table(sheet: Any) -> bool:
    """A cover sheet has a few dates and numbers too, but no names above them."""
    try:
        return find_header(_spell_rows(sheet, HEAD_ROWS)).names is not None
    except SourceError:
        return False


def _read_sheet(sheet: Any) -> Grid:
    rows = _spell_rows(sheet)
    header = find_header(rows[:HEAD_ROWS])
    columns = [pa.chunked_array([cells[header.body :]], pa.string()) for cells in zip(*rows, strict=True)]
    return Grid(*fit(header, len(columns)), columns, header.body + 1)


def _spell_rows(sheet: Any, n_rows: int | None = None) -> list[list[str]]:
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
        raise SourceError(f"the sheet {quote(sheet.name)} spans more than {MAX_CELLS:,} cells")
    return [[_spell(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False, nrows=n_rows)]


def _spell(cell: object) -> str:
    """A workbook's cell as text that can be read in one way only."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return (
            text + "0" if text[-4:-3] == "." and (number := read_number(text)) and number.doubtful else text
        )
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):  # how a workbook holds 24:00
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
