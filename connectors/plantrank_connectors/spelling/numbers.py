"""Cells to numbers. Most can be read in one way only; `1,234` waits for the decimal mark to be known."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.spelling.text import Rows, decoded, flags, is_text, tidy

_PLAIN = r"^[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"
DOUBTFUL = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # the mark may also set off thousands
_GROUPED = re.compile(r"([+-]?[1-9][0-9]{0,2}(?:([ '’.,])[0-9]{3})(?:\2[0-9]{3})*)(?:(?!\2)([.,])([0-9]*))?")
_NOT_FINITE = re.compile(
    r"([+-]?)(?:(inf|infinity|∞|1[.,]#inf0*)|nan(?:\(ind\))?|1[.,]#(?:[qs]nan|ind)0*)", re.I
)
_NEGATIVE = re.compile(r"\(([^-+]+)\)|([^-+]+)-")
_TO_ASCII = {full: full - 0xFEE0 for full in range(0xFF01, 0xFF5F)} | dict.fromkeys(map(ord, "−–"), ord("-"))
OTHER_MARK = {".": ",", ",": "."}
_PROBED_CELLS = 20
_STRAY_CELLS = 10  # fewer than one cell in this many is a slip of the hand, and proves nothing


@lru_cache(maxsize=8192)
def plain_number(cell: str) -> str | None:
    """The number that a cell spells, with nothing but a sign, digits and the decimal mark that it shows."""
    text = cell.translate(_TO_ASCII).removeprefix("'").removesuffix("%").strip()
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2]).strip()
    if re.match(_PLAIN, text):
        return text
    if grouped := _GROUPED.fullmatch(text):
        whole, between, mark, fraction = grouped.groups("")
        return whole.replace(between, "") + (mark or OTHER_MARK.get(between, "")) + fraction
    special = _NOT_FINITE.fullmatch(text)
    return special[1] + ("inf" if special[2] else "nan") if special else None


@dataclass
class Cells:
    """A column's numbers and its other texts. An empty cell is null in both."""

    value: pa.ChunkedArray
    text: pa.ChunkedArray
    proofs: Counter[str] = field(default_factory=Counter)  # cells that show which mark is decimal
    doubts: dict[str, Rows] = field(default_factory=dict)  # doubtful rows, by their mark

    def settled(self, decimal: str) -> pa.ChunkedArray:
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


def read_cells(column: pa.ChunkedArray) -> Cells:
    if not is_text(column):
        return Cells(
            column.cast(pa.float64(), safe=False), pa.chunked_array([pa.nulls(len(column), pa.string())])
        )
    proofs: Counter[str] = Counter()
    doubts: dict[str, list[Rows]] = {}
    values, texts, start = [], [], 0
    for chunk in decoded(column).chunks:
        value, text = _read_clean(chunk, proofs), pa.nulls(len(chunk), pa.string())
        if value is None:
            numbers, text = _split_numbers(chunk)
            value = pc.replace_substring(numbers, ",", ".").cast(pa.float64())
            doubtful = flags(pc.match_substring_regex(numbers, DOUBTFUL))
            for mark in OTHER_MARK:
                marked = flags(pc.match_substring(numbers, mark))
                proofs[mark] += int(np.count_nonzero(marked & ~doubtful))
                if len(rows := np.flatnonzero(marked & doubtful)):
                    doubts.setdefault(mark, []).append(rows + start)
        values.append(value)
        texts.append(text)
        start += len(chunk)
    joined = {mark: np.concatenate(parts) for mark, parts in doubts.items()}
    return Cells(pa.chunked_array(values, pa.float64()), pa.chunked_array(texts, pa.string()), proofs, joined)


def _read_clean(chunk: pa.Array, proofs: Counter[str]) -> pa.Array | None:
    """The quick way, for cells that are all numbers with one mark, which the first few prove."""
    first = [plain_number(cell) for cell in chunk[:_PROBED_CELLS].to_pylist() if cell]
    sure = "".join(number for number in first if number and not re.match(DOUBTFUL, number))
    letters = bytes(chunk.buffers()[2] or b"")
    marks = [mark for mark in OTHER_MARK if mark.encode() in letters]
    if None in first or len(marks) > 1 or (marks and marks[0] not in sure):
        return None
    if pc.min(pc.binary_length(chunk)).as_py() == 0:
        chunk = pc.if_else(pc.equal(chunk, ""), None, chunk)
    with suppress(pa.ArrowInvalid):
        values = (pc.replace_substring(chunk, ",", ".") if "," in marks else chunk).cast(pa.float64())
        proofs.update(dict.fromkeys(marks, len(values) - values.null_count))
        return values
    return None


def _split_numbers(chunk: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The plain numbers and the other texts. Only each distinct odd cell is looked at in Python."""
    cells = pc.ascii_trim_whitespace(chunk.fill_null(""))
    plain = pc.match_substring_regex(cells, _PLAIN)
    others = pc.dictionary_encode(pc.if_else(plain, None, cells))
    tidied = [tidy(cell) for cell in others.dictionary.to_pylist()]
    numbers = pa.array(map(plain_number, tidied), pa.string())
    texts = pc.if_else(numbers.is_null(), pa.array([cell or None for cell in tidied], pa.string()), None)
    return pc.if_else(plain, cells, numbers.take(others.indices)), texts.take(others.indices)
