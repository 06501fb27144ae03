"""Running days: in which a KPI is compared with its past, and how a daily value wanders by chance."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from plantrank.model.filters import moving_mean
from plantrank.model.problem import Flags, Floats, Indices
from plantrank.model.stored import Stored
from plantrank_reports.result import Period

_DAY = timedelta(days=1)
_SHORT_WINDOW = timedelta(days=4)
_MOST_ROWS_A_DAY = 7000
_FULL_ENOUGH = 0.2  # of a typical day's rows
_MEMORIES = np.array([0.0, 0.4, 0.65, 0.8, 0.9, 0.95, 0.98])
_WEEKLY = 0.5  # of how days differ from their week
_MOST_LAG = 42
_WILD = 4.0  # typical differences: a wilder one counts only that much towards what is usual
_LEAST_DOF, _MOST_DOF = 4, 30  # more history never makes a plant's tails normal


def day_length(window: timedelta, interval: timedelta) -> timedelta:
    """A day. For a window of only hours or a few days, a seventh of it stands in for one."""
    length = _DAY if window >= _SHORT_WINDOW else window / 7
    return interval * int(np.clip(round(length / interval), 1, _MOST_ROWS_A_DAY))


@dataclass(frozen=True)
class Days:
    """The days on which the KPI has values, oldest first. They are counted back from the end of the rows."""

    times: pd.Index  # of the rows
    starts: Indices  # each day's first row
    stops: Indices
    known: Flags  # per row
    length: timedelta
    end: datetime

    @classmethod
    def of(cls, times: pd.Index, known: Flags, length: timedelta, end: datetime) -> "Days":
        ago = np.asarray((end - times - timedelta(microseconds=1)) // length)
        starts = np.flatnonzero(np.diff(ago, prepend=-1))
        counts = np.add.reduceat(known * 1, starts) if len(starts) else starts
        full = counts >= max(1, _FULL_ENOUGH * np.median(counts[counts > 0])) if counts.any() else counts > 0
        return cls(
            times, starts[full], np.r_[starts[1:], len(times)][: len(starts)][full], known, length, end
        )

    def __len__(self) -> int:
        return len(self.starts)

    def sums(self, values: Floats) -> Floats:
        """(..., days) of (..., rows) without gaps."""
        bounds = np.ravel([self.starts, self.stops], "F")
        bounds = bounds[bounds < values.shape[-1]]
        return np.add.reduceat(values, bounds, axis=-1)[..., ::2] if len(bounds) else values[..., :0]

    def means(self, values: Floats) -> Floats:
        """Over the rows that have both a KPI and a value. NaN for a day with too few."""
        usable = self.known & ~np.isnan(values)
        counts = self.sums(usable.astype(float))
        enough = counts >= np.maximum(self.counts / 3, 1)
        return self.sums(np.where(usable, values, 0.0)) / np.where(enough, counts, np.nan)

    def less_weekdays(self, daily: Floats) -> Floats:
        """Without the pattern of the week, where there plainly is one."""
        ago = np.asarray((self.end - self.times[self.starts]) // self.length)
        swing = pd.Series(daily - moving_mean(daily, 7)).groupby(ago % 7)
        pattern = swing.transform("median").to_numpy()
        is_plain = (
            len(self) >= 21 and swing.obj.count() > 7 and np.nanvar(pattern) > _WEEKLY * swing.obj.var()
        )
        return daily - np.nan_to_num(pattern - np.nanmean(pattern)) if is_plain else daily

    @cached_property
    def counts(self) -> Floats:
        return self.sums(self.known.astype(float))

    def rows(self, days: slice | Flags | Indices) -> Flags:
        edges = np.zeros(len(self.known) + 1, dtype=int)
        edges[self.starts[days]] += 1
        edges[self.stops[days]] -= 1
        return self.known & (np.cumsum(edges[:-1]) > 0)

    def since(self, time: datetime) -> int:
        """How many of the days end after this time."""
        return int(np.count_nonzero(self.stops > self.times.searchsorted(time)))

    def outside(self, periods: list[Period]) -> Flags:
        """Per day: whether it is clear of all these periods."""
        clear = np.ones(len(self), dtype=bool)
        for period in periods:
            first, stop = self.times.searchsorted([period.start, period.end])
            clear &= (self.stops <= first) | (self.starts >= stop)
        return clear

    def start_of(self, day: int) -> datetime:
        before_end = self.end - self.times[self.starts[day]].to_pydatetime()
        return self.end + -before_end // self.length * self.length

    def period(self, first: int, last: int) -> Period:
        return Period(start=self.start_of(first), end=self.start_of(last) + self.length)


@dataclass(frozen=True)
class Departure:
    days: int  # the latest, over which it was seen
    size: float
    z: float  # signed, on the normal scale


def normal_score(t: Any, dof: Any) -> Any:
    """Student's t as the z that is just as unlikely."""
    return -np.sign(t) * special.ndtri(np.maximum(special.stdtr(dof, -np.abs(t)), 1e-300))


class Wander(Stored):
    """A daily value as slow wandering plus each day's own noise, fitted to how near and far days differ."""

    noise: float
    slow: float
    memory: float  # of the slow part, from one day to the next
    n_days: int

    @classmethod
    def of(cls, values: Floats) -> "Wander":
        """NaN is a day that does not count."""
        n_days = int(np.count_nonzero(~np.isnan(values)))
        lags = np.arange(1, int(np.clip(n_days // 3, 1, _MOST_LAG)) + 1)
        later = np.r_[values, np.full(len(lags), np.nan)][np.arange(len(values)) + lags[:, None]]
        squares = (later - values) ** 2 / 2
        counts = np.count_nonzero(~np.isnan(squares), axis=1)
        if n_days < 3 or not counts.any():
            return cls(noise=float(np.nanvar(values)) * 2 if n_days else 0.0, slow=0, memory=0, n_days=n_days)
        squares, lags, counts = squares[counts > 0], lags[counts > 0], counts[counts > 0]
        typical = np.nansum(squares, axis=1) / counts
        halves = np.nansum(np.minimum(squares, _WILD**2 * typical[:, None]), axis=1) / counts
        weights = 1 / (lags * np.maximum(halves, 1e-6 * halves.max() + np.finfo(float).tiny ** 0.25) ** 2)
        growth = 1 - _MEMORIES[:, None] ** lags
        centred = growth - (growth @ weights / weights.sum())[:, None]
        slow = (centred * weights) @ halves / np.maximum(centred**2 @ weights, 1e-12 * weights.sum())
        slow = np.clip(slow * (_MEMORIES > 0), 0, (growth * weights) @ halves / (growth**2 @ weights))
        noise = np.maximum((halves - slow[:, None] * growth) @ weights / weights.sum(), 0.1 * halves[0])
        best = np.argmin((halves - noise[:, None] - slow[:, None] * growth) ** 2 @ weights)
        return cls(noise=noise[best], slow=slow[best], memory=_MEMORIES[best], n_days=n_days)

    def _covariance(self, days: Indices) -> Floats:
        return self.slow * self.memory ** np.abs(days[:, None] - days) + self.noise * np.eye(len(days))

    def step(self, values: Floats, n_latest: int) -> Departure:
        """How surely the last `n_latest` of these days stepped away from those before them."""
        days = np.flatnonzero(~np.isnan(values))
        design = np.column_stack([np.ones(len(days)), days >= len(values) - n_latest])
        if not (self.noise > 0 and n_latest / 2 <= design[:, 1].sum() < len(days)):
            return Departure(n_latest, 0.0, 0.0)
        weighted = np.linalg.solve(self._covariance(days), design)
        spread = np.linalg.inv(design.T @ weighted)
        size = float((spread @ weighted.T @ values[days])[1])
        dof = min(self.n_days / (1.5 + n_latest / 7), _MOST_DOF)
        return Departure(n_latest, size, normal_score(size / np.sqrt(spread[1, 1]), dof))

    def _error(self, n_days: int, n_before: int) -> tuple[float, float]:
        """Of the difference between two distant means: its standard error, and how well that is known."""
        now, before = (self._covariance(np.arange(max(1, min(n, 400)))).mean() for n in (n_days, n_before))
        worth = (self.noise + self.slow) / now if now else 1.0  # the independent days among `n_days`
        independent = (self.noise + self.slow) / before if before else 1.0
        dof = max(1, min(self.n_days - 1, np.clip(independent / np.sqrt(worth), _LEAST_DOF, _MOST_DOF)))
        return float(np.sqrt(now + before)), float(dof)

    def settled(self, size: float, n_days: int) -> Departure:
        """How surely a mean over `n_days` differs from that of the days which this was learnt from."""
        error, dof = self._error(n_days, self.n_days)
        return Departure(n_days, size, normal_score(size / error, dof) if error else 0.0)

    def margin(self, n_days: int, n_before: int, days_between: float = np.inf) -> float:
        """Half of the 95% interval of such a difference.

        Periods that lie close share their slow wandering.
        """
        error, dof = self._error(n_days, n_before)
        reach = [np.mean(self.memory ** np.arange(max(1, n))) for n in (n_days, n_before)]
        shared = self.slow * self.memory ** (max(days_between, 0) + 1) * reach[0] * reach[1]
        return float(special.stdtrit(dof, 0.975) * np.sqrt(max(error**2 - 2 * shared, 0)))
