"""The scan behind the findings about the KPI's level: have the latest days left those before them?"""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from plantrank.analysis.days import Departure, Wander
from plantrank.findings.case import USUAL_DAYS, Case
from plantrank.model.problem import Flags, Floats

SUDDEN_DAYS = 14  # a slower change is a season, unless it takes the KPI away from the baseline's model
_FEWEST_DAYS = 14  # of history
_AS_WELL, _SUDDEN = 0.7, 3.5  # of the best fit; in standard deviations of the steps
_STILL_ON = 0.4  # of a change's size must show in its last days


def sudden_steps(daily: Floats, normal: Flags, spans: Sequence[int]) -> list[Departure]:
    """`normal` are the days that may stand for the level before. All earlier days show how it wanders."""
    steps = []
    for span in (span for span in spans if span <= SUDDEN_DAYS):
        earlier = np.where(normal[:-span], daily[:-span], np.nan)
        known = np.flatnonzero(~np.isnan(earlier))
        if len(known) >= _FEWEST_DAYS and not np.isnan(daily[-span:]).all():
            values = np.r_[earlier[known[-USUAL_DAYS:]], daily[-span:]]
            step = Wander.of(daily[:-span]).step(values, span)
            level = float(np.mean(values[:-span]))
            if is_still_on(daily, span, level):
                steps.append(Departure(span, float(np.nanmean(daily[-span:])) - level, step.z))
    return [step for step in steps if step.size * step.z > 0]


def is_still_on(daily: Floats, span: int, level: float) -> bool:
    known = daily[-span:][~np.isnan(daily[-span:])] - level
    return bool(
        len(known) and known[-max(1, span // 4) :].mean() * known.mean() >= _STILL_ON * known.mean() ** 2
    )


def onset(case: Case, values: Floats, span: int, earliest: datetime | None = None) -> datetime:
    """The time from which these values, which were about zero, differ most surely from it."""
    days, times = case.reading.days, case.reading.rows.times
    first = days.starts[-min(2 * span + 1, len(days))]
    rows = first + np.flatnonzero(~np.isnan(values[first:]))
    earliest = max(filter(None, [earliest, *(one.end for one in case.excursions[-1:])]), default=None)
    if earliest and (later := rows[times[rows] >= earliest]).size:
        rows = later
    remaining = np.cumsum(values[rows][::-1])[::-1]
    counts = np.arange(len(rows), 0, -1)
    gains = np.where(counts >= min(days.counts[-1] / 2, len(rows)), remaining**2 / counts, 0)
    # Slow values fit many times about as well. A sudden step among those times settles it.
    steps = np.diff(values[rows], prepend=values[rows[0]])
    jumps = np.where(gains >= _AS_WELL * gains.max(), steps * np.sign(remaining), 0)
    return times[rows[np.argmax(jumps if jumps.max() > _SUDDEN * steps.std() else gains)]].to_pydatetime()
