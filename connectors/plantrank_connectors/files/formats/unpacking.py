"""A file's bytes to a grid: unpacks them, and picks the reader by what they hold."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import MAX_CELLS, Grid, Remarks
from plantrank_connectors.files.formats.text import read_text
from plantrank_connectors.files.formats.workbook import read_workbook
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.spelling.text import decoded, quote

MAX_BYTES = 2 << 30  # unpacked; about 50 million rows

_PARQUET, _ZIPPED_WORKBOOK, _OLD_WORKBOOK = b"PAR1\x15", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PIECE_BYTES = 1 << 20
_KEPT_BYTES = 128 << 20  # a packed file with more is measured first, and then unpacked again
_DAMAGE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    CalamineError,
    pa.ArrowException,
    csv.Error,
)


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
    pieces: list[bytes] = []
    size = 0
    for piece in _unpacked(path, unpack):
        _refuse_past_limit(size := size + len(piece))
        pieces = [*pieces, piece] if size <= _KEPT_BYTES else []
    if size <= _KEPT_BYTES:
        return b"".join(pieces)
    unpacked = io.BytesIO()  # only now that it is known to fit
    unpacked.writelines(_unpacked(path, unpack))
    return unpacked.getvalue()


def _unpacked(path: Path, unpack: Callable[[IO[bytes]], Any]) -> Iterator[bytes]:
    with path.open("rb") as packed, unpack(packed) as stream:
        while piece := stream.read(_PIECE_BYTES):
            yield piece


def read_grid(data: bytes, options: FileFormat) -> Grid:
    if is_plain_text(data):
        return read_text(data, options)
    if data.startswith(_PARQUET):
        return _read_parquet(data)
    if data.startswith(_ZIPPED_WORKBOOK):
        _refuse_past_limit(sum(item.file_size for item in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    return read_workbook(data, options)


def is_plain_text(data: bytes) -> bool:
    """Told by the content, since many programs call their text files .xls."""
    return not data.startswith((_PARQUET, _ZIPPED_WORKBOOK, _OLD_WORKBOOK))


def _read_parquet(data: bytes) -> Grid:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
        raise SourceError(f"holds more than {MAX_CELLS:,} cells; split it into several files")
    table = file.read()
    names, columns, remarks = [], [], Remarks()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_nested(column.type):
            remarks.notes.append(f"column {quote(name)} holds lists or records, so it is left out")
        else:
            names.append("" if name.startswith("__index_level_") else name.strip())
            columns.append(_plain_type(decoded(column)))
    return Grid(names, [], columns, remarks, favours_point=True)


def _plain_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_duration(column.type):
        return pa.chunked_array([column.to_numpy() / np.timedelta64(1, "s")])
    kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_timestamp)
    return column if any(test(column.type) for test in kept) else column.cast(pa.string()).fill_null("")
