"""The plant's calendar: what its times and durations mean in UTC."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from plantrank.errors import UsageError
from plantrank_connectors.durations import CalendarDays

_DAY = timedelta(days=1)
AN_INSTANT = timedelta(microseconds=1)
_A_MONDAY = datetime(2001, 1, 1)


def utc_now() -> datetime:
    return datetime.now(UTC)


def parse_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(f"{text!r} is not a time; write it as 2018-07-01 or 2018-07-01T06:00") from None
    if not 1900 <= time.year < 2200:
        raise UsageError(f"{text!r} is not between the years 1900 and 2200")
    return time


@dataclass(frozen=True)
class Clock:
    """Every time that it returns is in UTC."""

    zone: ZoneInfo

    def utc(self, time: datetime | str) -> datetime:
        """A time without a zone is read in the plant's."""
        given = parse_time(time) if isinstance(time, str) else time
        return (given if given.tzinfo else given.replace(tzinfo=self.zone)).astimezone(UTC)

    def shift(self, time: datetime, duration: timedelta, count: int = 1) -> datetime:
        """`time` plus `count` durations. Calendar days keep the time on the wall clock."""
        zone = self.zone if isinstance(duration, CalendarDays) else UTC
        return (time.astimezone(zone) + count * duration).astimezone(UTC)

    def floor(self, time: datetime, step: timedelta) -> datetime:
        """The latest multiple of `step` from local midnight. Longer steps count from a Monday."""
        wall = time.astimezone(self.zone).replace(tzinfo=None)
        origin = wall.replace(hour=0, minute=0, second=0, microsecond=0) if step <= _DAY else _A_MONDAY
        floored = origin + (wall - origin) // step * step
        # A wall time that the clocks repeat has two instants. One that they skip counts from after the gap.
        first, second = (self.utc(floored.replace(fold=fold)) for fold in (0, 1))
        if first > time:
            return self.floor(second, step)
        return second if first < second <= time else first

    def step_before(self, end: datetime, step: timedelta) -> datetime:
        before = self.floor(end - AN_INSTANT, step)
        # A step in the hour that the clocks skip is moved forward, and may land on `end` again.
        return before if before < end else self.floor(end - max(step, timedelta(hours=1)) - AN_INSTANT, step)

    def steps(self, first: datetime, last: datetime, step: timedelta) -> Iterator[datetime]:
        """`first`, and each step after it up to and including `last`."""
        count = 0
        while (time := self.shift(first, step, count)) <= last:
            yield time
            count += 1
