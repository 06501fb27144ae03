"""What each column is for: time, tag, value or quality. Wide, long, or a time column per tag."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import Grid, Remarks
from plantrank_connectors.files.layout.fields import Field, find_named, first_called, name_fields
from plantrank_connectors.files.layout.quality_columns import find_quality, quality_among
from plantrank_connectors.files.layout.time_parts import join_parts, join_time_parts
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.spelling import roles
from plantrank_connectors.spelling.amounts import split_amount
from plantrank_connectors.spelling.dates import is_clock, is_time
from plantrank_connectors.spelling.numbers import plain_number
from plantrank_connectors.spelling.stamps import read_stamps
from plantrank_connectors.spelling.text import encode, filled, is_text, quote

_Given: TypeAlias = dict[str, list[Field]]  # the columns that each setting names
_REPEATING = 1.5  # rows for each time, in a file that has a row per tag


@dataclass(frozen=True)
class Section:
    """Columns that share a time column. With `keys`, each row names the series that it belongs to."""

    time: Field | None
    values: list[Field]
    quality: dict[Field, list[Field]] = field(default_factory=dict)  # with the values that each speaks for
    keys: list[Field] = field(default_factory=list)
    unit: Field | None = None
    others: list[Field] = field(default_factory=list)


def find_layout(grid: Grid, options: FileFormat) -> list[Section]:
    fields, remarks = name_fields(grid, options), grid.remarks
    parts = find_named(fields, options.time_column, "time_column") if options.time_column else []
    fields = join_parts(fields, parts) if len(parts) > 1 else join_time_parts(fields)
    time = None
    if parts:  # a joined time stands in the place of its date, which may be beside the column that was named
        time = min(fields, key=lambda one: (abs(one.place - parts[0].place), not _holds_times(one)))
    given = {
        setting: find_named(fields, name, setting)
        for setting in ("tag_column", "value_column", "quality_column")
        if (name := getattr(options, setting))
    }
    free = [one for one in fields if one is not time and not any(one in named for named in given.values())]
    times = [one for one in free if _holds_times(one)]
    is_set = bool(time or given)
    if (time := time or _main_time(times, free)) is None:
        return [Section(None, _measured(free, times, remarks))]
    if grid.names is None and options.columns is None:
        raise SourceError(
            f"there are no column names above {remarks.lines([0])}; set `columns` to name each in turn, "
            "or `separator` if the names are there"
        )
    if not is_set and (sections := _side_by_side(fields, times, options, remarks)):
        return sections
    marks = [one for one in free if _holds_marks(one)]
    rest = [one for one in free if one is not time and one not in times and one not in marks]
    section = _long(time, rest, given, options)
    if section is None:
        rest = [one for one in free if one is not time and one not in marks]
        section = _wide(time, _measured(rest, times, remarks), given, options, remarks)
    if unused := ", ".join(quote(one.name) for one in section.others + marks):
        remarks.notes.append(f"columns not used: {unused}")
    return [section]


def _holds_marks(one: Field) -> bool:
    """A logger's own marks: a letter where logging began, or milliseconds that tell no rows apart."""
    if roles.suggests(["marker|.*flags"], one.name):
        return all(re.fullmatch(r"\D|\{.*", cell) for cell in one.cells)
    return roles.suggests(roles.MILLISECONDS, one.name)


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
        return max(times, key=lambda one: (one in named, _n_distinct([one]), one.mostly(is_time)))
    if times:
        return times[0]
    unread = next((one for one in named if not one.mostly(plain_number) and not one.mostly(is_clock)), None)
    if unread and unread.cells:
        raise SourceError(
            f"column {quote(unread.name)}: {quote(unread.cells[0])} is not a date in a known spelling, "
            "such as 2024-01-31 18:30. If the time is in another column, set `time_column`"
        )
    return unread


def _side_by_side(
    fields: list[Field], times: list[Field], options: FileFormat, remarks: Remarks
) -> list[Section] | None:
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
        sure = first_called(values, roles.QUALITY) if len(values) == 2 else None
        section = _wide(time, values, {"quality_column": [sure]} if sure else {}, options, remarks)
        unnamed = len(section.values) == 1 and roles.suggests(["", *roles.VALUE], section.values[0].name)
        if unnamed and not roles.suggests(roles.TIME, time.name):
            named = [replace(section.values[0], name=time.name)]
            section = Section(time, named, dict.fromkeys(section.quality, named))
        elif not section.values or (time.name and not roles.mentions_time(time.name)):
            return None
        sections.append(section)
    alike = len({len(group) for group in groups}) == 1 or len({roles.key(one.name) for one in times}) == 1
    return sections if alike else None


def _wide(time: Field, rest: list[Field], given: _Given, options: FileFormat, remarks: Remarks) -> Section:
    quality = {}
    if options.quality_column != "":
        sure = next(iter(given.get("quality_column", ())), None)
        is_pair = len(rest) == 2 and first_called(rest, roles.VALUE)
        sure = sure or (first_called(rest, roles.QUALITY) if options.good_quality or is_pair else None)
        fields = sorted(
            {*rest, *given.get("value_column", ()), *filter(None, [sure])}, key=lambda one: one.place
        )
        quality = find_quality(fields, sure, options.good_quality, remarks)
    values = given.get("value_column") or [one for one in rest if one not in quality]
    return Section(time, values, quality, given.get("tag_column", []))


def _long(time: Field, rest: list[Field], given: _Given, options: FileFormat) -> Section | None:
    def column(role: Sequence[str], setting: str = "") -> list[Field]:
        return given.get(setting) or [one for one in [first_called(rest, role)] if one]

    quality = [] if options.quality_column == "" else column(roles.QUALITY, "quality_column")
    keys, values = column(roles.TAG, "tag_column"), column(roles.VALUE, "value_column")
    unit = column(roles.UNIT)
    others = [one for one in rest if one.name and one not in [*quality, *unit, *keys, *values]]
    labels = [one for one in others if is_text(one.column) and one.cells and not one.mostly(_is_number)]
    if not keys and values and (usual := first_called(others, roles.USUAL_TAG)):
        keys = [usual]
    if not keys and len(labels) == 1:
        alone = values and len(others) == 1 and labels[0].place < values[0].place
        keys = labels if alone or ((values or len(others) == 2) and _repeats([time])) else []
    if keys and not quality and options.quality_column is None:
        quality = quality_among([one for one in others if one not in keys], options.good_quality)
    others = [one for one in others if one not in keys and one not in quality]
    if not keys or (not values and len(others) > 1 and "tag_column" in given):
        return None
    if not values and len(others) != 1:
        raise SourceError(
            f"column {quote(keys[0].name)} names tags; set `value_column` to the one with their values"
        )
    values = values or [others.pop()]
    if "tag_column" not in given:
        keys = keys + _further_keys(time, keys, [one for one in labels if one in others])
    others = [one for one in others if one not in keys]
    return Section(time, values, dict.fromkeys(quality, values), keys, next(iter(unit), None), others)


def _further_keys(time: Field, keys: list[Field], labels: list[Field]) -> list[Field]:
    """Where a tag has several rows at each time, the labels that tell those apart, such as the machine."""
    further: list[Field] = []
    for label in labels:
        known = [*keys, *further]
        n_series = _n_distinct([*known, label])
        splits = _n_distinct(known) < n_series <= len(time.column) / 2 and _repeats([time, *known])
        if splits and _n_distinct([time, *known, label]) >= _REPEATING * _n_distinct([time, *known]):
            further.append(label)
    return further


def _is_number(cell: str) -> bool:
    return bool(plain_number(cell) or ((amount := split_amount(cell)) and roles.is_unit(amount[1])))


def _n_distinct(fields: list[Field]) -> int:
    table = pa.table({str(one.place): encode(one.column)[0] for one in fields})
    return len(table.group_by(table.column_names, use_threads=False).aggregate([]))


def _repeats(fields: list[Field]) -> bool:
    return len(fields[0].column) >= _REPEATING * _n_distinct(fields)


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
