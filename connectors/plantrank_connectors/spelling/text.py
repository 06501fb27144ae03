"""Cells of text, alone and in Arrow columns."""

import re
import unicodedata
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Flags: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.integer]

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")
_LONGEST_QUOTE = 60


def quote(text: object) -> str:
    shown = str(text)
    return repr(shown if len(shown) <= _LONGEST_QUOTE else shown[:_LONGEST_QUOTE] + "…")


def tidy(text: str) -> str:
    """One spelling for texts that look the same."""
    text = " ".join(_INVISIBLE.sub("", text).split())
    if len(text) > 1 and text[0] == text[-1] == '"':  # quotes that follow a space are left by the parser
        text = text[1:-1].strip()
    return unicodedata.normalize("NFC", text)


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_dictionary(column.type))


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def encode(column: pa.ChunkedArray) -> tuple[Rows, pa.Array]:
    """Each row's position among the column's distinct cells, and those, in order of appearance."""
    if not pa.types.is_dictionary(column.type):
        column = pc.dictionary_encode(column, null_encoding="encode")
    encoded = column.combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def encode_labels(column: pa.ChunkedArray) -> tuple[Rows, list[str]]:
    """Like `encode`, with cells that look the same made one."""
    codes, cells = encode(column)
    places: dict[str, int] = {}
    merged = [places.setdefault(tidy(cell or ""), len(places)) for cell in cells.cast("string").to_pylist()]
    return (codes if len(places) == len(cells) else np.array(merged, np.int32)[codes]), list(places)


def filled(column: pa.ChunkedArray) -> Flags:
    column = decoded(column)
    return flags(pc.not_equal(pc.utf8_trim_whitespace(column), "") if is_text(column) else column.is_valid())


def flags(found: pa.Array | pa.ChunkedArray) -> Flags:
    return np.asarray(found.fill_null(False).to_numpy(zero_copy_only=False), bool)
