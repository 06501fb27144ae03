"""A grid's columns under their names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import Grid
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.settings import nearest
from plantrank_connectors.spelling import roles
from plantrank_connectors.spelling.text import filled, quote, tidy

_SAMPLE_SIZE = 30


@dataclass(frozen=True, eq=False)
class Field:
    """A column under its name."""

    place: int
    name: str
    unit: str | None
    column: pa.ChunkedArray
    cells: list[str]  # a sample of the filled ones

    def mostly(self, test: Callable[[str], object]) -> bool:
        return sum(bool(test(cell)) for cell in self.cells) * 2 > len(self.cells)


def name_fields(grid: Grid, options: FileFormat) -> list[Field]:
    samples = [sample(column) for column in grid.columns]
    names = grid.names or [f"column_{place + 1}" for place in range(len(samples))]
    if options.columns is not None:
        n_used = max((place + 1 for place, cells in enumerate(samples) if cells), default=0)
        if not n_used <= len(options.columns) <= len(samples):
            raise SourceError(
                f"`columns` has {len(options.columns)} names, but the file has {n_used} columns"
            )
        names = [name.strip() for name in options.columns]
    named = zip(
        chain(names, repeat("")), chain(grid.units, repeat(None)), grid.columns, samples, strict=False
    )
    fields = [Field(place, *parts) for place, parts in enumerate(named)]
    return [one for one in fields if one.name or (one.cells and not options.columns)]


def sample(column: pa.ChunkedArray) -> list[str]:
    """Filled cells as text: from all along the column, or the first ones if it is mostly empty."""
    if len(column) <= _SAMPLE_SIZE:
        cells = column.to_pylist()
    else:
        cells = [
            column[row].as_py() for row in np.linspace(0, len(column) - 1, _SAMPLE_SIZE, dtype=int).tolist()
        ]
    if sum(cell not in (None, "", " ") for cell in cells) * 2 < len(cells):
        cells = column.filter(filled(column))[:_SAMPLE_SIZE].to_pylist()
    return [text for cell in cells if cell is not None and (text := tidy(str(cell)))]


def find_named(fields: list[Field], given: str | Sequence[str], setting: str) -> list[Field]:
    """The columns that a setting names: one, a list, or several with commas between them."""
    by_key = {roles.key(one.name): one for one in reversed(fields)}
    by_name = {one.name: one for one in reversed(fields)}
    if isinstance(given, str):
        given = [given] if roles.key(given) in by_key else given.split(",")
    for name in given:
        if roles.key(name) not in by_key:
            closest = quote(nearest(name.strip(), by_name))
            raise SourceError(f"{setting} = {name!r} is not a column; the nearest is {closest}")
    return [by_name.get(name) or by_key[roles.key(name)] for name in given]


def first_called(fields: list[Field], role: Sequence[str]) -> Field | None:
    name = roles.best_for(role, (one.name for one in fields))
    return next((one for one in fields if one.name == name), None)
