"""A model that predicts the KPI: one smooth curve per column, and a small forest for what is left.

A forest alone flattens at the edges of its data and blurs linked tags. Curves alone miss interactions.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plantrank.importance.folds import Split, blocked_folds
from plantrank.importance.forest import ForestSettings, predict_held_out
from plantrank.importance.problem import Floats, Indices, Problem

_FOREST = ForestSettings(n_estimators=24, max_features=0.4, min_samples_leaf=8)
_FOREST_ROWS = 6000
_MIN_FOREST_WEIGHT = 0.15  # below it the forest is not worth growing again
_PENALTIES = (1e-5, 1e-3, 1e-2, 1e-1, 1.0)  # on a curve's bends, per row
_MOST_BENDS = 6
_MOST_TERMS = 1000
_CHUNK_ROWS = 4096
_REACH = 0.25  # of a column's range: how far past it a curve goes on straight


@dataclass(frozen=True)
class Curves:
    """The terms of a broken line per column. A missing value counts as the column's median."""

    low: Floats
    high: Floats
    median: Floats
    scale: Floats
    bends: Floats  # (columns, bends), in scaled units

    @classmethod
    def spanning(cls, x: Floats) -> "Curves":
        n_bends = int(np.clip(_MOST_TERMS // max(1, x.shape[1]) - 1, 0, _MOST_BENDS))
        sample = x[:: max(1, len(x) // 20_000)]
        sample = np.where(np.isnan(sample).all(axis=0), 0.0, sample)
        levels = [0.0005, 0.9995, 0.5, *np.linspace(0, 1, n_bends + 2)[1:-1]]
        low, high, median, *bends = np.nanquantile(sample, levels, axis=0).reshape(len(levels), -1)
        spread = np.nanstd(np.clip(sample, low, high), axis=0)
        scale = np.where(high > low, spread, 1.0)
        return cls(low, high, median, scale, ((np.reshape(bends, (n_bends, x.shape[1])) - median) / scale).T)

    def scaled(self, x: Floats) -> Floats:
        reach = _REACH * (self.high - self.low)
        return np.nan_to_num((np.clip(x, self.low - reach, self.high + reach) - self.median) / self.scale)

    def terms(self, x: Floats) -> Floats:
        """(rows, columns, terms): the straight line, then each bend, opening away from the median."""
        line = self.scaled(x)[:, :, None]
        outward = np.where(self.bends < 0, -1.0, 1.0)
        return np.concatenate([line, np.maximum(outward * (line - self.bends), 0)], axis=2)

    def design(self, x: Floats) -> Iterator[tuple[slice, Floats]]:
        """The terms side by side, after a column of ones, a few thousand rows at a time."""
        for first in range(0, len(x), _CHUNK_ROWS):
            rows = slice(first, first + _CHUNK_ROWS)
            terms = self.terms(x[rows])
            yield rows, np.column_stack([np.ones(len(terms)), terms.reshape(len(terms), -1)])

    def apply(self, x: Floats, weights: Floats) -> Floats:
        return np.concatenate([design @ weights for _, design in self.design(x)])


@dataclass(frozen=True)
class KpiModel:
    curves: Curves
    weights: Floats  # the constant, then each column's terms
    forest_x: Floats
    forest_y: Floats  # what the curves leave unexplained
    forest_weight: float
    held_out: Floats  # each training row's prediction by a model that did not see its stretch of time

    def parts(self, x: Floats) -> Floats:
        """(rows, columns): what each column's curve adds to the prediction."""
        terms = self.curves.terms(x)
        return np.einsum("rct,ct->rc", terms, self.weights[1:].reshape(terms.shape[1:]))

    def predict(self, x: Floats) -> Floats:
        prediction = self.curves.apply(x, self.weights)
        if not self.forest_weight:
            return prediction
        n_train = len(self.forest_x)
        rows = np.arange(n_train + len(x))
        y = np.concatenate([self.forest_y, np.zeros(len(x))])
        rest = _forest(np.vstack([self.forest_x, x]), y, [(rows[:n_train], rows[n_train:])])
        return prediction + self.forest_weight * rest


def fit_kpi_model(x: Floats, y: Floats) -> KpiModel:
    """`x` is numeric, in time order, and may have missing values or no columns."""
    curves, folds = Curves.spanning(x), blocked_folds(len(y))
    weights, held_out = _fit_curves(curves, x, y, [test for _, test in folds])
    left = y - curves.apply(x, weights)
    every = -(-len(y) // _FOREST_ROWS)
    weight = 0.0
    if x.shape[1]:
        rest = _forest(x, left, [(_thinned(train, every), test) for train, test in folds])
        best = float(np.clip(rest @ (y - held_out) / max(rest @ rest, np.finfo(float).tiny), 0, 1))
        weight = best if best >= _MIN_FOREST_WEIGHT else 0.0
        held_out = held_out + weight * rest
    kept = _thinned(np.arange(len(y)), every)
    return KpiModel(curves, weights, x[kept], left[kept], weight, held_out)


def _thinned(rows: Indices, every: int) -> Indices:
    # At random: every nth row could keep step with a daily cycle and see only some of its hours.
    return np.sort(np.random.default_rng(0).choice(rows, len(rows) // every, replace=False))


def _fit_curves(curves: Curves, x: Floats, y: Floats, folds: list[Indices]) -> tuple[Floats, Floats]:
    """Ridge regression with the penalty that predicts held-out folds best, and those predictions."""
    level = y.mean()
    sums = [_normal_equations(curves, x[fold], y[fold] - level) for fold in folds]
    gram, moment = sum(part[0] for part in sums), sum(part[1] for part in sums)
    shape = np.r_[0.0, np.tile(np.r_[0.1, np.ones(curves.bends.shape[1])], x.shape[1])]

    def solve(gram: Floats, moment: Floats) -> Floats:
        ridge = np.diag(shape * gram[0, 0])
        weights = np.column_stack([np.linalg.solve(gram + size * ridge, moment) for size in _PENALTIES])
        weights[0] += level
        return weights

    candidates = np.concatenate(
        [
            curves.apply(x[fold], solve(gram - fold_gram, moment - fold_moment))
            for fold, (fold_gram, fold_moment) in zip(folds, sums, strict=True)
        ]
    )
    best = int(np.argmin(((candidates - y[:, None]) ** 2).sum(axis=0)))
    return solve(np.asarray(gram), np.asarray(moment))[:, best], candidates[:, best]


def _normal_equations(curves: Curves, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    n_terms = 1 + curves.bends.size + x.shape[1]
    gram, moment = np.zeros((n_terms, n_terms)), np.zeros(n_terms)
    for rows, design in curves.design(x):
        gram += design.T @ design
        moment += design.T @ y[rows]
    return gram, moment


def _forest(x: Floats, y: Floats, splits: list[Split]) -> Floats:
    n_columns = x.shape[1]
    problem = Problem(
        x, y, ("",) * n_columns, np.zeros(n_columns, dtype=bool), ("all",), np.zeros(n_columns, dtype=np.intp)
    )
    everyone = np.ones((1, 1), dtype=bool)
    return predict_held_out(problem, everyone, splits, _FOREST, seed=0, n_jobs=1)[0, :, 0].astype(np.float64)
