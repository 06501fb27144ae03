"""Follows one KPI from window to window. All that it carries over is a small `Memory`."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import BaseModel

from plantrank.analysis.describe import with_trace
from plantrank.analysis.measurement import Job
from plantrank.analysis.players import Response, check_groups
from plantrank.config.clock import Clock
from plantrank.config.kpi import KpiSettings
from plantrank.findings.baseline import BaselineCalendar, BaselineMemory
from plantrank.findings.instrument import follow_instruments
from plantrank.findings.judge import Judge
from plantrank.findings.life import Moment, Tracked, resolved
from plantrank.findings.wording import Wording
from plantrank.table.prepare import Prepared, prepare
from plantrank.table.table import Table
from plantrank_reports.result import Period, Result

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
    span: Period
    raw: Table  # the window and the time before it, before instrument checks
    prepared: Prepared
    job: Job


def window_ending(end: datetime, settings: KpiSettings, clock: Clock) -> Period:
    return Period(start=clock.shift(end, settings.window, -1), end=end)


def habits_start(start: datetime, settings: KpiSettings, clock: Clock) -> datetime:
    least = min(_LEAST_HABIT, _HABIT_ROWS * settings.interval)
    return clock.shift(start, settings.window, -max(_HABIT_WINDOWS, -(-least // settings.window)))


def remembered(
    memory: Memory | None, span: Period, accepted: datetime | None, calendar: BaselineCalendar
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


def prepare_window(raw: Table, span: Period, settings: KpiSettings, response: Response) -> Window:
    """`raw` begins at `habits_start`."""
    check_groups(raw, settings.groups)
    prepared = prepare(raw)
    return Window(span, raw, prepared, Job(prepared.table.between(span.start, span.end), settings, response))


def moment_of(kpi: str, window: Window, memory: Memory, clock: Clock) -> Moment:
    table = window.prepared.table
    ran = table.between(_looked_until(window, memory), window.span.end).running.sum()
    ran_for = int(ran) * (table.interval or timedelta(0))
    return Moment(kpi, window.span, ran_for, Wording(table.target, table.tags, clock.zone.key))


def follow(
    window: Window, judge: Judge, memory: Memory, acknowledged: Collection[str], clock: Clock
) -> tuple[Result, Memory]:
    """The window's result, and the memory that the next starts from."""
    closed = [tracked for tracked in memory.findings if tracked.finding.state == "resolved"]
    known = [tracked for tracked in memory.findings if tracked not in closed]
    faults = [tracked for tracked in known if tracked.finding.kind == "instrument"]
    since = max(_looked_until(window, memory), window.span.start)
    faults = follow_instruments(faults, window.prepared, since, judge.moment)
    result, changes = judge.verdict(known, clock)
    lasting = [tracked for tracked in faults + changes if tracked.finding.state != "resolved"]
    troubled = any(tracked.finding.kind != "instrument" for tracked in lasting)
    baseline = memory.baseline.with_trouble(window.span) if troubled else memory.baseline
    raw = window.raw.between(window.span.start, window.span.end)
    findings = [
        with_trace(one.finding, raw).model_copy(update={"acknowledged": one.finding.id in acknowledged})
        for one in faults + changes + closed
    ]
    return (
        result.model_copy(update={"findings": findings}),
        Memory(baseline=baseline, response=judge.job.response, findings=lasting, end=window.span.end),
    )


def _looked_until(window: Window, memory: Memory) -> datetime:
    return min(memory.end or window.span.start, window.span.end)
