"""Cells to numbers. Most can be read in one way only; `1,234` waits for the decimal mark to be known."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.files.grid import Column, Rows, decoded, is_text, tidy

_PLAIN = r"^[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"
_DOUBTFUL = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_GROUPED = re.compile(r"([+-]?[1-9][0-9]{0,2}(?:([ '’.,])[0-9]{3})(?:\2[0-9]{3})*)(?:(?!\2)([.,])([0-9]*))?")
_NOT_FINITE = re.compile(
    r"([+-]?)(?:(inf|infinity|∞|1[.,]#inf0*)|nan(?:\(ind\))?|1[.,]#(?:[qs]nan|ind)0*)", re.I
)
_NEGATIVE = re.compile(r"\(([^-+]+)\)|([^-+]+)-")
_TO_ASCII = {full: full - 0xFEE0 for full in range(0xFF01, 0xFF5F)} | dict.fromkeys(map(ord, "−–"), ord("-"))
OTHER_MARK = {".": ",", ",": "."}
_PROBED_CELLS = 20
_STRAY_CELLS = 10  # fewer than one cell in this many is a slip of the hand, and proves nothing


class Number(NamedTuple):
    value: float  # for a doubtful number, with its mark read as the decimal one
    mark: str = ""  # the decimal mark that the spelling shows
    doubtful: bool = False  # the mark may also set off thousands


@lru_cache(maxsize=8192)
def read_number(cell: str) -> Number | None:
    text = cell.translate(_TO_ASCII).removesuffix("%").strip()
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2]).strip()
    if re.match(_PLAIN, text):
        mark = "." if "." in text else "," if "," in text else ""
        return Number(float(text.replace(",", ".")), mark, bool(re.match(_DOUBTFUL, text)))
    if grouped := _GROUPED.fullmatch(text):
        whole, between, mark, fraction = grouped.groups("")
        return Number(float(f"{whole.replace(between, '')}.{fraction}"), mark or OTHER_MARK.get(between, ""))
    if special := _NOT_FINITE.fullmatch(text):
        return Number(float(special[1] + ("inf" if special[2] else "nan")))
    return None


@dataclass
class Cells:
    """A column's numbers and its other texts. An empty cell is null in both."""

    value: Column
    text: Column
    proofs: Counter[str] = field(default_factory=Counter)  # cells that show which mark is decimal
    doubts: dict[str, Rows] = field(default_factory=dict)  # doubtful rows, by their mark

    def settled(self, decimal: str) -> Column:
        thousands = self.doubts.get(OTHER_MARK[decimal])
        if thousands is None:
            return self.value
        values = self.value.to_numpy().copy()
        values[thousands] = np.round(values[thousands] * 1000)
        return pa.chunked_array([pa.array(values, mask=self.value.is_null().to_numpy())])


def proven_mark(columns: Iterable[Cells]) -> str | None:
    """The decimal mark that these columns show, unless they show both or too little."""
    proofs: Counter[str] = Counter()
    doubts: Counter[str] = Counter()
    for cells in columns:
        proofs += cells.proofs
        doubts.update({mark: len(rows) for mark, rows in cells.doubts.items()})
    for mark, other in OTHER_MARK.items():
        if proofs[mark] > proofs[other] * _STRAY_CELLS and proofs[mark] * _STRAY_CELLS >= doubts[other]:
            return mark
    return None


def read_cells(column: Column) -> Cells:
    if not is_text(column):
        no_text = pa.chunked_array([pa.nulls(len(column), pa.string())])
        return Cells(column.cast(pa.float64(), safe=False), no_text)
    proofs: Counter[str] = Counter()
    doubts: dict[str, list[Rows]] = {}
    values, texts, start = [], [], 0
    for chunk in decoded(column).chunks:
        part = _read_clean(chunk) or _read_mixed(chunk)
        values += part.value.chunks
        texts += part.text.chunks
        proofs += part.proofs
        for mark, rows in part.doubts.items():
            doubts.setdefault(mark, []).append(rows + start)
        start += len(chunk)
    joined = {mark: np.concatenate(parts) for mark, parts in doubts.items()}
    return Cells(pa.chunked_array(values, pa.float64()), pa.chunked_array(texts, pa.string()), proofs, joined)


def _read_clean(chunk: pa.Array) -> Cells | None:
    """The quick way, for cells that are all numbers with one mark, which the first few prove."""
    first = [read_number(cell) for cell in chunk[:_PROBED_CELLS].to_pylist() if cell]
    proven = {number.mark for number in first if number and number.mark and not number.doubtful}
    letters = bytes(chunk.buffers()[2] or b"")
    if None in first or len(proven) > 1 or proven != {mark for mark in ".," if mark.encode() in letters}:
        return None
    if pc.min(pc.binary_length(chunk)).as_py() == 0:
        chunk = pc.if_else(pc.equal(chunk, ""), None, chunk)
    with suppress(pa.ArrowInvalid):
        values = (pc.replace_substring(chunk, ",", ".") if "," in proven else chunk).cast(pa.float64())
        proofs = Counter(dict.fromkeys(proven, len(values) - values.null_count))
        return Cells(
            pa.chunked_array([values]), pa.chunked_array([pa.nulls(len(chunk), pa.string())]), proofs
        )
    return None


def _read_mixed(chunk: pa.Array) -> Cells:
    """Plain numbers go through Arrow's kernels, and each distinct other cell through `read_number`."""
    cells = pc.ascii_trim_whitespace(chunk.fill_null(""))
    plain = pc.match_substring_regex(cells, _PLAIN)
    numbers = pc.if_else(plain, cells, None)
    value = pc.replace_substring(numbers, ",", ".").cast(pa.float64())

    others = pc.dictionary_encode(pc.if_else(plain, None, cells))
    tidied = [tidy(cell) for cell in others.dictionary.to_pylist()]
    read = [read_number(cell) for cell in tidied]

    def spread(distinct: list, kind: pa.DataType) -> pa.Array:
        return pa.array(distinct, kind).take(others.indices)

    value = pc.coalesce(value, spread([number and number.value for number in read], pa.float64()))
    text = spread(
        [None if number else cell or None for number, cell in zip(read, tidied, strict=True)], pa.string()
    )
    result = Cells(pa.chunked_array([value]), pa.chunked_array([text]))
    doubtful = pc.coalesce(
        pc.match_substring_regex(numbers, _DOUBTFUL),
        spread([bool(n and n.doubtful) for n in read], pa.bool_()),
    ).to_numpy(zero_copy_only=False)
    for mark in ".,":
        marked = pc.coalesce(
            pc.match_substring(numbers, mark), spread([bool(n and n.mark == mark) for n in read], pa.bool_())
        ).to_numpy(zero_copy_only=False)
        result.proofs[mark] = int(np.count_nonzero(marked & ~doubtful))
        if len(rows := np.flatnonzero(marked & doubtful)):
            result.doubts[mark] = rows
    return result
