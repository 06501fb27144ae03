"""Filters along time, which is the last axis: holding, lagging, averaging and whitening."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from plantrank.model.forest.compiling import entry_point
from plantrank.model.problem import Flags, Floats
from plantrank.model.stored import Array, Stored

_MOST_ORDER = 6
_ROWS_PER_COEFFICIENT = 40
_KEPT_ROWS = 0.6  # whitening loses rows after each gap; its order is lowered until this share is left
_SLOW_ROWS, _MOST_SLOW_WEIGHT, _SLOW_CHI_SQUARE = (12.0, 30.0, 80.0), 0.9, 2.0
_OUTLIER = 3.0  # standard deviations, beyond which a row's pull on a fit stops growing


def filled(values: Floats) -> Floats:
    """Each gap takes the value that ends it, so a start-up has no jump. With none to come, the last one."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    rows = np.arange(values.shape[-1])
    last = np.where(missing, 0, rows).max(axis=-1, keepdims=True)
    following = np.minimum.accumulate(np.where(missing, last, rows)[..., ::-1], axis=-1)[..., ::-1]
    return np.nan_to_num(np.take_along_axis(values, following, axis=-1))


@entry_point
def _smooth(values: Floats, kept: float, out: Floats) -> None:
    for series in range(len(values)):
        level = values[series, 0]
        for row in range(values.shape[1]):
            level = values[series, row] + kept * (level - values[series, row])
            out[series, row] = level


@entry_point
def _whiten(
    values: Floats, coefficients: Floats, weights: Floats, slow_weight: float, kept: float, out: Floats
) -> None:
    n_rows = values.shape[1]
    for series in range(len(values)):
        given, left = values[series], out[series]
        for row in range(n_rows):
            left[row] = given[row]
        for lag in range(1, len(coefficients) + 1):
            coefficient = coefficients[lag - 1]
            for row in range(min(lag, n_rows)):
                left[row] -= coefficient * given[0]
            for row in range(n_rows - lag):
                left[row + lag] -= coefficient * given[row]
        for row in range(len(weights)):
            left[row] *= weights[row]
        fading = 0.0
        for row in range(n_rows if slow_weight else 0):
            here = left[row]
            if weights[row] > 0:
                left[row] = here - slow_weight * fading
            fading = here + kept * (fading - here)


def retention(time_constant: float) -> float:
    """What a first-order lag keeps of its level from one row to the next."""
    return float(np.exp(-1 / time_constant)) if time_constant else 0.0


def smoothed(values: Floats, time_constant: float) -> Floats:
    """Series without gaps, through a first-order lag."""
    if not (time_constant and values.size):
        return values
    series, out = _as_series(values), np.empty(values.shape)
    _smooth(series, retention(time_constant), out.reshape(series.shape))
    return out


def _as_series(values: Floats) -> Floats:
    """(series, rows), in the one form that the loops are compiled for."""
    return np.require(values, np.float64, ["C", "W"]).reshape(prod(values.shape[:-1]), values.shape[-1])


def shifted(values: Floats, rows: int) -> Floats:
    """As it was so many rows earlier. The first value stands in for what came before it."""
    rows = min(rows, values.shape[-1])
    earlier = np.repeat(values[..., :1], rows, axis=-1)
    return np.concatenate([earlier, values[..., :-rows]], axis=-1) if rows else values


def moving_mean(values: Floats, length: int) -> Floats:
    """Of the known values among the `length` rows around each."""
    known, rows = ~np.isnan(values), np.arange(values.shape[-1])
    first, stop = np.maximum(rows - length // 2, 0), np.minimum(rows + (length + 1) // 2, len(rows))

    def around(summed: Floats) -> Floats:
        total = np.cumsum(np.insert(summed, 0, 0, axis=-1), axis=-1)
        return total[..., stop] - total[..., first]

    return around(np.where(known, values, 0.0)) / np.maximum(around(known * 1.0), 1)


def autocovariance(values: Floats, n_lags: int) -> Floats:
    """At lags 0 to `n_lags`, of one series with gaps."""
    known = ~np.isnan(values)
    centred = np.where(known, values - values[known].mean(), 0.0)
    lags = range(min(n_lags, len(values) - 1) + 1)
    # From differences, which gaps and the ends bias far less than products when the series is slow.
    steps = [
        (centred[lag:] - centred[: len(values) - lag])[known[lag:] & known[: len(values) - lag]]
        for lag in lags
    ]
    variance = centred[known].var()
    return np.array([variance - (step @ step / len(step) / 2 if len(step) else variance) for step in steps])


class NoiseMemory(Stored):
    """How the residual carries on from row to row."""

    coefficients: Array  # of an autoregression, the nearest row first
    # What that leaves still follows its own fading mean, where a slow wander lies under quick noise.
    slow_weight: float = 0.0
    slow_rows: float = 0.0


@dataclass(frozen=True)
class Whitener:
    """Takes from each row what earlier ones predict, so that slow wandering cannot pose as a relation."""

    memory: NoiseMemory
    weights: Floats  # per row: 0 where it or a row that it needs is unknown, and under 1 for an outlier

    @classmethod
    def of(cls, residual: Floats, misfit: float, *, slow: bool = False) -> "Whitener":
        """`misfit` is a variance: no model of a plant is exact, so no row is trusted more closely than that.

        Without `slow`, it treats a series alike however that is shifted in time.
        """
        known = ~np.isnan(residual)
        order = min(_MOST_ORDER, max(1, int(known.sum()) // _ROWS_PER_COEFFICIENT))
        while order and _with_past(known, order).sum() < _KEPT_ROWS * known.sum():
            order -= 1
        covariance = autocovariance(residual, order)
        covariance[0] += misfit
        quick = cls.given(NoiseMemory(coefficients=_autoregression(covariance)), residual, np.sqrt(misfit))
        return quick._with_slow_part(np.nan_to_num(residual - residual[known].mean())) if slow else quick

    @classmethod
    def given(cls, memory: NoiseMemory, residual: Floats, least_spread: float = 0.0) -> "Whitener":
        usable = _with_past(~np.isnan(residual), len(memory.coefficients))
        plain = cls(memory, usable.astype(float))
        if not usable.any():
            return plain
        errors = plain.filtered(np.nan_to_num(residual))
        sizes = np.abs(errors - np.median(errors[usable]))
        # From a high quantile: a KPI that often stands still would make every move an outlier by its median.
        limit = _OUTLIER * max(float(np.quantile(sizes[usable], 0.9)) / 1.645, least_spread)
        if not 0 < limit < np.inf:
            return plain
        return cls(memory, plain.weights * np.sqrt(limit / np.maximum(sizes, limit)))

    def _with_slow_part(self, residual: Floats) -> "Whitener":
        left, best, memory = self(residual), _SLOW_CHI_SQUARE, self.memory
        for rows in (rows for rows in _SLOW_ROWS if 10 * rows < self.n_rows and left.any()):
            past = self._fading_mean(left, rows)
            weight = float(
                np.clip(past @ left / max(float(past @ past), np.finfo(float).tiny), 0, _MOST_SLOW_WEIGHT)
            )
            if (chi_square := weight**2 * float(past @ past) / float(left @ left) * self.n_rows) > best:
                best, memory = (
                    chi_square,
                    self.memory.model_copy(update={"slow_weight": weight, "slow_rows": rows}),
                )
        return Whitener(memory, self.weights)

    def _fading_mean(self, values: Floats, rows: float) -> Floats:
        before = np.zeros_like(values)
        before[..., 1:] = values[..., :-1]
        return smoothed(before, rows) * (self.weights > 0)

    def filtered(self, values: Floats) -> Floats:
        """By the autoregression alone."""
        return self._apply(values, self.weights[:0], 0.0)

    def __call__(self, values: Floats) -> Floats:
        return self._apply(values, self.weights, self.memory.slow_weight)

    def _apply(self, values: Floats, weights: Floats, slow_weight: float) -> Floats:
        series, out = _as_series(values), np.empty(values.shape)
        kept = retention(self.memory.slow_rows)
        _whiten(
            series, self.memory.coefficients, weights, float(slow_weight), kept, out.reshape(series.shape)
        )
        return out

    @cached_property
    def level(self) -> Floats:
        """A constant, whitened."""
        return self(np.ones(len(self.weights)))

    @cached_property
    def n_rows(self) -> int:
        return int(np.count_nonzero(self.weights))


def _with_past(known: Flags, order: int) -> Flags:
    usable = known.copy()
    for lag in range(1, order + 1):
        usable[lag:] &= known[:-lag]
        usable[:lag] = False
    return usable


def _autoregression(covariance: Floats) -> Floats:
    """Levinson's recursion. It ends early where gaps have made the covariances impossible together."""
    coefficients, error = np.zeros(0), covariance[0]
    for order in range(1, len(covariance)):
        step = (covariance[order] - coefficients @ covariance[order - 1 : 0 : -1]) / error if error > 0 else 1
        if abs(step) >= 1:
            break
        coefficients, error = np.r_[coefficients - step * coefficients[::-1], step], error * (1 - step**2)
    return coefficients
