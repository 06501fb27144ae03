"""One KPI's share of a run: pull its samples, choose its windows, judge and store them.

Each window is judged from the memory of the one before it. So once a window is added or judged again,
every later one is judged again too, and the store reads as if they had all been run in order.
"""

import json
import logging
import time
import traceback
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256

from plantrank.analysis.measurement import VERSION
from plantrank.config.clock import utc_now
from plantrank.config.cron import first_due
from plantrank.config.delivery import KpiDelivery
from plantrank.config.plant import Config
from plantrank.errors import DataError, PlantrankError, UsageError
from plantrank.ingest.freshness import Freshness
from plantrank.ingest.plant_data import PlantData
from plantrank.publish.audience import audience_of
from plantrank.publish.report_files import rewrite_withdrawn_reports, withdraw_report, write_report
from plantrank.runs.executor import Executor
from plantrank.runs.measuring import Measuring
from plantrank.runs.requests import Backfill, Finished, Progress, Request, Run, Scheduled
from plantrank.runs.windows import WindowSeries, history_start
from plantrank.store.database import StoreError
from plantrank.store.health import Attempt
from plantrank.store.outbox import NOBODY, Audience
from plantrank.store.store import Store
from plantrank_connectors.secrets import scrub
from plantrank_reports.formats import moment, period
from plantrank_reports.result import Result

log = logging.getLogger(__name__)

MAX_MISSED_WINDOWS = 400  # a longer gap is for `backfill`
_SECONDS_BETWEEN_LOOKS = 60

Work = Generator[Progress, None, Attempt]


@dataclass
class KpiRun:
    config: Config
    kpi: str
    request: Request
    data: PlantData
    store: Store
    executor: Executor

    def events(self) -> Iterator[Progress | Finished]:
        """Does the work and records how it went. No error escapes to stop the other KPIs."""
        yield Progress(self.kpi)
        started = time.monotonic()
        try:
            match self.request:
                case Run():
                    attempt = yield from self._run(self.request)
                case Backfill():
                    attempt = yield from self._backfill(self.request)
                case Scheduled():
                    attempt = yield from self._catch_up(self.request.fired)
        except Exception as error:
            wrong_config = isinstance(error, UsageError)
            attempt = Attempt(explain(error, self.config), failed=True, wrong_config=wrong_config)
        # Neither a backfill nor a wait counts as a run.
        if (attempt.ends or attempt.trouble) and not isinstance(self.request, Backfill):
            try:
                self.store.health.record(self.kpi, attempt, time.monotonic() - started, self._audience)
            except StoreError as error:
                attempt = attempt if attempt.failed else Attempt(str(error), failed=True)
        yield Finished(self.kpi, attempt)

    @property
    def _audience(self) -> Audience:
        return NOBODY if isinstance(self.request, Backfill) else audience_of(self.config, self.kpi)

    def _run(self, request: Run) -> Work:
        end = request.end
        freshness = self._pull([end], refresh=request.refresh)
        while freshness.lags(end) and (left := request.give_up - time.monotonic()) > 0:
            time.sleep(min(left, _SECONDS_BETWEEN_LOOKS))
            freshness = self._pull([end])
        yield from self._judge(self._ended([end], freshness))
        stale = freshness.is_stale(end)
        trouble = freshness.describe() if stale else None
        return Attempt(trouble, [end], stale=stale, last_sample=freshness.last_sample)

    def _backfill(self, request: Backfill) -> Work:
        ends = self._ended(request.ends, self._pull(request.ends, refresh=request.refresh))
        extent = self.data.extent(self.kpi)
        start = self.config.clock.shift(ends[0], self.config.kpis[self.kpi].window, -1)
        if extent is None or extent[0] >= ends[-1] or extent[1] < start:
            raise DataError(f"none of these windows has any data{self._when_there_are_samples()}")
        yield from self._judge(ends)
        return Attempt(ends=ends)

    def _catch_up(self, fired: datetime) -> Work:
        clock, settings = self.config.clock, self.config.kpis[self.kpi]
        due = self._with_missed(clock.floor(fired, settings.step))
        freshness = self._pull(due)
        stored = self.store.entries(self.kpi)
        if due[-1] in [one.window_end for one in stored[:-1]] and not any(one.outdated for one in stored):
            # The clock was set back, and this window's digest would pass for news.
            return Attempt(ends=due, last_sample=freshness.last_sample)
        # The wait counts from when a window first fell due, so neither a restart nor a firing moves it.
        ready = [
            end
            for end in due
            if not freshness.lags(end)
            or utc_now() >= first_due(settings.schedule, clock.zone, end) + settings.wait_for_data
        ]
        stale = bool(ready) and freshness.is_stale(ready[-1])
        trouble = freshness.describe() if stale else None
        # After a source has gone stale there is nothing new to judge. Those windows wait for their data,
        # which also keeps a clock that jumped ahead from filling the store with empty ones.
        fed = [end for end in ready if not freshness.is_stale(clock.shift(end, settings.step, -1))]
        if fed:
            result = yield from self._judge(fed)
            trouble = trouble or self._why_empty(result)
            facts = moment(fed[-1], self.config.timezone), result.ranking_status, len(result.active_findings)
            log.info("judged up to %s: %s, %d open", *facts, extra={"kpi": self.kpi})
        return Attempt(trouble, fed, stale=stale, waiting=ready != due, last_sample=freshness.last_sample)

    def _with_missed(self, due: datetime) -> list[datetime]:
        """`due`, after every step between it and the window that was stored last before it."""
        stored = [entry.window_end for entry in self.store.entries(self.kpi) if entry.window_end <= due]
        ends = [due]
        while stored and len(ends) < MAX_MISSED_WINDOWS:
            end = self.config.clock.step_before(ends[-1], self.config.kpis[self.kpi].step)
            if end <= stored[-1]:
                break
            ends.append(end)
        return ends[::-1]

    def _ended(self, ends: Sequence[datetime], freshness: Freshness) -> list[datetime]:
        """Leaves out future windows: one stored before its time would take the place of that day's run."""
        ended = [
            end for end in ends if end <= utc_now() or not (freshness.lags(end) or freshness.is_stale(end))
        ]
        if not ended:
            raise DataError(
                f"the window that ends at {moment(ends[0], self.config.timezone)} is in the future "
                f"and has no data yet{self._when_there_are_samples()}"
            )
        return ended

    def _pull(self, ends: Sequence[datetime], *, refresh: bool = False) -> Freshness:
        """Fetch what these windows need, and what any stored window needs that has to be judged again."""
        last = max([ends[-1], *(entry.window_end for entry in self.store.entries(self.kpi, newest=1))])
        synced_from = None
        while True:
            outdated = [entry.window_end for entry in self.store.entries(self.kpi) if entry.outdated]
            start = history_start(self.config, self.kpi, min([ends[0], *outdated]), self.store)
            if synced_from and synced_from <= start:
                return self.data.freshness(self.kpi)
            self.data.sync(self.kpi, start, last, refresh=refresh and not synced_from)
            synced_from = start
            checked, revision = self.store.revision(self.kpi), self.data.revision()
            if checked != revision:
                changed = None if checked is None else self.data.changed_since(self.kpi, checked)
                self.store.advance_revision(self.kpi, revision, changed, fingerprint(self.config, self.kpi))

    def _judge(self, ends: Sequence[datetime]) -> Generator[Progress, None, Result]:
        """Stores these windows, and returns the last with its report written."""
        settings = fingerprint(self.config, self.kpi)
        to_judge = self._to_judge(ends, settings)
        yield Progress(self.kpi, 0, len(to_judge))
        measuring = Measuring(self.executor, self.store)
        outcomes = WindowSeries(self.config, self.kpi, self.data, self.store, measuring).outcomes(to_judge)
        for done, (end, outcome) in enumerate(zip(to_judge, outcomes, strict=False), 1):
            if end == ends[-1]:
                self._refuse_if_empty(outcome.result)
            withdraw_report(self.config, self.kpi, end)
            self.store.save(outcome.result, outcome.memory, settings, self._audience)
            yield Progress(self.kpi, done, len(to_judge))
        result = self.store.result(self.kpi, ends[-1])
        self._refuse_if_empty(result)
        self.store.announce(result, self._audience)
        write_report(self.config, self.store, self.kpi, ends[-1])
        rewrite_withdrawn_reports(self.config, self.store, self.kpi)
        return result

    def _to_judge(self, ends: Sequence[datetime], settings: str) -> list[datetime]:
        """From the first window that is missing or out of date, to the last."""
        stored = self.store.entries(self.kpi)
        # The latest is cheap to judge again, and so takes up a `rebaseline` at once.
        current = {entry.window_end for entry in stored[:-1] if entry.fingerprint == settings}
        needed = {entry.window_end for entry in stored if entry.outdated} | (set(ends) - current)
        first = min(needed, default=None)
        return sorted(end for end in {*ends, *(one.window_end for one in stored)} if first and end >= first)

    def _refuse_if_empty(self, result: Result) -> None:
        """`run` stores no empty window. The others do, so that a gap blocks no later one."""
        if isinstance(self.request, Run) and (message := self._why_empty(result)):
            raise DataError(message)

    def _why_empty(self, result: Result) -> str | None:
        """For an empty window or a constant target. A stop or a few lab values are no such fault."""
        if result.no_data_cause not in ("empty", "constant") or not (result.start and result.end):
            return None
        stopped = sum((stop.end - stop.start).total_seconds() for stop in result.stops)
        if stopped > (result.end - result.start).total_seconds() / 2:
            return None
        window = period(result.start, result.end, result.timezone)
        return f"{result.reason} The window is {window}{self._when_there_are_samples()}."

    def _when_there_are_samples(self) -> str:
        extent = self.data.extent(self.kpi)
        return f"; the source has samples for {period(*extent, self.config.timezone)}" if extent else ""


def explain(error: Exception, config: Config) -> str:
    """A message for the user. An unexpected error's traceback goes to a file."""
    if isinstance(error, PlantrankError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "the machine ran out of memory; use a longer interval, a shorter window or fewer tags"
    details = config.state_path / "last-error.txt"
    with suppress(OSError):
        details.write_text(scrub("".join(traceback.format_exception(error))), encoding="utf-8")
    return scrub(f"unexpected {type(error).__name__}: {error} (details are in {details})")


def fingerprint(config: Config, kpi: str) -> str:
    """Of all that a result depends on, apart from the samples and the windows before it."""
    settings = [
        VERSION,
        config.timezone,
        config.kpis[kpi].model_dump(exclude=set(KpiDelivery.model_fields)),
        {name: tag.model_dump() for name, tag in config.tags.items()},
        {name: source.stamp for name, source in config.sources.items()},
        # "1d" and "24h" are written out alike, yet differ on the days when the clocks change.
        [type(getattr(config.kpis[kpi], key)).__name__ for key in ("interval", "window", "step")],
    ]
    return sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:16]
