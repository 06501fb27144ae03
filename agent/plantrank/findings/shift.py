"""KPI shift: the KPI departs from what the baseline's model predicts for these conditions."""

from datetime import datetime
from itertools import islice

import numpy as np

from plantrank.analysis.days import Departure
from plantrank.findings.case import Case
from plantrank.findings.leaning import SPANS
from plantrank.findings.levels import is_still_on, onset, sudden_steps
from plantrank.findings.life import Tracked, fading, resolved, updated
from plantrank.model.problem import Floats
from plantrank_reports.result import WEAK_R2, Period, Shift

_BUDGET = 0.15  # of the false alerts
_MATTERS_OF_ERROR, _MATTERS_OF_SPREAD = 1.0, 0.25  # of the model's typical error; of the KPI's own spread
_SURVIVES, _SURVIVES_Z = 0.6, 3.0  # of its size; in standard errors
_HOLD = 0.4  # of its size
_HOLD_DAYS, _MOST_HOLD_DAYS = 4, 28  # it is resolved after a third as long as it lasted, within these
_THOROUGH_DAYS, _SETTLED_DAYS = 250, 7
_SAME_CAUSE = 7  # days


def follow(case: Case, known: list[Tracked], others: list[Tracked]) -> list[Tracked]:
    if not (case.reference and case.is_current):
        return [updated(tracked) for tracked in known]
    residual = case.unexplained(others)
    followed = [_follow_one(case, tracked, residual, others) for tracked in known]
    # Where the tags explain little, the KPI's own level says all there is to say.
    if case.reference.skill < WEAK_R2 or any(one.finding.state != "resolved" for one in followed):
        return followed
    # One that has just ended may have been overturned, and an open drift is already out of the residual.
    told = [] if known else case.past_troubles if any(one.lags for one in others) else case.troubles
    steps = sorted(_departures(case, residual, told), key=lambda step: -step.z)
    found = (_new(case, residual, step, told, others) for step in steps)
    return [*followed, *islice(filter(None, found), 1)]


def _new(
    case: Case, residual: Floats, step: Departure, told: list[Period], others: list[Tracked]
) -> Tracked | None:
    assert case.reference
    ends = [case.reference.periods[-1].end, *(one.end for one in told)]
    began = onset(case, residual, step.days, None if case.once else max(ends))
    shift = _measured(case, residual, began)
    size = shift.actual - shift.expected
    if _has_a_finding(case, began, step.size, others) or size * step.size <= 0:
        return None
    # A baseline that has seen the seasons knows its curves, and one that was chosen is to be held to.
    is_settled = step.days >= (
        _SETTLED_DAYS if case.reference.n_days >= _THOROUGH_DAYS else max(SPANS) if case.fixed else np.inf
    )
    if not (is_settled or _survives_the_tags(case, began, size, others)):
        return None
    words = case.wording.shift(shift, began)
    return case.moment.new("kpi_shift", [case.settings.target], words, shift=shift, began=began)


def _least(case: Case) -> float:
    assert case.reference
    return max(
        _MATTERS_OF_ERROR * case.reference.residual_spread,
        _MATTERS_OF_SPREAD * case.reference.model.kpi_spread,
    )


def _departures(case: Case, residual: Floats, told: list[Period]) -> list[Departure]:
    """Either the residual stepped away from the weeks before, or it has settled far from the baseline's."""
    assert case.reference
    reading, days = case.reading, case.reading.days
    daily, spans = days.means(residual), case.spans(told)
    sudden = {step.days: step.z for step in sudden_steps(daily, days.outside(case.troubles), spans)}
    bar, found = case.bar(_BUDGET, 1 if case.once else 4), []
    for span in spans:
        if np.isnan(daily[-span:]).mean() > 0.5 or not (case.once or is_still_on(daily, span, 0.0)):
            continue
        rows = days.rows(slice(-span, None)) & reading.judged
        size = float(residual[rows].mean())
        # The curves themselves are less sure where the plant now runs.
        doubt = reading.response.amount(reading.design @ rows / rows.sum() - case.reference.usual.design)[1]
        sure_part = np.sign(size) * max(abs(size) - doubt, 0)
        settled = case.reference.residual_wander.settled(sure_part, span).z
        stepped = sudden.get(span, 0.0) * np.sign(size) if abs(settled) >= 1.5 else 0.0
        # A long span is nearly the same look from one day to the next.
        settled_bar = bar if case.once else case.bar(_BUDGET * max(1, span / 2), 4)
        if (abs(settled) >= settled_bar or stepped >= bar) and abs(sure_part) >= _least(case):
            found.append(Departure(span, size, max(abs(settled), stepped)))
    return found


def _survives_the_tags(case: Case, began: datetime, size: float, others: list[Tracked]) -> bool:
    """A curve that the baseline got a little wrong looks like a shift when its tag goes somewhere new."""
    first = int(case.scan.reading.rows.times.searchsorted(began))
    step = case.scan.step_beside_tags(first, case.changes(others))
    return step is None or step[0] * np.sign(size) >= max(_SURVIVES * abs(size), _SURVIVES_Z * step[1])


def _has_a_finding(case: Case, began: datetime, size: float, others: list[Tracked]) -> bool:
    """One cause raises one finding: a changed effect that began with it, or a change that no tag accounts
    for.
    """
    for other in (one.finding for one in others if one.finding.state != "resolved"):
        if (
            other.kind == "ranking_drift"
            and not case.once
            and other.began
            and other.moves[0].cause == "effect"
        ):
            if abs(began - other.began) <= _SAME_CAUSE * case.reading.days.length:
                return True
        elif other.change and not other.tags and (other.change.actual - other.change.usual) * size > 0:
            return True
    return False


def _measured(case: Case, residual: Floats, since: datetime) -> Shift:
    rows = case.rows_since(since)
    judged = rows & ~np.isnan(residual)
    actual = case.reading.y[judged].mean()
    return Shift(actual=actual, expected=actual - residual[judged].mean(), judged=judged.sum() / rows.sum())


def _follow_one(case: Case, tracked: Tracked, residual: Floats, others: list[Tracked]) -> Tracked:
    finding, days = tracked.finding, case.reading.days
    began = finding.began or case.since
    for drift in (
        one.finding for one in others if one.finding.kind == "ranking_drift" and one.finding.state == "new"
    ):
        if drift.began and abs(drift.began - began) <= _SAME_CAUSE * days.length:
            return resolved(tracked, "It is now told as a changed effect, which began with it.")
    lately = days.means(residual)[-max(1, min(_HOLD_DAYS, days.since(began))) :]
    if finding.shift is None or np.isnan(lately).all():
        return updated(tracked)
    size, now = finding.shift.actual - finding.shift.expected, float(np.nanmean(lately))
    if now * np.sign(size) >= max(_HOLD * abs(size), _least(case) / 2):
        shift = _measured(case, residual, max(began, days.start_of(-min(28, len(days)))))
        return Tracked(finding=updated(tracked, case.wording.shift(shift, began), shift=shift).finding)
    if now * np.sign(size) <= -max(abs(size), _least(case)):
        return resolved(tracked, "It has since moved the other way.")
    if now * np.sign(size) >= _least(case):
        return updated(tracked)
    lasted = (case.moment.window.end - began - tracked.quiet) / days.length
    wait = float(np.clip(lasted / 3, _HOLD_DAYS, _MOST_HOLD_DAYS)) * days.length
    return fading(tracked, case.moment, wait, "It is back to what the baseline predicts.")
