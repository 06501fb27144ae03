"""What each column is for: time, tag, value or quality. Wide, long, or a time column per tag."""

from dataclasses import dataclass, field, replace
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import Grid, Remarks
from plantrank_connectors.files.layout.fields import Field, find_named, first_called, name_fields
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.spelling import roles
from plantrank_connectors.spelling.dates import is_clock, is_time
from plantrank_connectors.spelling.numbers import plain_number
from plantrank_connectors.spelling.stamps import read_stamps
from plantrank_connectors.spelling.text import filled, is_text, quote

_REPEATING = 1.5  # rows for each time, in a file that has a row per tag


@dataclass(frozen=True)
class Section:
    """Columns that share a time column. With `tag`, there is one column of values."""

    time: Field | None
    values: list[Field]
    tag: Field | None = None
    quality: Field | None = None
    unit: Field | None = None
    others: list[Field] = field(default_factory=list)


def find_layout(grid: Grid, options: FileFormat) -> list[Section]:
    fields = name_fields(grid, options)
    given = {
        setting: find_named(fields, name, setting)
        for setting in ("time_column", "tag_column", "value_column", "quality_column")
        if (name := getattr(options, setting)) is not None
    }
    free = [one for one in fields if one not in given.values()]
    times = [one for one in free if _holds_times(one)]
    time = given.get("time_column") or _main_time(times, free)
    if time is None:
        return [Section(None, _measured(free, times, grid.remarks))]
    if grid.names is None and options.columns is None:
        raise SourceError(
            f"there are no column names above {grid.remarks.lines([0])}; set `columns` to name each in turn, "
            "or `separator` if the names are there"
        )
    if not given and (sections := _side_by_side(fields, times)):
        return sections
    rest = [one for one in free if one is not time and one not in times]
    if section := _long(time, rest, given):
        if section.others:
            unused = ", ".join(quote(one.name) for one in section.others)
            grid.remarks.notes.append(f"columns not used: {unused}")
        return [section]
    quality = given.get("quality_column")
    if quality is None and (
        options.good_quality is not None or (len(rest) == 2 and first_called(rest, roles.VALUE))
    ):
        quality = first_called(rest, roles.QUALITY)
    rest = [one for one in free if one is not time and one is not quality]
    values = [given["value_column"]] if "value_column" in given else _measured(rest, times, grid.remarks)
    return [Section(time, values, quality=quality)]


def _holds_times(one: Field) -> bool:
    """A number is a time only under a name that says so: 45,000 may be a day in 2023, or running hours."""
    if roles.suggests(roles.TAG, one.name) and ":" not in "".join(one.cells):  # tags such as 10-01-12
        return False
    if pa.types.is_timestamp(one.column.type) or sum(map(is_time, one.cells)) * 4 > len(one.cells):
        return True
    if not one.cells or not (roles.suggests(roles.TIME, one.name) or (one.place == 0 and not one.name)):
        return False
    return bool(
        read_stamps(pa.chunked_array([one.cells]), one.name, ZoneInfo("UTC")).readable().mean() > 0.75
    )


def _main_time(times: list[Field], fields: list[Field]) -> Field | None:
    """Of several, the one named as the time, and the one that tells the most rows apart."""
    named = [one for one in fields if roles.suggests(roles.TIME, one.name)]
    if len(times) > 1:
        return max(times, key=lambda one: (one in named, len(one.column.unique()), one.mostly(is_time)))
    if times:
        return times[0]
    unread = next((one for one in named if not one.mostly(plain_number) and not one.mostly(is_clock)), None)
    if unread and unread.cells:
        raise SourceError(
            f"column {quote(unread.name)}: {quote(unread.cells[0])} is not a date in a known spelling, "
            "such as 2024-01-31 18:30. If the time is in another column, set `time_column`"
        )
    return unread


def _side_by_side(fields: list[Field], times: list[Field]) -> list[Section] | None:
    """Groups of one size, each with a time column of its own, at its start or at its end."""
    if len(times) < 2:
        return None
    backwards = fields[0] not in times
    groups: list[list[Field]] = []
    for one in reversed(fields) if backwards else fields:
        if one in times or (not one.cells and roles.mentions_time(one.name)):
            groups.append([one])
        elif groups:
            groups[-1].append(one)
        else:
            return None
    sections = []
    for time, *values in groups:
        quality = first_called(values, roles.QUALITY) if len(values) == 2 else None
        values = [one for one in values if one is not quality]
        unnamed = len(values) == 1 and roles.suggests(["", *roles.VALUE], values[0].name)
        if unnamed and not roles.suggests(roles.TIME, time.name):
            values = [replace(values[0], name=time.name)]
        elif not values or (time.name and not roles.mentions_time(time.name)):
            return None
        sections.append(Section(time, values, quality=quality))
    alike = len({len(group) for group in groups}) == 1 or len({roles.key(one.name) for one in times}) == 1
    return sections if alike else None


def _long(time: Field, rest: list[Field], given: dict[str, Field]) -> Section | None:
    quality = given.get("quality_column") or first_called(rest, roles.QUALITY)
    unit = first_called(rest, roles.UNIT)
    tag = given.get("tag_column") or first_called(rest, roles.TAG)
    value = given.get("value_column") or first_called(rest, roles.VALUE)
    others = [one for one in rest if one.name and one not in (quality, unit, tag, value)]
    labels = [one for one in others if is_text(one.column) and one.cells and not one.mostly(plain_number)]
    if tag is None and value is not None:
        tag = first_called(others, roles.USUAL_TAG)
    if tag is None and len(labels) == 1:
        alone = value is not None and len(others) == 1 and labels[0].place < value.place
        tag = labels[0] if alone or ((value or len(others) == 2) and _repeats(time)) else None
    others = [one for one in others if one is not tag]
    if tag is not None and value is None:
        if len(others) != 1:
            raise SourceError(
                f"column {quote(tag.name)} names tags; set `value_column` to the one with their values"
            )
        value = others.pop()
    return Section(time, [value], tag, quality, unit, others) if tag and value else None


def _repeats(time: Field) -> bool:
    return len(time.column) >= _REPEATING * len(time.column.unique())


def _measured(fields: list[Field], times: list[Field], remarks: Remarks) -> list[Field]:
    """The columns that are tags."""
    kept = []
    for one in fields:
        if one in times or one.mostly(is_clock):
            remarks.notes.append(f"column {quote(one.name)} holds times too, so it is left out")
        elif one.name:
            kept.append(one)
        elif one is fields[-1] and one.place and np.mean(filled(one.column)) > 0.5:
            raise SourceError(
                f"column {one.place + 1} has values but no name, so the names may be out of line. "
                "Set `separator` or `columns`"
            )
        else:
            remarks.notes.append(f"column {one.place + 1} has no name, so it is left out")
    return kept
