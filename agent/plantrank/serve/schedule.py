"""What is due, and when to try again. The store says what was missed, so a restart loses nothing."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from plantrank.config.cron import latest_fire
from plantrank.config.plant import Config
from plantrank.errors import PlantrankError
from plantrank.publish.audience import all_recipients, audience_of
from plantrank.publish.last_resort import LastResort
from plantrank.runs.child import run_in_child
from plantrank.serve.rounds import Event, Round
from plantrank.store.database import BusyError, StoreError
from plantrank.store.health import Attempt
from plantrank.store.store import Store

log = logging.getLogger(__name__)

FIRST_RETRY = timedelta(minutes=1)
LONGEST_RETRY = timedelta(hours=1)
LOOK_AGAIN = timedelta(minutes=5)  # at a source that lags
_SECONDS_TO_FINISH_SENDING = 20

Worker = Callable[[Round, Callable[[Event], None]], None]


@dataclass
class _Pause:
    """Between tries. A clock that is set back ends it, so that it cannot last for hours."""

    since: datetime | None = None
    length: timedelta = timedelta(0)
    next_retry: timedelta = FIRST_RETRY

    def is_over(self, now: datetime) -> bool:
        return self.since is None or not self.since <= now < self.since + self.length

    def wait(self, now: datetime, length: timedelta) -> None:
        self.since, self.length = now, length

    def back_off(self, now: datetime) -> None:
        self.wait(now, self.next_retry)
        self.next_retry = min(2 * self.next_retry, LONGEST_RETRY)


@dataclass
class _Turn:
    """One KPI's latest firing."""

    fired: datetime
    pause: _Pause
    done: bool = False


class Schedule:
    """Call `tick` often. It reads the time from the store's clock, which a test may simulate.

    A round runs in a child process, unless `worker` is given: `Round.run` runs it in this one.
    """

    def __init__(self, config: Config, store: Store, worker: Worker | None = None) -> None:
        self._config = config
        self._store = store
        self._worker = worker or self._in_child
        self._turns: dict[str, _Turn] = {}
        self._mail = _Pause()
        self._last_resort = LastResort(config, store)
        self._failed_again: dict[str, str] = {}  # why, for each KPI whose retry failed in this tick
        self._stopped = threading.Event()
        self._event: Event | None = None  # the last of the round that is under way
        self._event_time = 0.0

    def stop(self) -> None:
        """Ends the round that is under way. A mail that is being sent gets a little time."""
        self._stopped.set()

    def tick(self) -> None:
        due = self._due()
        if not due and not (self._mail.is_over(self._store.now()) and self._mail_waits()):
            return
        self._failed_again = {}
        while not self._stopped.is_set() and self._round_was_cut_short(due):
            pass
        if not self._stopped.is_set():
            self._last_resort.tell(self._failed_again)
        if self._mail_waits():
            self._mail.back_off(self._store.now())
        else:
            self._mail = _Pause()

    def _due(self) -> dict[str, datetime]:
        """KPIs that are being retried come last, so that they hold up no other."""
        now, zone = self._store.now(), self._config.clock.zone
        schedules = {settings.schedule for settings in self._config.kpis.values()}
        fires = {schedule: latest_fire(schedule, zone, now) for schedule in schedules}
        for kpi, settings in self._config.kpis.items():
            turn, fired = self._turns.get(kpi), fires[settings.schedule]
            if turn is None or turn.fired != fired:
                self._turns[kpi] = _Turn(
                    fired, _Pause(next_retry=turn.pause.next_retry if turn else FIRST_RETRY)
                )
        turns = sorted(self._turns.items(), key=lambda item: item[1].pause.next_retry)
        return {kpi: turn.fired for kpi, turn in turns if not turn.done and turn.pause.is_over(now)}

    def _mail_waits(self) -> bool:
        try:
            return bool(self._store.outbox.waiting_since(all_recipients(self._config)))
        except StoreError:
            return True  # a round will say what is wrong, and be retried like any mail

    def _round_was_cut_short(self, due: dict[str, datetime]) -> bool:
        """Takes each KPI out of `due` as it is settled. True: one KPI ended the round, so start another."""

        def hear(event: Event) -> None:
            self._event, self._event_time = event, time.monotonic()
            if event.kind in ("done", "waiting", "failed"):
                del due[event.kpi]
                self._settle(event)

        self._event, started = None, time.monotonic()
        try:
            self._worker(Round(self._config, dict(due), self._store.now), hear)
        except BusyError as error:
            log.info("%s", error)
            for kpi in due:
                self._turns[kpi].pause.wait(self._store.now(), FIRST_RETRY)
        except PlantrankError as error:
            culprit = self._kpi_at_work()
            if not due:
                log.error("the round failed: %s", error)
            for kpi in [culprit] if culprit else list(due):
                self._record_failure(kpi, str(error), time.monotonic() - started)
                hear(Event("failed", kpi, str(error)))
            return bool(culprit)
        return False

    def _kpi_at_work(self) -> str | None:
        return self._event.kpi if self._event and self._event.kind == "working" else None

    def _settle(self, event: Event) -> None:
        turn, now = self._turns[event.kpi], self._store.now()
        if event.kind == "failed":
            if turn.pause.next_retry > FIRST_RETRY:
                self._failed_again[event.kpi] = str(event.trouble)
            turn.pause.back_off(now)
            return
        self._last_resort.forget(event.kpi)
        turn.done, turn.pause = event.kind == "done", _Pause(now, LOOK_AGAIN)

    def _record_failure(self, kpi: str, message: str, seconds: float) -> None:
        log.error("%s", message, extra={"kpi": kpi})
        try:
            self._store.health.record(
                kpi, Attempt(message, failed=True), seconds, audience_of(self._config, kpi)
            )
        except StoreError as error:
            log.error("the failure could not be recorded: %s", error, extra={"kpi": kpi})

    def _in_child(self, work: Round, tell: Callable[[Event], None]) -> None:
        def should_stop() -> bool:
            sending = self._event is not None and self._event.kind == "sending"
            in_grace = sending and time.monotonic() - self._event_time < _SECONDS_TO_FINISH_SENDING
            return self._stopped.is_set() and not in_grace

        silence = self._config.server.timeout.total_seconds()
        try:
            run_in_child(work.run_as_child, tell, silence=silence, stop=should_stop)
        except OSError as error:
            raise PlantrankError(f"no process could be started for it: {error}") from None
