"""Filters along time, which is the last axis: holding, lagging, averaging and whitening."""

from dataclasses import dataclass

import numpy as np

from plantrank.model.forest.compiling import entry_point
from plantrank.model.problem import Flags, Floats

_MOST_ORDER = 6
_ROWS_PER_COEFFICIENT = 40
_KEPT_ROWS = 0.6  # whitening loses rows after each gap; its order is lowered until this share is left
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
    level = values[0]
    for row in range(len(values)):
        level = values[row] + kept * (level - values[row])
        out[row] = level


def retention(time_constant: float) -> float:
    """What a first-order lag keeps of its level from one row to the next."""
    return float(np.exp(-1 / time_constant)) if time_constant else 0.0


def smoothed(values: Floats, time_constant: float) -> Floats:
    """One series without gaps, through a first-order lag."""
    if not time_constant:
        return values
    out = np.empty(len(values))
    _smooth(np.array(values, dtype=np.float64), retention(time_constant), out)
    return out


def shifted(values: Floats, rows: int) -> Floats:
    """As it was so many rows earlier. The first value stands in for what came before it."""
    return values[..., np.maximum(np.arange(values.shape[-1]) - rows, 0)] if rows else values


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


@dataclass(frozen=True)
class Whitener:
    """Takes from each row what earlier ones predict, so that slow wandering cannot pose as a relation."""

    coefficients: Floats  # of an autoregression, the nearest row first
    weights: Floats  # per row: 0 where it or a row that it needs is unknown, and under 1 for an outlier

    @classmethod
    def of(cls, residual: Floats, misfit: float) -> "Whitener":
        """`misfit` is a variance.

        No model of a plant is exact, so no row is trusted more closely than that.
        """
        known = ~np.isnan(residual)
        order = min(_MOST_ORDER, max(1, int(known.sum()) // _ROWS_PER_COEFFICIENT))
        while order and _with_past(known, order).sum() < _KEPT_ROWS * known.sum():
            order -= 1
        covariance = autocovariance(residual, order)
        covariance[0] += misfit
        return cls.given(_autoregression(covariance), residual, np.sqrt(misfit))

    @classmethod
    def given(cls, coefficients: Floats, residual: Floats, least_spread: float = 0.0) -> "Whitener":
        usable = _with_past(~np.isnan(residual), len(coefficients))
        plain = cls(coefficients, usable.astype(float))
        if not usable.any():
            return plain
        errors = plain(np.nan_to_num(residual))
        sizes = np.abs(errors - np.median(errors[usable]))
        # From a high quantile: a KPI that often stands still would make every move an outlier by its median.
        limit = _OUTLIER * max(float(np.quantile(sizes[usable], 0.9)) / 1.645, least_spread)
        return (
            cls(coefficients, plain.weights * np.sqrt(limit / np.maximum(sizes, limit))) if limit else plain
        )

    def filtered(self, values: Floats) -> Floats:
        """Without the weights."""
        out = values.copy()
        for lag, coefficient in enumerate(self.coefficients, 1):
            out[..., lag:] -= coefficient * values[..., :-lag]
            out[..., :lag] -= coefficient * values[..., :1]
        return out

    def __call__(self, values: Floats) -> Floats:
        out = self.filtered(values)
        out *= self.weights
        return out

    @property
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
