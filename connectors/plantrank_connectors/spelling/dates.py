"""The spellings of one date and time."""

import re
from datetime import date
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
FIRST_YEAR, LAST_YEAR = 1900, 2199
EPOCH_SECONDS = (315_532_800, 4_102_444_800)  # 1980 to 2100: a Unix time's size then tells its unit

# Python's and Arrow's regular expressions both read this. The date is whatever stands around the clock.
STAMP = (
    r"(?i)^(?:(?P<before>.*?)(?:\sat\s|[\sT_,:-]+))??(?P<half_before>오전|오후|上午|下午|午前|午後)?\s*"
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,:](?P<fraction>[0-9]+))?)?"
    r"\s*(?P<half>[ap]\.?\s?m\.?)?"
    r"\s*(?P<zone>(?:utc|gmt)?[+-][0-9]{1,2}(?::?[0-9]{2})?|[a-z]{3,}/[a-z_/]+|z|[a-z]{2,3}t\b|utc)?"
    r"(?:\s*\(.*\))?(?P<after>[\s,].*)?$"
)
# Clocks without colons, and how to give them some: 20240131T1830, 2024-01-31-18.30.00, 31/01/2024 18h30.
OTHER_CLOCKS = (
    (r"^([0-9]{8})[T_ -]([0-9]{2})([0-9]{2})([0-9]{2})", r"\1 \2:\3:\4"),
    (r"^([0-9]{8})[T_ -]([0-9]{2})([0-9]{2})", r"\1 \2:\3"),
    (r"^([^:]{6,}[ T_-][0-9]{1,2})[.-]([0-9]{2})[.-]([0-9]{2}(?:[.,][0-9]+)?)$", r"\1:\2:\3"),
    (r"^([^:]{6,} [0-9]{1,2})[.h]([0-9]{2})$", r"\1:\2"),
    (r"^([0-9]{1,4}[./-]\w{1,4}[./-][0-9]{1,4}[ T][0-9]{1,2})h?$", r"\1:00"),  # the hour alone
)

# English, German, French, Spanish, Italian, Portuguese and Dutch. Any start of a name will do.
_MONTHS = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
_BARE_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]*")
_FILLERS = re.compile(
    r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b|\b(?:de|of)\b"
    r"|(?<=[0-9])(?:st|nd|rd|th)\b|[年月日년월일]"
)
_PARTS = re.compile(
    r"[\s,]*([0-9]+|[^\W\d_]+)[\s,./-]*(\b[0-9]+|[^\W\d_]+)[\s,./-]*((?<![0-9])[0-9]+)[\s,.]*"
)


class Day(NamedTuple):
    by_order: tuple[date | None, ...]  # as each of ORDERS reads it
    open: bool = False  # the spelling does not say which order it is in


@lru_cache(maxsize=8192)
def read_day(text: str) -> Day | None:
    plain = re.sub(r"^\s*([0-9]{4})([0-9]{2})([0-9]{2})\s*$", r"\1-\2-\3", _FILLERS.sub(" ", text.casefold()))
    plain = re.sub(r"(?<=[^\W\d_])(?=[0-9])", " ", plain)
    if not (parts := _PARTS.fullmatch(plain)):
        return None
    first, second, third = parts.groups()
    if not first.isdigit():
        day = Day((_date(third, first, second),) * len(ORDERS))
    elif len(first) == 4:
        day = Day((_date(first, second, third),) * len(ORDERS))
    elif not second.isdigit():
        day = Day((_date(third, second, first),) * len(ORDERS))
    else:
        readings = (_date(third, second, first), _date(third, first, second), _date(first, second, third))
        day = Day(readings, open=True)
    return day if any(day.by_order) else None


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    number = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 69 else 1900)
    try:
        return date(number, _month(month), int(day)) if FIRST_YEAR <= number <= LAST_YEAR else None
    except ValueError:
        return None


def _month(text: str) -> int:
    if text.isdigit():
        return int(text) if len(text) <= 2 else 0
    found = [n for n, names in enumerate(_MONTHS, 1) if any(name.startswith(text) for name in names.split())]
    return found[0] if len(found) == 1 and len(text) >= 3 else 0


@lru_cache(maxsize=8192)
def _split(cell: str) -> str | None:
    """The text around the cell's clock, or None if it has no clock."""
    for pattern, replacement in OTHER_CLOCKS:
        cell = re.sub(pattern, replacement, cell)
    found = re.match(STAMP, cell)
    return f"{found['before'] or ''} {found['after'] or ''}".strip() if found else None


def is_time(cell: str) -> bool:
    """Whether a cell is a date, with or without a clock. A bare number is not."""
    if not 6 <= len(cell) <= 100 or _BARE_NUMBER.fullmatch(cell):
        return False
    return read_day(_split(cell) or cell) is not None


def is_clock(cell: str) -> bool:
    """Whether a cell is a time of day with no date."""
    return len(cell) <= 30 and ":" in cell and _split(cell) == ""


def zone_of(cell: str) -> str | None:
    """The offset, or the zone's name, that follows a cell's clock."""
    found = re.match(STAMP, cell)
    return found and found["zone"]
