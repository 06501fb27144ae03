"""When a schedule fires, as Debian's cron has it: a daily job runs once on both clock-change days."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from plantrank.config.clock import AN_INSTANT


def next_fire(schedule: str, zone: ZoneInfo, after: datetime) -> datetime:
    # In the repeated hour cronsim reads the wall clock, and may name a time that has passed.
    fires = (fire.astimezone(UTC) for fire in CronSim(schedule, after.astimezone(zone)))
    return next(fire for fire in fires if fire > after)


def first_due(schedule: str, zone: ZoneInfo, end: datetime) -> datetime:
    """When the window that ends at `end` is first run."""
    return next_fire(schedule, zone, end - AN_INSTANT)


def latest_fire(schedule: str, zone: ZoneInfo, now: datetime) -> datetime:
    """At or before `now`. It is found going forward, so that it always agrees with `next_fire`."""
    earlier = (fire.astimezone(UTC) for fire in CronSim(schedule, now.astimezone(zone), reverse=True))
    latest = next(fire for fire in earlier if fire <= now) - timedelta(seconds=1)
    while (following := next_fire(schedule, zone, latest)) <= now:
        latest = following
    return latest
