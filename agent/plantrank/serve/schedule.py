"""When each KPI runs, and when it is tried again. What was missed is known from the store."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.base import BaseScheduler
from apscheduler.triggers.base import BaseTrigger

from plantrank.config.clock import utc_now
from plantrank.config.cron import next_fire
from plantrank.config.plant import Config
from plantrank.errors import PlantrankError
from plantrank.publish.audience import all_recipients, audience_of
from plantrank.publish.last_resort import LastResort
from plantrank.runs.child import run_in_child
from plantrank.runs.requests import Event, Finished, Problem, Progress, Scheduled
from plantrank.runs.runner import work_through
from plantrank.serve.logs import start_logging
from plantrank.store.database import BusyError, StoreError
from plantrank.store.health import Attempt
from plantrank.store.state import place_compile_cache
from plantrank.store.store import Store

log = logging.getLogger(__name__)

FIRST_RETRY = timedelta(minutes=1)
LONGEST_RETRY = timedelta(hours=1)
LOOK_AGAIN = timedelta(minutes=5)  # at a source that lags
_SECONDS_TO_FINISH_SENDING = 20
_OUTBOX = " "  # the id of its job, which no KPI can be named


@dataclass
class UnixCron(BaseTrigger):
    """APScheduler's own cron trigger counts weekdays from Monday and fires twice when the clocks go back."""

    schedule: str
    zone: ZoneInfo

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return next_fire(self.schedule, self.zone, now)


class Schedule(BaseScheduler):
    """A job for each KPI and one for the outbox. Those that fire in one `tick` share a round and a digest."""

    def __init__(self, config: Config, store: Store, stopping: Callable[[], bool] = lambda: False) -> None:
        inline = {"default": DebugExecutor()}  # a job only puts its name in `_due`
        super().__init__(timezone=UTC, executors=inline, job_defaults={"misfire_grace_time": None})
        self._config, self._store, self._stopping = config, store, stopping
        self._due: set[str] = set()
        self._failures: Counter[str] = Counter()  # in a row, by job
        self._last_resort = LastResort(config, store)
        self._last_tick = utc_now()
        schedules = {kpi: settings.schedule for kpi, settings in config.kpis.items()} | {_OUTBOX: "* * * * *"}
        for name, schedule in schedules.items():
            trigger = UnixCron(schedule, config.clock.zone)
            self.add_job(self._due.add, trigger, [name], id=name, next_run_time=utc_now())
        self.start()

    def wakeup(self) -> None:
        """There is no thread to wake: the service calls `tick`."""

    def shutdown(self, wait: bool = True) -> None:
        super().shutdown(wait)  # the base has a body, but declares it abstract

    def tick(self) -> None:
        if utc_now() < self._last_tick - FIRST_RETRY:  # the clock was set back
            for job in self.get_jobs():
                job.modify(next_run_time=utc_now())
        self._last_tick = utc_now()
        self._due.clear()
        self._process_jobs()
        # KPIs that are being retried come last, so that they hold up no other.
        kpis = sorted((kpi for kpi in self._config.kpis if kpi in self._due), key=self._failures.__getitem__)
        if not (kpis or (_OUTBOX in self._due and self._mail_waits())):
            return
        requests = {kpi: Scheduled(self._config.due_end(kpi)) for kpi in kpis}
        failed_again = {}
        for event in self._round(requests):
            self._settle(event.kpi, event.attempt)
            if self._failures[event.kpi] > 1:
                failed_again[event.kpi] = str(event.attempt.trouble)
        if not self._stopping():
            self._last_resort.tell(failed_again)
        if self._mail_waits():
            self.modify_job(_OUTBOX, next_run_time=utc_now() + self._back_off(_OUTBOX))
        else:
            del self._failures[_OUTBOX]

    def _round(self, requests: dict[str, Scheduled]) -> Iterator[Finished]:
        """How each KPI ended. When one takes the child process down, a new one does the rest."""
        at_work = None
        started = heard = time.monotonic()

        def should_stop() -> bool:
            sending = not requests and time.monotonic() - heard < _SECONDS_TO_FINISH_SENDING
            return self._stopping() and not sending

        work = partial(_work_as_child, self._config, dict(requests))
        try:
            for event in run_in_child(work, self._config.server.timeout.total_seconds(), should_stop):
                if isinstance(event, Progress):
                    at_work = event.kpi
                elif isinstance(event, Finished):
                    at_work, heard = None, time.monotonic()
                    del requests[event.kpi]
                    yield event
                elif isinstance(event, Problem):
                    log.error("%s", event.message)
        except BusyError as error:
            log.info("%s", error)
            for kpi in requests:
                self._try_again(kpi, FIRST_RETRY)
        except (PlantrankError, OSError) as error:
            if not requests:
                log.error("the round failed: %s", error)
            attempt, seconds = Attempt(str(error), failed=True), time.monotonic() - started
            for kpi in [at_work] if at_work else list(requests):
                del requests[kpi]
                self._record(kpi, attempt, seconds)
                yield Finished(kpi, attempt)
            if at_work and not self._stopping():
                yield from self._round(requests)

    def _record(self, kpi: str, attempt: Attempt, seconds: float) -> None:
        audience, due = audience_of(self._config, kpi), self._config.due_end(kpi)
        try:
            self._store.health.record(kpi, attempt, seconds, audience, due)
        except StoreError as error:
            log.error("the failure could not be recorded: %s", error, extra={"kpi": kpi})

    def _settle(self, kpi: str, attempt: Attempt) -> None:
        if attempt.trouble:
            (log.error if attempt.failed else log.warning)("%s", attempt.trouble, extra={"kpi": kpi})
        if attempt.remark:
            log.warning("%s", attempt.remark, extra={"kpi": kpi})
        if attempt.failed:
            self._try_again(kpi, self._back_off(kpi))
            return
        del self._failures[kpi]
        self._last_resort.forget(kpi)
        if attempt.waiting:
            log.info("waiting for its source to deliver the window", extra={"kpi": kpi})
            self._try_again(kpi, LOOK_AGAIN)

    def _try_again(self, kpi: str, wait: timedelta) -> None:
        self.modify_job(kpi, next_run_time=min(self.get_job(kpi).next_run_time, utc_now() + wait))

    def _back_off(self, name: str) -> timedelta:
        self._failures[name] += 1
        return FIRST_RETRY * min(2 ** (self._failures[name] - 1), LONGEST_RETRY // FIRST_RETRY)

    def _mail_waits(self) -> bool:
        try:
            return bool(self._store.outbox.waiting_since(all_recipients(self._config)))
        except StoreError:
            return True  # a round will say what is wrong, and be retried like any mail


def _work_as_child(config: Config, requests: Mapping[str, Scheduled]) -> Iterator[Event]:
    start_logging(config.server.log_format)
    place_compile_cache(config)
    yield from work_through(config, requests)
