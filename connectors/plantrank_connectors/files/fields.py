"""A grid's columns under their names, with a time that is spread over several made one."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files import words
from plantrank_connectors.files.dates import is_clock, is_time
from plantrank_connectors.files.grid import Column, Grid, decoded, filled, quote, sample
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.settings import nearest


@dataclass(frozen=True)
class Field:
    place: int
    name: str
    unit: str | None
    column: Column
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
    return [
        Field(place, name, grid.units[place], grid.columns[place], samples[place])
        for place, name in enumerate(names)
        if name or (samples[place] and options.columns is None)
    ]


def find_named(fields: list[Field], name: str, setting: str) -> Field:
    by_name = {one.name: one for one in reversed(fields)}
    closest = name if name in by_name else nearest(name.strip(), by_name)
    if words.key(closest) != words.key(name):
        raise SourceError(f"{setting} = {name!r} is not a column; the nearest is {quote(closest)}")
    return by_name[closest]


def first_called(fields: list[Field], keys: Collection[str]) -> Field | None:
    return next((one for one in fields if words.key(one.name) in keys), None)


def join_dates_and_clocks(fields: list[Field]) -> list[Field]:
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
    named = words.mentions_time(one.name) or words.key(one.name) in (
        "",
        "hour",
        "clock",
        f"column{one.place + 1}",
    )
    return named and one.mostly(is_clock)


def _is_bare_date(cell: str) -> bool:
    day = cell.removesuffix(" 00:00:00")
    return ":" not in day and is_time(f"{day} 00:00")


def _join_date_parts(fields: list[Field]) -> list[Field]:
    found = [first_called(fields, [part]) for part in words.DATE_PARTS]
    parts = [one for one in found[: [*found, None].index(None)] if one]
    if len(parts) < 3 or any(one.mostly(is_time) for one in fields):
        return fields
    texts = [pc.utf8_lpad(pc.utf8_trim_whitespace(one.column.cast(pa.string())), 2, "0") for one in parts]
    column = pc.binary_join_element_wise(*texts[:3], "-")
    if len(parts) > 3:
        clock = pc.binary_join_element_wise(*[*texts[3:], "00", "00"][:3], ":")
        column = pc.binary_join_element_wise(column, clock, " ")
    whole = Field(parts[-1].place, "time", None, column, sample(column))
    used = {one.place for one in parts[:-1]}
    return [whole if one is parts[-1] else one for one in fields if one.place not in used]
