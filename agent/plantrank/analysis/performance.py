"""How the KPI did over a period, beside its usual steps and its limits."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np

from plantrank.analysis.account import Summary
from plantrank.analysis.days import Days
from plantrank.analysis.reading import Reading
from plantrank.analysis.traces import listed
from plantrank.config.kpi import KpiSettings, Limits
from plantrank.model.problem import Flags, Floats
from plantrank_reports.result import Performance, Period, Trace

_TREND_STEPS = 28
_FEWEST_STEPS = 5
_CLEARLY = 0.1  # of the usual range: one step in ten is just outside it
_NOTICEABLE = 0.1  # of the standard deviation of the KPI's rows


def outside_limits(values: Floats, limits: Limits) -> Flags:
    low, high = -np.inf if limits.low is None else limits.low, np.inf if limits.high is None else limits.high
    return (values < low) | (values > high)


def hours_outside(reading: Reading, rows: Flags, limits: Limits) -> float | None:
    """A lab result stands for the usual time between results."""
    if limits.low is limits.high is None or reading.rows.pace is None:
        return None
    return int(outside_limits(reading.y[rows], limits).sum()) * reading.rows.pace / timedelta(hours=1)


def steps_of(reading: Reading, step: timedelta) -> Days:
    return Days.of(reading.rows.times, reading.rows.known, step, reading.days.end)


def usual_range(means: Floats) -> tuple[float, float] | None:
    """In which nine in ten of these lie."""
    if len(means) < _FEWEST_STEPS:
        return None
    low, high = np.quantile(means, [0.05, 0.95], method="weibull").tolist()
    return low, high


def performance(
    reading: Reading,
    settings: KpiSettings,
    period: Period,
    steps: Days,
    usual: Summary | None,
    bounds: tuple[float, float] | None,
    since: datetime | None = None,
) -> Performance:
    """`bounds` are of the usual means over such a period. `since` is when a lasting change began."""
    rows = reading.rows.known & (reading.rows.times >= period.start)
    mean, shown = float(reading.y[rows].mean()), range(len(steps))[-_TREND_STEPS:]
    against: dict[str, Any] = {}
    if usual and bounds:
        low, high = min(bounds[0], usual.mean), max(bounds[1], usual.mean)
        slack = _CLEARLY * (high - low)
        differs = (
            not low - slack <= mean <= high + slack and abs(mean - usual.mean) >= _NOTICEABLE * usual.spread
        )
        standing = "usual" if not differs else "higher" if mean > usual.mean else "lower"
        against = {"usual": usual.mean, "low": low, "high": high, "standing": standing}
        if differs and settings.better:
            against["judgement"] = "better" if standing == settings.better else "worse"
    return Performance(
        period=period,
        mean=mean,
        since=since if against.get("standing", "usual") != "usual" else None,
        low_limit=settings.limits.low,
        high_limit=settings.limits.high,
        hours_outside=hours_outside(reading, rows, settings.limits),
        trend=Trace(
            tag=reading.rows.table.target,
            times=[steps.start_of(step) for step in shown],
            values=listed(steps.means(reading.y)[-_TREND_STEPS:]),
        ),
        **against,
    )
