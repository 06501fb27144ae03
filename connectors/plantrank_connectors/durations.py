"""Durations as users write them: "15min", "6h", "28d"."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

_UNITS = {
    "d": (timedelta(days=1), ("d", "day", "days")),
    "w": (timedelta(weeks=1), ("w", "week", "weeks")),
    "h": (timedelta(hours=1), ("h", "hr", "hour", "hours")),
    "min": (timedelta(minutes=1), ("min", "mins", "minute", "minutes")),
    "s": (timedelta(seconds=1), ("s", "sec", "second", "seconds")),
}
_LONGEST = timedelta(days=36_500)


class CalendarDays(timedelta):
    """A duration written in whole days or weeks. It follows the wall clock across a clock change."""


def parse_duration(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    match = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*([a-z]+)\s*", str(text).lower())
    for length, spellings in _UNITS.values():
        if match and match[2] in spellings and float(match[1]) <= _LONGEST / length:
            duration = float(match[1]) * length
            return CalendarDays(days=duration.days) if length.days and not duration.seconds else duration
    raise ValueError(f'{text!r} is not a duration; write it as "30s", "15min", "6h", "28d" or "4w"')


def format_duration(duration: timedelta) -> str:
    """The shortest spelling that `parse_duration` reads back as the same length."""
    for unit in ("d", "h", "min"):
        count, rest = divmod(duration, _UNITS[unit][0])
        if count and not rest:
            return f"{count}{unit}"
    return f"{duration.total_seconds():.10g}s"


def _parse_positive(text: object) -> timedelta:
    duration = parse_duration(text)
    if duration <= timedelta(0):
        raise ValueError("must be longer than zero")
    return duration


Duration = Annotated[timedelta, PlainValidator(parse_duration), PlainSerializer(format_duration)]
PositiveDuration = Annotated[timedelta, PlainValidator(_parse_positive), PlainSerializer(format_duration)]
