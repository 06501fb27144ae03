"""`serve`: the scheduler and the HTTP server, until a signal says to stop."""

import logging
import signal
import time
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from plantrank.config.cron import next_fire
from plantrank.config.plant import Config
from plantrank.serve.logs import start_logging
from plantrank.serve.schedule import Schedule
from plantrank.serve.web import serving_http
from plantrank.store.state import holding_lock
from plantrank.store.store import Now, open_store, utc_now

log = logging.getLogger(__name__)

TICK = timedelta(seconds=15)


class PlantTrigger(BaseTrigger):
    """Fires on each KPI's schedule, and every few seconds in between, for retries.

    APScheduler's own cron trigger counts weekdays from Monday and fires twice when the clocks go back.
    """

    def __init__(self, config: Config) -> None:
        self._schedules = {settings.schedule for settings in config.kpis.values()}
        self._zone = config.clock.zone

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return min(now + TICK, *(next_fire(schedule, self._zone, now) for schedule in self._schedules))


def serve(config: Config, now: Now = utc_now) -> None:
    """`now` decides what is due. It is sent to each round's process, so it must pickle."""
    start_logging(config.server.log_format)
    signals = _catch_signals()
    scheduler = BackgroundScheduler(timezone=UTC)
    with holding_lock(config, "serve", "another `plantrank serve`"), open_store(config, now) as store:
        schedule = Schedule(config, store)
        job = scheduler.add_job(
            schedule.tick, PlantTrigger(config), next_run_time=utc_now(), misfire_grace_time=None
        )
        scheduler.start(paused=True)
        try:
            with serving_http(config, store) as server:
                host, port = server.server_address[:2]
                log.info("listening on %s port %d", host, port)
                scheduler.resume()
                while not signals:
                    time.sleep(0.2)
                    if scheduler.get_job(job.id).next_run_time > utc_now() + 2 * TICK:
                        job.modify(next_run_time=utc_now())  # the clock was set back
        finally:
            schedule.stop()
            scheduler.shutdown()
    log.info("stopped")


def _catch_signals() -> list[int]:
    """A list, since a handler that took a lock could wait on the very thread that it interrupted."""
    caught: list[int] = []
    for name in ("SIGTERM", "SIGINT", "SIGBREAK"):  # the last is how Windows stops a console service
        if number := getattr(signal, name, None):
            signal.signal(number, lambda number, _: caught.append(number))
    return caught
