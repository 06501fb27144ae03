"""One KPI's share of a run: pull its samples, choose its windows, judge and store them."""

import logging
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from plantrank.config.clock import utc_now
from plantrank.config.cron import first_due
from plantrank.config.plant import Config
from plantrank.errors import DataError, UsageError
from plantrank.ingest.freshness import Freshness
from plantrank.ingest.plant_data import PlantData
from plantrank.publish.audience import audience_of
from plantrank.publish.report_files import KpiReports
from plantrank.runs.executor import Executor
from plantrank.runs.explaining import explain
from plantrank.runs.measuring import Measuring
from plantrank.runs.rejudging import fingerprint, has_lost_samples, in_chains, windows_to_judge
from plantrank.runs.requests import Backfill, Finished, Problem, Progress, Request, Run, Scheduled
from plantrank.runs.windows import WindowSeries, history_start
from plantrank.store.database import StoreError
from plantrank.store.health import Attempt
from plantrank.store.outbox import NOBODY, Audience
from plantrank.store.renames import refuse_unclear_name
from plantrank.store.store import Store, WindowEntry
from plantrank_reports.formats import count, moment, period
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
    _kept: list[datetime] = field(default_factory=list)  # windows whose samples are partly lost

    def events(self) -> Iterator[Progress | Problem | Finished]:
        """Does the work, records how it went and writes the reports. No error escapes to stop other KPIs."""
        yield Progress(self.kpi)
        started = time.monotonic()
        try:
            refuse_unclear_name(self.config, self.store.database, self.kpi)
            match self.request:
                case Run():
                    attempt = yield from self._run(self.request)
                case Backfill():
                    attempt = yield from self._backfill(self.request)
                case Scheduled():
                    attempt = yield from self._catch_up(self.request.end)
        except Exception as error:
            wrong_config = isinstance(error, UsageError)
            attempt = Attempt(explain(error, self.config), failed=True, wrong_config=wrong_config)
        # Neither a backfill nor a wait counts as a run.
        if (attempt.ends or attempt.trouble) and not isinstance(self.request, Backfill):
            seconds, due = time.monotonic() - started, self.config.due_end(self.kpi)
            try:
                self.store.health.record(self.kpi, attempt, seconds, self._audience, due)
            except StoreError as error:
                attempt = attempt if attempt.failed else Attempt(str(error), failed=True)
        try:
            yield from self._write_reports(attempt.ends[-1:])
        except Exception as error:  # the result is safe, and the next run writes them
            yield Problem(f"a report of {self.kpi} could not be written: {explain(error, self.config)}")
        yield Finished(self.kpi, replace(attempt, remark=self._kept_remark()))

    @property
    def _audience(self) -> Audience:
        return NOBODY if isinstance(self.request, Backfill) else audience_of(self.config, self.kpi)

    def _run(self, request: Run) -> Work:
        end = request.end
        freshness = self._pull([end], refresh=request.refresh)
        while freshness.lags(end) and (left := request.give_up - time.monotonic()) > 0:
            time.sleep(min(left, _SECONDS_BETWEEN_LOOKS))
            freshness = self._pull([end])
        latest = [entry.window_end for entry in self.store.entries(self.kpi, newest=1)]
        yield from self._judge(self._ended([end], freshness), freshness)
        stale = freshness.is_stale(end)
        # Running a window from before a source stopped does not show that it delivers again.
        if (health := self.store.health.by_kpi().get(self.kpi)) and health.stale:
            nothing_new = health.last_sample == freshness.last_sample or any(end <= one for one in latest)
            stale |= nothing_new and freshness.is_stale(self.config.due_end(self.kpi))
        trouble = freshness.describe() if stale else None
        return Attempt(trouble, [end], stale=stale, last_sample=freshness.last_sample)

    def _backfill(self, request: Backfill) -> Work:
        freshness = self._pull(request.ends, refresh=request.refresh)
        ends = self._ended(request.ends, freshness)
        extent = self.data.extent(self.kpi)
        start = self.config.clock.shift(ends[0], self.config.kpis[self.kpi].window, -1)
        if extent is None or extent[0] >= ends[-1] or extent[1] < start:
            raise DataError(f"none of these windows has any data{self._when_there_are_samples()}")
        yield from self._judge(ends, freshness)
        return Attempt(ends=ends)

    def _catch_up(self, due_end: datetime) -> Work:
        clock, settings = self.config.clock, self.config.kpis[self.kpi]
        due = self._with_missed(due_end)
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
        # What a stale source has not delivered waits, so a clock that jumps ahead judges nothing early.
        fed = [end for end in ready if not stale or freshness.has_delivered(end)]
        if fed:
            result = yield from self._judge(fed, freshness)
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

    def _stored(self, ends: Sequence[datetime]) -> list[WindowEntry]:
        """A run or a backfill leaves every window after its last as it is, even one whose samples changed."""
        last = ends[-1] if not isinstance(self.request, Scheduled) else None
        return [
            replace(entry, outdated=False) if last and entry.window_end > last else entry
            for entry in self.store.entries(self.kpi)
        ]

    def _pull(self, ends: Sequence[datetime], *, refresh: bool = False) -> Freshness:
        """Fetch what these windows need, and what any stored window needs that has to be judged again."""
        synced: tuple[datetime, datetime] | None = None
        while True:
            needed = [*ends, *(entry.window_end for entry in self._stored(ends) if entry.outdated)]
            firsts = [chain[0] for chain in in_chains(sorted(set(needed)), self._stored(ends))]
            start = min(history_start(self.config, self.kpi, end, self.store) for end in firsts)
            if synced and synced[0] <= start and synced[1] >= max(needed):
                return self.data.freshness(self.kpi)
            self.data.sync(self.kpi, start, max(needed), refresh=refresh and not synced)
            synced = start, max(needed)
            checked, revision = self.store.revision(self.kpi), self.data.revision()
            if checked != revision:
                changed = None if checked is None else self.data.changed_since(self.kpi, checked)
                self.store.advance_revision(self.kpi, revision, changed, fingerprint(self.config, self.kpi))

    def _judge(self, ends: Sequence[datetime], freshness: Freshness) -> Generator[Progress, None, Result]:
        """Stores these windows, and returns the last."""
        settings, stored = fingerprint(self.config, self.kpi), self._stored(ends)
        to_judge = set(windows_to_judge(stored, ends, settings))
        for entry in (entry for entry in stored if entry.window_end in to_judge):
            earlier = self.store.summary(self.kpi, entry.window_end)
            if has_lost_samples(self.config, self.data, earlier, same_settings=entry.fingerprint == settings):
                self.store.keep(self.kpi, entry.window_end)
                self._kept.append(entry.window_end)
                to_judge.remove(entry.window_end)
            yield Progress(self.kpi)
        # Only the present raises alerts: a window before the latest may show its findings under other ids.
        is_present = isinstance(self.request, Scheduled) or all(one.window_end <= ends[-1] for one in stored)
        audience, done = self._audience if is_present else NOBODY, 0
        yield Progress(self.kpi, done, len(to_judge))
        series = WindowSeries(
            self.config, self.kpi, self.data, self.store, Measuring(self.executor, self.store)
        )
        chains = in_chains(sorted(to_judge), stored)
        for chain in chains:
            for end, outcome in zip(chain, series.outcomes(chain), strict=True):
                if end == ends[-1]:
                    self._refuse_if_empty(outcome.result)
                hears = audience if chain is chains[-1] else NOBODY
                self.store.save(outcome.result, outcome.memory, settings, hears, partial=freshness.lags(end))
                yield Progress(self.kpi, done := done + 1, len(to_judge))
        result = self.store.result(self.kpi, ends[-1])
        self._refuse_if_empty(result)
        self.store.announce(result, self._audience, with_findings=is_present)
        return result

    def _write_reports(self, asked: Sequence[datetime]) -> Iterator[Progress]:
        reports = KpiReports(self.config, self.store, self.kpi)
        reports.remove_expired(but=asked)
        for end in sorted({*reports.changed(), *asked}):
            reports.write(end)
            yield Progress(self.kpi)

    def _kept_remark(self) -> str | None:
        if not self._kept:
            return None
        kept, last = count(len(self._kept), "stored window"), moment(self._kept[-1], self.config.timezone)
        return f"Kept {kept} up to {last} unchanged, since there are now fewer samples to judge by."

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
