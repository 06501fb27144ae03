"""A grid's columns under their names, with a time that is spread over several made one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import Grid
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.settings import nearest
from plantrank_connectors.spelling import roles
from plantrank_connectors.spelling.dates import is_clock, is_time
from plantrank_connectors.spelling.text import decoded, filled, quote, tidy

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
    return _join_dates_and_clocks([one for one in fields if one.name or (one.cells and not options.columns)])


def sample(column: pa.ChunkedArray) -> list[str]:
    """Filled cells as text: from all along the column, or the first ones if it is mostly empty."""
    spread = np.unique(np.linspace(0, len(column) - 1, min(len(column), _SAMPLE_SIZE)).astype(int))
    cells = [column[row].as_py() for row in spread.tolist()]
    if sum(cell not in (None, "", " ") for cell in cells) * 2 < len(cells):
        cells = column.filter(filled(column))[:_SAMPLE_SIZE].to_pylist()
    return [text for cell in cells if cell is not None and (text := tidy(str(cell)))]


def find_named(fields: list[Field], name: str, setting: str) -> Field:
    by_name = {one.name: one for one in reversed(fields)}
    closest = name if name in by_name else nearest(name.strip(), by_name)
    if roles.key(closest) != roles.key(name):
        raise SourceError(f"{setting} = {name!r} is not a column; the nearest is {quote(closest)}")
    return by_name[closest]


def first_called(fields: list[Field], role: Sequence[str]) -> Field | None:
    name = roles.best_for(role, (one.name for one in fields))
    return next((one for one in fields if one.name == name), None)


def _join_dates_and_clocks(fields: list[Field]) -> list[Field]:
    """A date beside a time of day, or columns for the year, month and day, become one column."""
    joined: list[Field] = []
    for one in _join_date_parts(fields):
        day, clock = (joined[-1], one) if joined else (one, one)
        if joined and day.mostly(is_clock):
            day, clock = clock, day
        if joined and _is_time_of_day(clock) and day.mostly(_is_bare_date):
            text = pc.replace_substring_regex(day.column.cast(pa.string()), "[ T]0?0:00(:00[.0]*)?$", "")
            days = pc.fill_null_forward(pc.if_else(filled(text), text, None)).fill_null("")
            both = pc.binary_join_element_wise(days, decoded(clock.column), " ")
            both = pc.if_else(filled(clock.column) | filled(text), both, "")
            joined[-1] = Field(day.place, day.name, None, both, sample(both))
        else:
            joined.append(one)
    return joined


def _is_time_of_day(one: Field) -> bool:
    """The name tells it from a duration, such as a day's downtime."""
    named = roles.mentions_time(one.name) or roles.suggests([f"|hour|clock|column{one.place + 1}"], one.name)
    return named and one.mostly(is_clock)


def _is_bare_date(cell: str) -> bool:
    day = cell.removesuffix(" 00:00:00")
    return ":" not in day and is_time(f"{day} 00:00")


def _join_date_parts(fields: list[Field]) -> list[Field]:
    found = [first_called(fields, [part]) for part in roles.DATE_PARTS]
    parts = [one for one in found[: [*found, None].index(None)] if one]
    if len(parts) < 3 or any(one.mostly(is_time) for one in fields):
        return fields
    texts = [pc.utf8_lpad(pc.utf8_trim_whitespace(one.column.cast(pa.string())), 2, "0") for one in parts]
    column = pc.binary_join_element_wise(*texts[:3], "-")
    if len(parts) > 3:
        clock = pc.binary_join_element_wise(*[*texts[3:], "00", "00"][:3], ":")
        column = pc.binary_join_element_wise(column, clock, " ")
    whole = Field(parts[-1].place, "time", None, column, sample(column))
    return [whole if one is parts[-1] else one for one in fields if one not in parts[:-1]]
