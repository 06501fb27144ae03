"""KPI change: the KPI left its usual range or its limits. It needs no model; with one, it says why."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from plantrank.analysis.days import Departure
from plantrank.analysis.performance import hours_outside, outside_limits
from plantrank.analysis.sentences import kpi_levels
from plantrank.findings.case import USUAL_DAYS, Case
from plantrank.findings.change_wording import change_words, extreme_words
from plantrank.findings.extremes import Extreme, daily_aspect, new_extreme
from plantrank.findings.jumps import tag_jump
from plantrank.findings.levels import is_still_on, onset, sudden_steps
from plantrank.findings.life import Tracked, fading, resolved, updated
from plantrank.findings.wording import Words
from plantrank.model.problem import Flags, Floats
from plantrank_reports.result import Change, Difference, Period

_BUDGET, _TAGS_BUDGET = 0.15, 0.1  # of the false alerts
_MATTERS = 0.75  # of the standard deviation of the KPI's usual rows
_SHOWS = 0.6  # of the same standard deviation, where a tag surely accounts for as much as matters
_BACKED = 0.5  # of that must still hold on the latest day
_UNLIKE = 0.5  # of the change
_NAMED = 0.2  # of the change, for a tag to be among the finding's
_HOLD = 0.4  # of its size
_HOLD_DAYS = 2
_AFTERMATH_DAYS = 7  # of a shift or a drift: the KPI coming back is no news
_LEAST_OUTSIDE, _BEYOND_HABIT = 0.04, 1.5  # of a day outside the limits; times the usual days' most


@dataclass(frozen=True)
class _Sign:
    began: datetime
    limit: float | None = None
    tag: str | None = None  # in which it showed


def follow(case: Case, known: list[Tracked], others: list[Tracked]) -> list[Tracked]:
    if not case.is_current:
        return [updated(tracked) for tracked in known]
    followed = [_follow_one(case, tracked, others) for tracked in known]
    lasting = [one for one in followed if one.finding.state != "resolved"]
    broken = _broken_limit(case)
    if broken and not any(
        one.finding.change and (one.finding.change.limit is not None or not one.silent) for one in lasting
    ):
        return [*(one for one in followed if not one.silent), _new(case, broken, others)]
    if sign := _departure(case, followed):
        if _is_told_already(case, sign, others):
            return followed
        overtaken = [
            resolved(one, "A new change has taken its place.") if one in lasting else one for one in followed
        ]
        return [*overtaken, _new(case, sign, others)]
    if not (known or _has_an_open_cause(others)) and (extreme := new_extreme(case)):
        return [_new_extreme(case, extreme, others)]
    return followed


def _has_an_open_cause(others: list[Tracked]) -> bool:
    return any(one.finding.shift or one.lags for one in others)


def _is_good_news(case: Case, change: Change) -> bool:
    improved = case.settings.better == ("higher" if change.actual > change.usual else "lower")
    return improved and change.limit is None and change.aspect != "swing"


def _new_extreme(case: Case, extreme: Extreme, others: list[Tracked]) -> Tracked:
    change = Change(usual=extreme.usual, actual=extreme.actual, aspect=extreme.aspect)
    words = extreme_words(case, change, _account(case, extreme.began, others), extreme.began)
    return _tracked(case, [], change, words, extreme.began)


def _tracked(case: Case, tags: list[str], change: Change, words: Words, began: datetime) -> Tracked:
    tracked = case.moment.new("kpi_change", tags, words, change=change, began=began)
    return tracked.model_copy(
        update={"silent": _is_good_news(case, change), "size": change.actual - change.usual}
    )


def _new(case: Case, sign: _Sign, others: list[Tracked]) -> Tracked:
    return _tracked(case, *_stated(case, sign, others), sign.began)


def _account(case: Case, began: datetime, others: list[Tracked]) -> Difference | None:
    usual = case.usual(began)
    return case.account(usual, began, case.changes(others)) if usual else None


def _stated(case: Case, sign: _Sign, others: list[Tracked]) -> tuple[list[str], Change, Words]:
    rows, difference = case.rows_since(sign.began), _account(case, sign.began, others)
    actual = float(case.reading.y[rows].mean())
    change = Change(usual=difference.before if difference else actual, actual=actual, limit=sign.limit)
    gap = change.actual - change.usual
    lines = [
        line
        for line in (difference.lines if difference else ())
        if line.amount.value * np.sign(gap) >= _NAMED * abs(gap)
        or (line.outside and line.amount.value * gap > 0)
    ]
    hours = hours_outside(case.reading, rows, case.settings.limits) if sign.limit is not None else None
    words = change_words(case, change, difference, lines, sign.began, hours)
    return list(dict.fromkeys(player for line in lines for player in line.players)), change, words


def _broken_limit(case: Case, began: datetime | None = None) -> _Sign | None:
    """A day's mean is outside, or more of the day is than on any usual day."""
    limits, reading, days = case.settings.limits, case.reading, case.reading.days
    if limits.low is limits.high is None:
        return None
    outside = outside_limits(reading.y, limits)
    shares, n_new = days.means(outside.astype(float)), max(1, min(days.since(case.since), 7))
    habit = shares[case.usual_days(began or days.start_of(-n_new))].max(initial=0.0)
    broken = outside_limits(days.means(reading.y), limits) | (
        shares >= max(_LEAST_OUTSIDE, _BEYOND_HABIT * habit)
    )
    if not (broken[-n_new:].any() or (case.once and broken.any())):
        return None
    last = int(np.flatnonzero(broken)[-1])
    first = last + 1 - int(np.argmin(np.r_[broken[last::-1], False]))
    rows = days.rows(slice(max(first, len(days) - USUAL_DAYS), last + 1)) & outside
    above = limits.high is not None and (reading.y[rows] > limits.high).mean() >= 0.5
    return _Sign(reading.rows.times[np.argmax(rows)].to_pydatetime(), limits.high if above else limits.low)


def _departure(case: Case, followed: list[Tracked]) -> _Sign | None:
    """Beside an earlier change, only what began since and is not more of the same."""
    reading, days = case.reading, case.reading.days
    earlier = [
        Period(start=one.finding.began or case.since, end=one.finding.raised or case.since)
        for one in followed
    ]
    daily, normal = days.means(reading.y), days.outside([*case.excursions, *earlier])
    spans = case.spans([*case.excursions, *earlier], within_baseline=not case.fixed)
    for sign in _signs(case, daily, normal, spans):
        rose = _gap(case, sign.began) > 0
        if all(
            sign.began >= period.end and (rose != (one.size > 0) or sign.tag not in (None, *one.finding.tags))
            for one, period in zip(followed, earlier, strict=True)
        ):
            return sign
    return None


def _signs(case: Case, daily: Floats, normal: Flags, spans: list[int]) -> Iterator[_Sign]:
    reading = case.reading
    if reading.model and not case.once:
        yield from _by_a_tag(case, normal, spans)
    bar = case.bar(_BUDGET, 1 if case.once else 3)
    if case.fixed:
        steps = [step for step in _settled(case, daily, spans) if abs(step.z) >= bar]
    else:
        steps = [
            step
            for step in sudden_steps(reading.days.less_weekdays(daily), normal, spans)
            if abs(step.z) >= bar
        ]
    for step in sorted(steps, key=lambda step: -abs(step.z)):
        level = float(np.nanmean(daily[-step.days :])) - step.size
        began = onset(case, reading.y - level, step.days) if not case.once else case.moment.window.start
        if abs(_gap(case, began)) >= _MATTERS:
            yield _Sign(began)


def _settled(case: Case, daily: Floats, spans: list[int]) -> list[Departure]:
    usual = case.usual(case.since)
    return [
        usual.kpi_wander.settled(float(daily[-span:].mean()) - usual.mean, span)
        for span in spans
        if usual and (case.once or is_still_on(daily, span, usual.mean))
    ]


def _gap(case: Case, began: datetime) -> float:
    """Of the KPI since then, in the standard deviation of its usual rows.

    It is 0 where the same hours of the usual weeks were mostly like that too, as Sundays are.
    """
    usual, reading, rows = case.usual(began), case.reading, case.rows_since(began)
    if usual is None:
        return 0.0
    actual = float(reading.y[rows].mean())
    gap, hour_of_week = actual - usual.mean, reading.rows.times.as_unit("s").asi8 // 3600 % (7 * 24)
    alike = reading.days.rows(case.usual_days(began)) & np.isin(hour_of_week, hour_of_week[rows])
    if alike.sum() >= 2 * rows.sum() and (actual - reading.y[alike].mean()) * gap < _UNLIKE * gap**2:
        return 0.0
    return gap / max(usual.spread, 1e-300)


def _by_a_tag(case: Case, normal: Flags, spans: list[int]) -> Iterator[_Sign]:
    """The KPI wanders with all its tags together, so one tag's move shows sooner in that tag itself."""
    reading, days = case.reading, case.reading.days
    if not spans or len(days) <= 14:
        return
    least = _MATTERS * reading.response.kpi_spread
    parts = {tag: part for tag, part in reading.parts.items() if np.ptp(part) >= least}
    for tag, whole in parts.items():
        unknown = reading.lacks([tag]) | ~reading.rows.known
        part = np.where(unknown, np.nan, whole)
        if not abs(_move(case, part, days.start_of(-1))) >= _BACKED * least:
            continue
        # Its values and not its part, whose rare extremes on a steep curve would pass for a change.
        values = np.where(unknown, np.nan, reading.x[reading.response.terms.inputs_of([tag])[0]])
        daily = days.less_weekdays(days.means(values))
        starts = [
            onset(case, values - (np.nanmean(daily[-step.days :]) - step.size), step.days)
            for step in sudden_steps(daily, normal, spans)
            if abs(step.z) >= case.bar(_TAGS_BUDGET, 3 * len(parts))
        ]
        for began in filter(None, [tag_jump(reading, tag, min(max(spans), 3)), *starts]):
            size = _move(case, part, began) / reading.response.kpi_spread
            if abs(size) >= _MATTERS and _gap(case, began) * np.sign(size) >= _SHOWS:
                yield _Sign(began, tag=reading.rows.player_of(tag))


def _move(case: Case, values: Floats, began: datetime) -> float:
    """From the usual days to the rows since then. NaN where either has no values."""
    usual = case.reading.days.rows(case.usual_days(began))
    return float(pd.Series(values[case.rows_since(began)]).mean() - pd.Series(values[usual]).mean())


def _is_told_already(case: Case, sign: _Sign, others: list[Tracked]) -> bool:
    """One cause raises one finding: most of the change is a shift or a changed effect that has its own."""
    ending = any(case.reading.days.since(trouble.end) <= _AFTERMATH_DAYS for trouble in case.troubles)
    if not (ending or _has_an_open_cause(others)):
        return False
    difference = _account(case, sign.began, others)
    assert difference
    gap = difference.after - difference.before
    return abs(gap - sum(difference.by_player.values())) > abs(gap) / 2


def _follow_one(case: Case, tracked: Tracked, others: list[Tracked]) -> Tracked:
    days, before, began = case.reading.days, tracked.finding.change, tracked.finding.began
    assert before and began
    broken = _broken_limit(case, began) if before.limit is not None or not tracked.silent else None
    if not broken and not case.fixed and days.since(began) > USUAL_DAYS:
        (level,) = kpi_levels(case.reading.rows, [before.actual])
        return resolved(tracked, f"It has stayed there for four weeks, so {level} now counts as usual.")
    daily = (
        days.means(case.reading.y) if before.aspect == "mean" else daily_aspect(case.reading, before.aspect)
    )
    lately = float(daily[-max(1, min(_HOLD_DAYS, days.since(began))) :].mean()) - before.usual
    is_level = before.limit is None or abs(tracked.size) >= _MATTERS * float(np.nanstd(case.reading.y))
    holds = is_level and lately * tracked.size >= _HOLD * tracked.size**2
    if not (broken or holds):
        why = (
            "It is back in its usual range."
            if before.limit is None
            else "It is back to how it usually keeps its limits."
        )
        return fading(tracked, case.moment, _HOLD_DAYS * days.length, why)
    began_before_these_rows = not case.has_usual(began) and before.usual != before.actual
    if before.aspect != "mean" or began_before_these_rows:
        return Tracked(finding=updated(tracked).finding, size=tracked.size, silent=tracked.silent)
    tags, change, words = _stated(case, _Sign(began, broken.limit if broken else None), others)
    finding = updated(tracked, words, tags=tags, change=change).finding
    return Tracked(finding=finding, size=tracked.size, silent=tracked.silent)
