"""Times as microseconds since 1970, and sets of half-open spans of them, kept sorted and apart."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

Span: TypeAlias = tuple[int, int]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)

HOUR = 3_600_000_000
DAY = 24 * HOUR
WEEK = 7 * DAY
FOREVER = 2**61  # can be added to any time without overflow
ALWAYS: Span = (-(2**62), 2**62)
_A_WEDNESDAY = 6 * DAY


def micros(time: datetime | timedelta) -> int:
    return (time - _EPOCH if isinstance(time, datetime) else time) // MICROSECOND


def as_time(microseconds: int) -> datetime:
    return _EPOCH + int(microseconds) * MICROSECOND


def week_of(time: int) -> int:
    """Weeks start on Wednesday, UTC: soon after the last sample that a week's table needs, in any zone."""
    return (time - _A_WEDNESDAY) // WEEK


def week_start(week: int) -> int:
    return week * WEEK + _A_WEDNESDAY


def union(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def without(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    left = union(spans)
    for hole_start, hole_end in union(holes):
        left = union(
            part
            for start, end in left
            for part in ((start, min(end, hole_start)), (max(start, hole_end), end))
        )
    return left


def within(spans: Iterable[Span], bounds: Span) -> list[Span]:
    return union((max(start, bounds[0]), min(end, bounds[1])) for start, end in spans)
