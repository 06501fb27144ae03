"""A model that predicts the KPI: one smooth curve per column, and a small forest for what is left.

A forest alone flattens at the edges of its data and blurs linked tags. Curves alone miss interactions.
"""

from dataclasses import dataclass

import numpy as np

from plantrank.model.curves import CurveFits, Curves, best_factor
from plantrank.model.folds import Split, blocked_folds
from plantrank.model.forest import ForestSettings, predict_held_out
from plantrank.model.problem import Floats, Indices, Problem

_FOREST = ForestSettings(n_estimators=24, max_features=0.4, min_samples_leaf=8)
_FOREST_ROWS = 6000
_MIN_FOREST_WEIGHT = 0.15  # below it the forest is not worth growing again


@dataclass(frozen=True)
class KpiModel:
    curves: Curves
    weights: Floats  # of `Curves.design`'s terms
    forest_x: Floats
    forest_y: Floats  # what the curves leave unexplained
    forest_weight: float
    held_out: Floats  # each training row's prediction by a model that did not see its stretch of time

    def parts(self, x: Floats) -> Floats:
        """(rows, columns): what each column's curve adds to the prediction."""
        return self.curves.parts(x, self.weights)

    def predict(self, x: Floats) -> Floats:
        rest = forest_prediction(self.forest_x, self.forest_y, x) if self.forest_weight else 0.0
        return self.curves.apply(x, self.weights) + self.forest_weight * rest


def forest_prediction(x: Floats, y: Floats, new_x: Floats) -> Floats:
    rows = np.arange(len(x) + len(new_x))
    return _forest(np.vstack([x, new_x]), np.r_[y, np.zeros(len(new_x))], [(rows[: len(x)], rows[len(x) :])])


def fit_kpi_model(x: Floats, y: Floats, slow_weight: float = 1.0) -> KpiModel:
    """`x` is numeric, in time order, and may have missing values or no columns."""
    folds = blocked_folds(len(y))
    fits = CurveFits(x, y[:, None], folds, slow_weight)
    curves, weights = fits.curves, fits.weights_on_all_rows()[:, 0]
    held_out = fits.held_out(np.ones((1, x.shape[1]), dtype=bool))[0, :, 0]
    left = y - curves.apply(x, weights)
    every = -(-len(y) // _FOREST_ROWS)
    weight = 0.0
    if x.shape[1]:
        rest = _forest(x, left, [(_thinned(train, every), test) for train, test in folds])
        best = float(best_factor(rest[None], y - held_out)[0])
        weight = best if best >= _MIN_FOREST_WEIGHT else 0.0
        held_out = held_out + weight * rest
    kept = _thinned(np.arange(len(y)), every)
    return KpiModel(curves, weights, x[kept], left[kept], weight, held_out)


def _thinned(rows: Indices, every: int) -> Indices:
    # At random: every nth row could keep step with a daily cycle and see only some of its hours.
    return np.sort(np.random.default_rng(0).choice(rows, len(rows) // every, replace=False))


def _forest(x: Floats, y: Floats, splits: list[Split]) -> Floats:
    n_columns = x.shape[1]
    problem = Problem(
        x, y, ("",) * n_columns, np.zeros(n_columns, dtype=bool), ("all",), np.zeros(n_columns, dtype=np.intp)
    )
    everyone = np.ones((1, 1), dtype=bool)
    return predict_held_out(problem, everyone, splits, _FOREST, seed=0, n_jobs=1)[0, :, 0].astype(np.float64)
