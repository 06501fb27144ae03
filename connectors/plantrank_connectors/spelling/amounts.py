"""Numbers that are written with their unit, such as `20.3 t/h`."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plantrank_connectors.spelling.numbers import Cells, plain_number, read_cells
from plantrank_connectors.spelling.roles import is_unit
from plantrank_connectors.spelling.text import Rows, decoded, encode

_AMOUNT = re.compile(r"(.*?[0-9]\)?)( ?)(?![eE][-+]?[0-9])((?:[^\W\d_]|[°℃℉%])\S{0,11})")
_PREFIXES = {"m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6, "G": 1e9}
_PREFIXED = re.compile(r"([mkMG]?)((?:Wh?|V|A|VA|[vV]ar|Pa|bar|g|t|[lL]|m|J|Hz|s)(?:/.*)?)")


@dataclass(frozen=True)
class CellUnits:
    codes: Rows  # each row's position in `names`
    names: list[str]  # "" for a cell that has no unit

    def commonest(self, rows: Rows) -> str:
        counts = Counter(dict(zip(self.names, np.bincount(self.codes[rows]).tolist(), strict=False)))
        return next((name for name, count in counts.most_common() if name and count), "")

    def factors(self, rows: Rows, unit: str) -> NDArray[np.float64]:
        """What takes these rows' numbers to `unit`. NaN unless they differ by a prefix at most: W and kW."""
        return np.array([_factor(name, unit) for name in self.names])[self.codes[rows]]


def read_amounts(column: pa.ChunkedArray) -> tuple[Cells, CellUnits | None]:
    """Like `read_cells`, but a number with a unit is a number."""
    cells = read_cells(column)
    if cells.text.null_count == len(column):
        return cells, None
    codes, texts = encode(cells.text)
    split = [split_amount(text or "") for text in texts.to_pylist()]
    if any(one and len(one[1]) == 1 and not is_unit(one[1]) for one in split):  # batches 12 A, 12 B, 12 C
        split = [one if one and len(one[1]) > 1 else None for one in split]
    numbers, units = zip(*(one if one and is_unit(one[1]) else (None, "") for one in split), strict=True)
    if not any(units):
        return cells, None
    unit_codes, names = encode(pa.chunked_array([units]))
    bare = pc.coalesce(pa.array(numbers, pa.string()).take(codes), decoded(column))
    return read_cells(bare), CellUnits(unit_codes[codes], names.to_pylist())


def split_amount(cell: str) -> tuple[str, str] | None:
    """The number, and what may be its unit. A whole number joined to one letter, as in 304L, is a name."""
    found = _AMOUNT.fullmatch(cell)
    if not found or not plain_number(found[1]) or (found[1].isdigit() and len(found[2] + found[3]) == 1):
        return None
    return found[1], found[3]


def _factor(unit: str, wanted: str) -> float:
    if not unit:  # but 950 beside 1.2 K may be a dashboard's way to write thousands
        return np.nan if wanted in ("k", "K") else 1.0
    own, other = _PREFIXED.fullmatch(unit), _PREFIXED.fullmatch(wanted)
    if own and other and own[2] == other[2]:
        return _PREFIXES[own[1]] / _PREFIXES[other[1]]
    return 1.0 if unit.casefold() == wanted.casefold() else np.nan
