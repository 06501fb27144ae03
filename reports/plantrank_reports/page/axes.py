"""Axes with round ticks. Positions are percentages, so that a chart can stretch while its text does not."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from plantrank_reports.formats import numbers

_MOST_TICKS = 5
_NARROWEST = 33  # characters across the smallest chart
_DAY = timedelta(days=1)
_TIME_STEPS = [
    *(timedelta(minutes=minutes) for minutes in (1, 5, 15, 30, 60, 120, 180, 360, 720)),
    *(days * _DAY for days in (1, 2, 4, 7, 14)),
]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    labels: dict[float, str]

    def at(self, value: float) -> float:
        """Where `value` lies, from 0 to 100."""
        return round(min(max(100 * (value - self.low) / (self.high - self.low), 0.0), 100.0), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        inside = [value for value in self.labels if self.low <= value <= self.high]
        return [(self.at(value), self.labels[value]) for value in inside]

    def level_ticks(self, margin: float) -> list[tuple[float, str]]:
        """For a horizontal axis: as many as have room for their labels, beside `margin` characters."""
        ticks = self.ticks
        if len(ticks) < 2:
            return ticks
        room = max(_NARROWEST - margin, 1) * (ticks[1][0] - ticks[0][0]) / 100
        return ticks[:: math.ceil(max(len(label) for _, label in ticks) / room)]


def number_axis(values: Iterable[float], *, shares: bool = False) -> Axis:
    """It spans `values` with a small margin, though not past a zero at either end."""
    known = list(values) or [0.0]
    low, high = min(known), max(known)
    if math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-30):
        margin = abs(high) / 20 or 1.0
        low, high = low - margin, high + margin
    margin = (high - low) / 25
    low, high = low and low - margin, high and high + margin
    decade = 10.0 ** math.floor(math.log10((high - low) / _MOST_TICKS))
    step = next(
        decade * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (decade * factor) < _MOST_TICKS
    )
    ticks = [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)] or [known[0]]
    digits = 2 + max(0, math.floor(math.log10(max(abs(low), abs(high)) / step)))
    written = numbers([100 * tick if shares else tick for tick in ticks], digits)
    return Axis(low, high, {tick: text + "%" * shares for tick, text in zip(ticks, written, strict=True)})


def time_axis(start: datetime, end: datetime, zone: str) -> Axis:
    """In seconds, with ticks on the plant's calendar."""
    end = max(end, start + _TIME_STEPS[0])
    first, span = start.astimezone(ZoneInfo(zone)), end - start
    midnight = first.replace(hour=0, minute=0, second=0, microsecond=0)
    if step := next((step for step in _TIME_STEPS if span / step < _MOST_TICKS), None):
        skipped = (first - midnight) // step
        ticks = [midnight + (skipped + i) * step for i in range(_MOST_TICKS + 2)]
        labels = [f"{tick:%H:%M}" if tick.hour or tick.minute else f"{tick.day} {tick:%b}" for tick in ticks]
    else:
        least = span / (30 * _DAY * _MOST_TICKS)
        stride = next((months for months in (1, 2, 3, 4, 6) if months > least), 12 * math.ceil(least / 12))
        origin = (12 * first.year + first.month - 1) // stride * stride
        months = [divmod(origin + i * stride, 12) for i in range(_MOST_TICKS + 2)]
        ticks = [midnight.replace(year=year, month=month + 1, day=1) for year, month in months]
        labels = [f"{tick:%b}" if tick.month > 1 else f"{tick:%Y}" for tick in ticks]
    seconds = [tick.timestamp() for tick in ticks]
    return Axis(start.timestamp(), end.timestamp(), dict(zip(seconds, labels, strict=True)))
