"""A file's table, whatever its format: named columns of cells, and what to tell the user of it."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Column: TypeAlias = pa.ChunkedArray
Flags: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.integer]

SECOND_HEADER = "a second header names other columns; put each export in a file of its own"
MAX_CELLS = 200_000_000  # of a sheet or a Parquet file

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")
_SAMPLE_SIZE = 30
_LONGEST_QUOTE = 60


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)  # how the file was understood
    problems: list[str] = field(default_factory=list)  # data that was left out
    unfinished: bool = False  # its last line is held back, so it has to be read again


@dataclass(frozen=True)
class Grid:
    names: list[str] | None  # None: the file has no header. "": that column has no name.
    units: list[str | None]
    columns: list[Column]  # text as found (a dictionary where it repeats), or Parquet's own types
    first_line: int = 1  # the line of the first row, for messages
    favours_point: bool = False  # no program that writes decimal commas uses this file's separator

    def lines(self, rows: Rows) -> str:
        return name_lines(rows + self.first_line)


def name_lines(lines: Rows) -> str:
    return f"line {lines[0]}" + (f" and {len(lines) - 1:,} more" if len(lines) > 1 else "")


def quote(text: object) -> str:
    shown = str(text)
    return repr(shown if len(shown) <= _LONGEST_QUOTE else shown[:_LONGEST_QUOTE] + "…")


def tidy(text: str) -> str:
    """One spelling for texts that look the same."""
    text = " ".join(_INVISIBLE.sub("", text).split())
    if len(text) > 1 and text[0] == text[-1] == '"':  # quotes that follow a space are left by the parser
        text = text[1:-1].strip()
    return unicodedata.normalize("NFC", text)


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_dictionary(column.type))


def decoded(column: Column) -> Column:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def encode(column: Column) -> tuple[Rows, pa.Array]:
    """Each row's position among the column's distinct cells, and those, in order of appearance."""
    if not pa.types.is_dictionary(column.type):
        column = pc.dictionary_encode(column, null_encoding="encode")
    encoded = column.combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def encode_labels(column: Column) -> tuple[Rows, list[str]]:
    """Like `encode`, with cells that look the same made one."""
    codes, cells = encode(column)
    places: dict[str, int] = {}
    merged = [places.setdefault(tidy(cell or ""), len(places)) for cell in cells.cast("string").to_pylist()]
    return (codes if len(places) == len(cells) else np.array(merged, np.int32)[codes]), list(places)


def filled(column: Column) -> Flags:
    column = decoded(column)
    present = pc.not_equal(pc.utf8_trim_whitespace(column), "") if is_text(column) else column.is_valid()
    return np.asarray(present.fill_null(False).to_numpy(), bool)


def sample(column: Column) -> list[str]:
    """Filled cells as text: from all along the column, or the first ones if it is mostly empty."""
    spread = np.unique(np.linspace(0, len(column) - 1, min(len(column), _SAMPLE_SIZE)).astype(int))
    cells = [column[row].as_py() for row in spread.tolist()]
    if sum(cell not in (None, "", " ") for cell in cells) * 2 < len(cells):
        cells = column.filter(filled(column))[:_SAMPLE_SIZE].to_pylist()
    return [text for cell in cells if cell is not None and (text := tidy(str(cell)))]
