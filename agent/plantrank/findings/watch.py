"""Sets one window against the baseline: its findings, the KPI's performance, the account and the trials."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from plantrank.analysis.account import days_between, with_trials
from plantrank.analysis.days import day_length
from plantrank.analysis.performance import performance, steps_of, usual_range
from plantrank.analysis.reading import Reading
from plantrank.analysis.traces import with_trace
from plantrank.analysis.trials import TrialPlanner
from plantrank.config.clock import Clock
from plantrank.config.kpi import KpiSettings
from plantrank.findings import drift, kpi_change, shift
from plantrank.findings.case import USUAL_DAYS, Case
from plantrank.findings.instrument import follow_instruments, window_events
from plantrank.findings.life import Tracked
from plantrank.table.table import Table
from plantrank_reports.result import Finding, FindingKind, Period

_HISTORY_DAYS = 112  # before a window's end: they show what is usual, and the instruments' habits
_HISTORY_ROWS = 60_000
_MATTERS = 0.1  # of the KPI's standard deviation


def _instruments(case: Case, known: list[Tracked], others: list[Tracked]) -> list[Tracked]:
    matters = None
    if case.reference:
        model, structure = case.reference.model, case.reference.structure
        acting = {tag for tag, size in model.influence.items() if size >= _MATTERS * model.kpi_spread}
        matters = acting.union(
            case.reference.unused, *(tags for tags in structure.linked if acting & set(tags))
        )
    return follow_instruments(
        known, case.prepared, max(case.since, case.moment.window.start), case.moment, matters, case.elsewhere
    )


# Each is given its own open findings and all the others', and gives what became of its own. One cause
# raises one finding, so the kinds that say more of a cause come first.
KINDS: dict[FindingKind, Callable[[Case, list[Tracked], list[Tracked]], list[Tracked]]] = {
    "instrument": _instruments,
    "ranking_drift": drift.follow,
    "kpi_shift": shift.follow,
    "kpi_change": kpi_change.follow,
}


def window_ending(end: datetime, settings: KpiSettings, clock: Clock) -> Period:
    return Period(start=clock.shift(end, settings.window, -1), end=end)


def habits_start(start: datetime, settings: KpiSettings, clock: Clock) -> datetime:
    """Of the rows that are read with the window which begins at `start`: whole windows before it."""
    day = day_length(settings.window, settings.interval)
    wanted = min(
        max(_HISTORY_DAYS * day, timedelta(days=USUAL_DAYS)),
        max(_HISTORY_ROWS * settings.interval, 2 * USUAL_DAYS * day),
    )
    return clock.shift(start, settings.window, -max(1, -(-wanted // settings.window) - 1))


@dataclass(frozen=True)
class Judgement:
    followed: list[Tracked]
    fields: dict[str, Any]  # of the result
    judged: bool  # for drift
    expected: np.ndarray | None = None  # per row of the reading


def judge(case: Case, remembered: list[Tracked], raw: Table) -> Judgement:
    """`raw` is the case's table before the instrument checks."""
    closed = [one for one in remembered if one.finding.state == "resolved"]
    followed = [one for one in remembered if one not in closed]
    for kind, follow in KINDS.items():
        own, others = (
            [one for one in followed if (one.finding.kind == kind) == same] for same in (True, False)
        )
        followed = [*follow(case, own, others), *others]
    window, reading = case.moment.window, case.reading
    shown = sorted((one.finding for one in (*followed, *closed) if not one.silent), key=_weight)
    findings = [with_trace(finding, raw.between(window.start, window.end)) for finding in shown]
    fields = {"findings": findings, "events": window_events(case.prepared, window, findings)}
    if not case.is_current:
        return Judgement([*followed, *closed], fields, judged=False)
    fields |= _morning(case, followed) | _trials(case, followed)
    if not case.reference:
        return Judgement([*followed, *closed], fields, judged=False)
    n_days = reading.days.since(window.start)
    judged = case.scan.can_judge(case.scan.first_row(n_days if case.once else min(n_days, 14)))
    return Judgement(
        [*followed, *closed], fields, judged, np.where(reading.judged, reading.y - reading.residual, np.nan)
    )


def _weight(finding: Finding) -> int:
    return -list(KINDS).index(finding.kind)


def _morning(case: Case, followed: list[Tracked]) -> dict[str, Any]:
    """The latest step in which the plant ran, beside what was usual before it or before a change began."""
    reading, settings = case.reading, case.settings
    steps = steps_of(reading, max(settings.step, settings.interval))
    period = case.moment.window if case.once else steps.period(-1, -1)
    lasting = [
        one.finding
        for one in followed
        if one.finding.state != "resolved" and (one.finding.change or one.finding.shift)
    ]
    recent = [one.began for one in lasting if one.began and reading.days.since(one.began) <= USUAL_DAYS]
    before = min([period.start, *recent])
    usual = case.usual(before)
    if case.once:
        apart = days_between(reading, usual.period, period) if usual else 0.0
        margin = usual.kpi_wander.margin(len(reading.days), usual.n_days, apart) if usual else 0.0
        bounds = (usual.mean - margin, usual.mean + margin) if usual else None
    elif case.fixed:
        bounds = case.reference.usual_range if case.reference else None
    else:
        bounds = usual_range(
            steps.means(reading.y)[_mostly_in(steps, reading, case.usual_days(before), before)]
        )
    since = None if case.once else next((one.began for one in lasting if one.change), None)
    difference = case.account(usual, period.start, case.changes(followed)) if usual else None
    if usual and difference and case.once and reading.model:
        difference = with_trials(reading, difference, usual)
    return {
        "performance": performance(reading, settings, period, steps, usual, bounds, since),
        "difference": difference,
    }


def _mostly_in(steps: Any, reading: Reading, usual_days: np.ndarray, before: datetime) -> np.ndarray:
    """The usual steps. Where four weeks hold too few, all earlier ones."""
    inside = steps.means(reading.days.rows(usual_days) * 1.0) > 0.5
    return inside if inside.sum() >= 10 else np.arange(len(steps)) < len(steps) - steps.since(before)


def _trials(case: Case, followed: list[Tracked]) -> dict[str, Any]:
    if not (case.reference and case.settings.better) or case.once:
        return {}
    reading = case.reading
    drifting = [lag.column.tag for one in followed if one.finding.state != "resolved" for lag in one.lags]
    sign, zone = 1 if case.settings.better == "higher" else -1, case.moment.wording.zone
    planner = TrialPlanner(
        reading,
        reading.days.rows(slice(-1, None)),
        sign,
        case.reference.directions,
        drifting,
        case.moment.kpi,
        zone,
    )
    return dict(zip(("trials", "no_trial"), planner.plan(), strict=True))
