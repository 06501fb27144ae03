"""A KPI can keep its mean and still leave its usual range: in its highs, its lows, or how it swings."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from plantrank.analysis.reading import Reading
from plantrank.findings.case import Case
from plantrank.model.problem import Floats

Aspect = Literal["highs", "lows", "swing"]
ASPECTS: tuple[Aspect, ...] = ("swing", "highs", "lows")

_FEWEST_ROWS, _FEWEST_DAYS = 20, 14
_TAIL = 0.08  # of a day's rows, so that no single spike counts
# How far beyond every earlier day it must be: in the KPI's standard deviation, and in that of those days.
_BEYOND, _BEYOND_ITS_DAYS = 0.4, 3.0


@dataclass(frozen=True)
class Extreme:
    aspect: Aspect
    began: datetime
    usual: float
    actual: float


def daily_aspect(reading: Reading, aspect: Aspect) -> Floats:
    """The swing is the typical step from one row to the next."""
    values = np.full(len(reading.days), np.nan)
    for day, rows in enumerate(map(slice, reading.days.starts, reading.days.stops)):
        y = reading.y[rows][reading.rows.known[rows]]
        if len(y) >= _FEWEST_ROWS:
            place = round((1 - _TAIL if aspect == "highs" else _TAIL) * (len(y) - 1))
            values[day] = np.abs(np.diff(y)).mean() if aspect == "swing" else np.partition(y, place)[place]
    return values


def new_extreme(case: Case) -> Extreme | None:
    """Of the days that no run has seen."""
    reading, days = case.reading, case.reading.days
    n_new = max(1, min(days.since(case.since), 7))
    if case.once or reading.rows.state or len(days) < _FEWEST_DAYS + n_new:
        return None
    normal = case.normal_days(days.start_of(-n_new))
    spread = float(reading.y[days.rows(normal)].std())
    for aspect in ASPECTS:
        daily = daily_aspect(reading, aspect)
        earlier, before = daily[normal & ~np.isnan(daily)], daily[:-n_new]
        if len(earlier) < _FEWEST_DAYS:
            continue
        # What has just happened once is no new extreme the second time.
        margin = max(_BEYOND * spread, _BEYOND_ITS_DAYS * earlier.std())
        beyond = (daily > np.nanmax(before) + margin) | (
            (daily < np.nanmin(before) - margin) & (aspect != "swing")
        )
        if beyond[-n_new:].any():
            day = len(days) - n_new + int(np.argmax(beyond[-n_new:]))
            return Extreme(aspect, days.start_of(day), float(np.median(earlier)), float(daily[day]))
    return None
