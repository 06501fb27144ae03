"""Follows one KPI from window to window. All that it carries over is a small `Memory`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache

from pydantic import BaseModel

from plantrank.analysis.describe import with_trace
from plantrank.analysis.measurement import Job, Measurement
from plantrank.analysis.players import Response, check_groups
from plantrank.config.clock import Clock
from plantrank.config.kpi import KpiSettings
from plantrank.findings.baseline import BaselineCalendar, BaselineMemory
from plantrank.findings.departure import MIN_HISTORY
from plantrank.findings.instrument import follow_instruments
from plantrank.findings.judge import Judge, masked_shares
from plantrank.findings.life import Moment, Tracked, resolved
from plantrank.findings.normal import MeasureAll, Normal
from plantrank.findings.wording import Wording
from plantrank.table.prepare import Prepared, prepare
from plantrank.table.table import Table
from plantrank_reports.result import Result, Span

_HABIT_WINDOWS = 3  # instrument checks and stops learn from this many windows before the one judged
_LEAST_HABIT = timedelta(days=28)
_HABIT_ROWS = 50_000


class Memory(BaseModel):
    """Stored with each result, so it must open in every later release."""

    baseline: BaselineMemory
    response: Response = "plain"
    findings: list[Tracked] = []
    end: datetime | None = None  # of the window that left this memory


@dataclass(frozen=True)
class Window:
    span: Span
    raw: Table  # the window and the time before it, before instrument checks
    prepared: Prepared
    job: Job


def window_ending(end: datetime, settings: KpiSettings, clock: Clock) -> Span:
    return Span(start=clock.shift(end, settings.window, -1), end=end)


def habits_start(start: datetime, settings: KpiSettings, clock: Clock) -> datetime:
    least = min(_LEAST_HABIT, _HABIT_ROWS * settings.interval)
    return clock.shift(start, settings.window, -max(_HABIT_WINDOWS, -(-least // settings.window)))


def remembered(
    memory: Memory | None, span: Span, accepted: datetime | None, calendar: BaselineCalendar
) -> Memory:
    """The memory to judge `span` with. After `rebaseline`, normal begins when the last change was raised."""
    memory = memory or Memory(baseline=BaselineMemory(anchor=span.start))
    if accepted is None or accepted == memory.baseline.rebaselined:
        return memory
    changes = [tracked for tracked in memory.findings if tracked.finding.kind != "instrument"]
    anchor = max((tracked.finding.raised or accepted for tracked in changes), default=accepted)
    return Memory(
        baseline=BaselineMemory(anchor=anchor, rebaselined=accepted, overrides=calendar.configured_key),
        findings=[
            resolved(one, "It was accepted as normal.") if one in changes else one for one in memory.findings
        ],
        end=memory.end,
    )


class Watch:
    """`table_of(start, end)` gives the KPI's table. Its samples must not change while the watch lasts."""

    def __init__(
        self,
        kpi: str,
        settings: KpiSettings,
        clock: Clock,
        first_sample: datetime,
        table_of: Callable[[datetime, datetime], Table],
        measure_all: MeasureAll,
    ) -> None:
        self._kpi, self._settings, self._clock = kpi, settings, clock
        self._first_sample = clock.floor(first_sample, settings.interval)
        self._table_of, self._measure_all = table_of, measure_all
        self._calendar = BaselineCalendar(settings, clock)
        self._normal = lru_cache(maxsize=1)(self._load_normal)

    def window(self, end: datetime, response: Response) -> Window:
        span = window_ending(end, self._settings, self._clock)
        raw = self._table_of(habits_start(span.start, self._settings, self._clock), end)
        check_groups(raw, self._settings.groups)
        prepared = prepare(raw)
        return Window(
            span, raw, prepared, Job(prepared.table.between(span.start, end), self._settings, response)
        )

    def judge(
        self, window: Window, measurement: Measurement, memory: Memory, acknowledged: Collection[str]
    ) -> tuple[Result, Memory]:
        """`measurement` is of `window.job`, which may have been made before `memory` was known."""
        spans = self._calendar.windows(memory.baseline, self._first_sample, window.span.start)
        normal = self._normal(spans) if spans else None
        job, measurement = self._settle_response(window.job, measurement, memory.response, normal)
        table, since = window.prepared.table, min(memory.end or window.span.start, window.span.end)
        ran_for = int(table.between(since, window.span.end).running.sum()) * self._settings.interval
        moment = Moment(
            self._kpi, window.span, ran_for, Wording(table.target, table.tags, self._clock.zone.key)
        )

        closed = [tracked for tracked in memory.findings if tracked.finding.state == "resolved"]
        known = [tracked for tracked in memory.findings if tracked not in closed]
        faults = [tracked for tracked in known if tracked.finding.kind == "instrument"]
        faults = follow_instruments(faults, window.prepared, max(since, window.span.start), moment)
        settings, masked = self._settings, masked_shares(window.prepared, job.table)
        judge = Judge(
            job,
            measurement,
            normal,
            settings,
            moment,
            masked,
            settings.window,
            settings.false_alerts_per_year,
        )
        result, changes = judge.verdict(known, self._clock)

        lasting = [tracked for tracked in faults + changes if tracked.finding.state != "resolved"]
        troubled = any(tracked.finding.kind != "instrument" for tracked in lasting)
        baseline = memory.baseline.with_trouble(window.span) if troubled else memory.baseline
        raw = window.raw.between(window.span.start, window.span.end)
        findings = [
            with_trace(tracked.finding, raw).model_copy(
                update={"acknowledged": tracked.finding.id in acknowledged}
            )
            for tracked in faults + changes + closed
        ]
        return (
            result.model_copy(update={"findings": findings}),
            Memory(baseline=baseline, response=job.response, findings=lasting, end=window.span.end),
        )

    def _load_normal(self, spans: tuple[Span, ...]) -> Normal:
        table = prepare(self._table_of(spans[0].start, spans[-1].end)).table
        return Normal(table, spans, self._settings, self._measure_all)

    def _settle_response(
        self, job: Job, measurement: Measurement, kept: Response, normal: Normal | None
    ) -> tuple[Job, Measurement]:
        """Keep the response in use, unless it is weak today and the baseline does not vouch for it."""
        if job.response != kept:
            job = replace(job, response=kept)
            measurement = self._measure_all([job])[0]
        better = measurement.better_response
        if better is None or (normal and len(normal.spans) >= MIN_HISTORY and normal.works(kept)):
            return job, measurement
        job = replace(job, response=better)
        return job, self._measure_all([job])[0]
