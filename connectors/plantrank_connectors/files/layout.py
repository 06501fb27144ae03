"""What each column is for: time, tag, value or quality. Wide, long, or a time column per tag."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files import words
from plantrank_connectors.files.dates import is_clock, is_time
from plantrank_connectors.files.grid import Column, Grid, Remarks, filled, is_text, quote, sample
from plantrank_connectors.files.numbers import read_number
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.files.stamps import read_stamps
from plantrank_connectors.settings import nearest

_JUDGED_CELLS = 15
_REPEATING = 1.5  # rows for each time, in a file that has a row per tag


@dataclass(frozen=True)
class Field:
    place: int
    name: str
    unit: str | None
    column: Column
    cells: list[str]  # a sample of the filled ones

    def mostly(self, test: Callable[[str], object]) -> bool:
        cells = self.cells[:: len(self.cells) // _JUDGED_CELLS + 1]
        return sum(bool(test(cell)) for cell in cells) * 2 > len(cells)


@dataclass(frozen=True)
class Section:
    """Columns that share a time column. With `tag`, there is one column of values."""

    time: Field | None
    values: list[Field]
    tag: Field | None = None
    quality: Field | None = None
    unit: Field | None = None
    others: list[Field] = field(default_factory=list)


def find_layout(grid: Grid, options: FileFormat, remarks: Remarks) -> list[Section]:
    fields = _join_dates_and_clocks(_fields(grid, options))
    given = {
        setting: _named(fields, name, setting)
        for setting in ("time_column", "tag_column", "value_column", "quality_column")
        if (name := getattr(options, setting)) is not None
    }
    reserved = {one.place for one in given.values()}
    free = [one for one in fields if one.place not in reserved]
    times = [one for one in free if _holds_times(one)]
    if not given and (sections := _side_by_side(fields, times)):
        _require_header(grid, options)
        return sections
    time = given.get("time_column") or _main_time(times, free)
    if time is None:
        return [Section(None, _measured(free, times, remarks))]
    _require_header(grid, options)
    taken = {one.place for one in [time, *times]}
    rest = [one for one in free if one.place not in taken]
    if section := _long(time, rest, given):
        return [section]
    quality = given.get("quality_column")
    if quality is None and (options.good_quality is not None or _first(rest, words.VALUE)):
        quality = _first(rest, words.QUALITY)
    rest = [one for one in free if one is not time and one is not quality]
    values = [given["value_column"]] if "value_column" in given else _measured(rest, times, remarks)
    return [Section(time, values, quality=quality)]


def _fields(grid: Grid, options: FileFormat) -> list[Field]:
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


def _require_header(grid: Grid, options: FileFormat) -> None:
    if grid.names is None and options.columns is None:
        raise SourceError(
            f"no row of column names stands above line {grid.first_line}; set `columns` to name each in turn, "
            "or `separator` if the names are there"
        )


def _named(fields: list[Field], name: str, setting: str) -> Field:
    by_name = {one.name: one for one in reversed(fields)}
    closest = name if name in by_name else nearest(name.strip(), by_name)
    if words.key(closest) != words.key(name):
        raise SourceError(f"{setting} = {name!r} is not a column; the nearest is {quote(closest)}")
    return by_name[closest]


def _first(fields: list[Field], keys: Collection[str]) -> Field | None:
    return next((one for one in fields if words.key(one.name) in keys), None)


def _join_dates_and_clocks(fields: list[Field]) -> list[Field]:
    """A date beside a time of day, or columns for the year, month and day, become one column."""
    joined: list[Field] = []
    for one in _join_date_parts(fields):
        day, clock = (joined[-1], one) if joined else (one, one)
        if joined and day.mostly(is_clock):
            day, clock = clock, day
        if joined and clock.mostly(is_clock) and day.mostly(_is_bare_date):
            text = pc.replace_substring_regex(day.column.cast(pa.string()), "[ T]0?0:00(:00[.0]*)?$", "")
            days = pc.fill_null_forward(pc.if_else(filled(text), text, None)).fill_null("")
            both = pc.binary_join_element_wise(days, clock.column, " ")
            both = pc.if_else(filled(clock.column) | filled(text), both, "")
            joined[-1] = Field(day.place, day.name, None, both, sample(both))
        else:
            joined.append(one)
    return joined


def _is_bare_date(cell: str) -> bool:
    day = cell.removesuffix(" 00:00:00")
    return ":" not in day and is_time(f"{day} 00:00")


def _join_date_parts(fields: list[Field]) -> list[Field]:
    found = [_first(fields, [part]) for part in words.DATE_PARTS]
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


def _holds_times(one: Field) -> bool:
    """A number is a time only under a name that says so: 45,000 may be a day in 2023, or running hours."""
    if pa.types.is_timestamp(one.column.type) or one.mostly(is_time):
        return True
    if not one.cells or not (words.names_time(one.name) or (one.place == 0 and not one.name)):
        return False
    return bool(read_stamps(pa.chunked_array([one.cells]), ZoneInfo("UTC")).readable().mean() > 0.75)


def _main_time(times: list[Field], fields: list[Field]) -> Field | None:
    """Of several, the one named as the time, and the one that tells the most rows apart."""
    if times:
        return max(
            times, key=lambda one: (one.mostly(is_time), words.names_time(one.name), len(set(one.cells)))
        )
    named = [one for one in fields if words.names_time(one.name)]
    unread = next((one for one in named if not one.mostly(read_number) and not one.mostly(is_clock)), None)
    if unread and unread.cells:
        raise SourceError(
            f"column {quote(unread.name)}: {quote(unread.cells[0])} is not a date and time in a known spelling, "
            "such as 2024-01-31 18:30. If the time is in another column, set `time_column`"
        )
    return unread


def _side_by_side(fields: list[Field], times: list[Field]) -> list[Section] | None:
    """Groups of one size, each with a time column of its own, at its start or at its end."""
    places = {one.place for one in times}
    if len(times) < 2:
        return None
    backwards = fields[0].place not in places
    groups: list[list[Field]] = []
    for one in reversed(fields) if backwards else fields:
        if one.place in places or (not one.cells and words.mentions_time(one.name)):
            groups.append([one])
        elif groups:
            groups[-1].append(one)
        else:
            return None
    sections = []
    for time, *values in groups:
        quality = _first(values, words.QUALITY) if len(values) == 2 else None
        values = [one for one in values if one is not quality]
        if (
            len(values) == 1
            and words.key(values[0].name) in {"", *words.VALUE}
            and not words.names_time(time.name)
        ):
            values = [Field(values[0].place, time.name, values[0].unit, values[0].column, values[0].cells)]
        elif not values or (time.name and not words.mentions_time(time.name)):
            return None
        sections.append(Section(time, values, quality=quality))
    alike = len({len(group) for group in groups}) == 1 or len({words.key(one.name) for one in times}) == 1
    return sections if alike else None


def _long(time: Field, rest: list[Field], given: dict[str, Field]) -> Section | None:
    quality = given.get("quality_column") or _first(rest, words.QUALITY)
    unit = _first(rest, words.UNIT)
    tag = given.get("tag_column") or _first(rest, words.TAG)
    value = given.get("value_column") or _first(rest, words.VALUE)
    others = [
        one for one in rest if one.name and not any(one is used for used in (quality, unit, tag, value))
    ]
    labels = [one for one in others if is_text(one.column) and one.cells and not one.mostly(read_number)]
    if tag is None and value is not None:
        tag = _first(others, words.LOOSE_TAG) or (labels[0] if len(labels) == 1 else None)
    elif tag is None and len(others) == 2 and len(labels) == 1 and _repeats(time):
        tag = labels[0]
    others = [one for one in others if one is not tag]
    if tag is not None and value is None:
        if len(others) != 1:
            raise SourceError(
                f"the tags are in column {quote(tag.name)}, but their values? Set `value_column`"
            )
        value = others[0]
    return Section(time, [value], tag, quality, unit, others) if tag and value else None


def _repeats(time: Field) -> bool:
    return bool(len(time.column) >= _REPEATING * pc.count_distinct(time.column).as_py())


def _measured(fields: list[Field], times: list[Field], remarks: Remarks) -> list[Field]:
    """The columns that are tags."""
    kept = []
    for one in fields:
        if any(one is time for time in times) or one.mostly(is_clock):
            remarks.notes.append(f"column {quote(one.name)} holds times too, so it is left out")
        elif one.name:
            kept.append(one)
        elif one is fields[-1] and one.place and np.mean(filled(one.column)) > 0.5:
            raise SourceError(
                f"column {one.place + 1} has values but no name, so the names may not stand above their values. "
                "Set `separator` or `columns`"
            )
        else:
            remarks.notes.append(f"column {one.place + 1} has no name, so it is left out")
    return kept
