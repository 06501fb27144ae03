"""Small forests and boosted trees that are kept, to predict any rows and give their exact SHAP values."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from plantrank.importance.fusion.trees.growing import LEAF, N_BINS, Growth, Trees, Workspace, grow_trees
from plantrank.importance.fusion.trees.reading import (
    PREDICTED_ROWS,
    Singles,
    add_predictions,
    add_shap_values,
)
from plantrank.model.forest.binning import bin_numbers
from plantrank.model.problem import Floats, Indices

__all__ = ["Binned", "Ensemble", "Growth", "bin_columns", "grow_ensemble"]


@dataclass(frozen=True)
class Binned:
    bins: NDArray[np.uint8]  # (rows, columns)
    thresholds: Singles  # (columns, bins): midway from each bin's highest value to the next one's lowest


def bin_columns(x: Singles) -> Binned:
    bins = np.column_stack([bin_numbers(column, N_BINS) for column in x.T])
    thresholds = np.full((x.shape[1], N_BINS), np.inf, np.float32)
    for own, values, column in zip(thresholds, np.sort(x.T), bins.T, strict=True):
        starts = np.cumsum(np.bincount(column))[:-1]
        below, above = values[starts - 1], values[starts]
        own[: len(starts)] = np.minimum((below + above) / 2, np.nextafter(above, below))
    return Binned(bins, thresholds)


@dataclass(frozen=True)
class Ensemble:
    level: float
    trees: Trees
    depth: int

    def predict(self, x: Singles) -> Floats:
        predictions = np.full(len(x), self.level)
        add_predictions(self.trees, _by_column(x), np.empty(PREDICTED_ROWS, np.int32), predictions)
        return predictions

    def shap_values(self, x: Singles) -> Floats:
        """(rows, columns). As in Tree SHAP, a column that is absent sends a row both ways."""
        (n_rows, n_columns), n_leaves = x.shape, self.trees.value.shape[1]
        values, boxes = np.zeros((n_columns, n_rows)), np.empty((n_leaves, n_columns, 3), np.float32)
        points = _gauss_points((min(self.depth, n_columns) + 1) // 2)
        add_shap_values(self.trees, _by_column(x), points, boxes, np.empty(n_rows, np.float32), values)
        return values.T


def grow_ensemble(
    binned: Binned, target: Floats, draws: Indices, n_trees: int, growth: Growth, seed: int
) -> Ensemble:
    """`draws` is (samples, rows), which the trees take in turn. `target` is about standardised."""
    level, n_columns, shape = float(target[draws].mean()), binned.bins.shape[1], (n_trees, growth.n_leaves)
    trees = Trees(
        np.zeros(n_trees, np.int32), *np.zeros((2, *shape), np.int32), *np.zeros((3, *shape), np.float32)
    )
    work = Workspace(
        residual=target - level,
        rows=np.empty(draws.shape[1], np.uint32),
        columns=np.arange(n_columns, dtype=np.uint32),
        histograms=np.empty((growth.n_leaves, n_columns * N_BINS), np.int64),
        leaves=np.zeros(growth.n_leaves, LEAF),
    )
    n_grown = grow_trees(binned.bins, binned.thresholds, draws.astype(np.uint32), growth, seed, work, trees)
    return Ensemble(level, trees._replace(n_leaves=trees.n_leaves[:n_grown]), growth.depth)


def _by_column(x: Singles) -> Singles:
    return np.ascontiguousarray(x.T, np.float32)


@cache
def _gauss_points(n_points: int) -> Floats:
    """(places, weights) on [0, 1], which integrate a polynomial of degree below 2 * n_points exactly."""
    places, weights = np.polynomial.legendre.leggauss(n_points)
    return np.array([(places + 1) / 2, weights / 2])
