"""Makes one column of a time that is spread over several."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.layout.fields import Field, first_called, sample
from plantrank_connectors.spelling import roles
from plantrank_connectors.spelling.dates import is_clock, is_time, zone_of
from plantrank_connectors.spelling.text import filled, quote

_DATE_PARTS = ("year", "month", "day")
_CLOCK_PARTS = ("hour|hr|hourending|stunde", "minute", "second")
_ZONE = ("(time)?zone|tz|(utc|gmt|tz|timezone)?offset|zeitzone",)


def join_time_parts(fields: list[Field]) -> list[Field]:
    """The fields, with each time that they hold in parts as one."""
    if not any(one.mostly(is_time) for one in fields) and len(date := _named_run(fields, _DATE_PARTS)) == 3:
        fields = join_parts(fields, date + _named_run(fields, _CLOCK_PARTS))
    for day in [one for one in fields if one.mostly(_is_bare_date)]:
        place = fields.index(day)
        beside = [
            one for one in fields[place + 1 : place + 2] + fields[place - 1 : place] if _is_time_of_day(one)
        ]
        if clock := beside[:1] or _named_run(fields, _CLOCK_PARTS):
            fields = join_parts(fields, [day, *clock])
    endings = [one for one in fields if _ends_a_time(one)]
    times = [one for one in fields if endings and one.mostly(lambda cell: is_time(cell) and ":" in cell)]
    if len(times) == 1 and not times[0].mostly(zone_of):
        if len(times[0].column.unique()) == len(times[0].column):  # milliseconds would only blur the rows
            endings = [one for one in endings if not roles.suggests(roles.MILLISECONDS, one.name)]
        fields = join_parts(fields, [*times, *endings]) if endings else fields
    return fields


def join_parts(fields: list[Field], parts: list[Field]) -> list[Field]:
    """`parts`, largest first, become one field. A date that is left blank is the one above it."""
    texts = [pc.utf8_trim_whitespace(one.column.cast(pa.string())).fill_null("") for one in parts]
    n_date = 3 if len(parts) > 2 and parts[0].mostly(re.compile(r"\d{4}").fullmatch) else 1
    column = pc.binary_join_element_wise(*texts[:n_date], "-")
    if parts[0].mostly(_is_bare_date) and not any(map(_ends_a_time, parts[1:2])):
        days = pc.replace_substring_regex(column, "[ T]0?0:00(:00[.0]*)?$", "")
        column = pc.if_else(
            filled(texts[1]), pc.fill_null_forward(pc.if_else(filled(days), days, None)), days
        )
    counted = [text for one, text in zip(parts, texts, strict=True) if _is_count(one)][n_date // 3 * 3 :]
    if counted:
        clock = [pc.utf8_lpad(text, 2, "0") for text in counted]
        column = pc.binary_join_element_wise(
            column, pc.binary_join_element_wise(*[*clock, "00"][:3], ":"), " "
        )
    for one, text in list(zip(parts, texts, strict=True))[n_date:]:
        if roles.suggests(roles.MILLISECONDS, one.name):
            exact = pc.binary_join_element_wise(column, pc.utf8_lpad(text, 3, "0"), ".")
            column = pc.if_else(pc.match_substring_regex(column, r":\d\d:\d\d$"), exact, column)
        elif not _is_count(one):
            column = pc.binary_join_element_wise(column, text, " ")
    column = pc.if_else(filled(texts[0]) | filled(texts[1]), column, "").fill_null("")
    whole = Field(parts[0].place, "time" if n_date == 3 else parts[0].name, None, column, sample(column))
    return [whole if one is parts[0] else one for one in fields if one not in parts[1:]]


def _named_run(fields: list[Field], names: tuple[str, ...]) -> list[Field]:
    """The columns of whole numbers with these names, up to the first that is missing."""
    found = [*(first_called([one for one in fields if _is_count(one)], [name]) for name in names), None]
    return [one for one in found[: found.index(None)] if one]


def _is_count(one: Field) -> bool:
    return one.mostly(str.isdigit) and not roles.suggests(roles.MILLISECONDS, one.name)


def _is_bare_date(cell: str) -> bool:
    day = cell.removesuffix(" 00:00:00")
    if day.isdigit() and len(day) == len("20240131"):
        return is_time(f"{day} 00:00")
    return ":" not in day and is_time(day)


def _is_time_of_day(one: Field) -> bool:
    """The name tells it from a duration, such as a day's downtime."""
    named = roles.mentions_time(one.name) or roles.suggests([f"|hour|clock|column{one.place + 1}"], one.name)
    if named and one.mostly(is_clock):
        return True
    if roles.suggests(roles.TIME, one.name) and one.mostly(re.compile(r"\d\d?:\d\d\D*(:\d\d\D*)?").fullmatch):
        raise SourceError(
            f"column {quote(one.name)}: {quote(one.cells[0])} is not a clock in a known spelling; "
            "export it with 24 hours, or with AM and PM"
        )
    return False


def _ends_a_time(one: Field) -> bool:
    """Whether a column holds the milliseconds, the half of the day or the zone of each row's time."""
    if roles.suggests(_ZONE, one.name):  # an offset needs its minutes, or it may be a controller's
        return one.mostly(
            lambda cell: zone_of(f"0:00 {cell}") == cell and not re.fullmatch(r"[+-]\d{1,3}", cell)
        )
    if roles.suggests(roles.MILLISECONDS, one.name):
        return one.mostly(re.compile(r"\d{1,3}").fullmatch)
    return roles.suggests(["|ampm"], one.name) and one.mostly(lambda cell: cell in ("AM", "PM"))
