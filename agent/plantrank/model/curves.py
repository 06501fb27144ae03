"""An additive model: one broken line per column, fitted by ridge regression.

It is what a forest lacks on slow data: it needs few independent rows, and it carries a trend a little
past the edge of the training rows, where a forest goes flat.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantrank.model.folds import Split, block_of_rows
from plantrank.model.problem import Flags, Floats, Indices
from plantrank.model.stored import Array, Stored

# Over one window any two slow series correlate by chance, so the curves learn mostly from what moves
# within blocks.
_SLOW_WEIGHT = 0.1
_PENALTIES = (1e-5, 1e-3, 1e-2, 1e-1, 1.0)  # on a curve's bends, per row
_MOST_BENDS = 6
_MOST_TERMS = 1000
_CHUNK_ROWS = 512
_REACH = 0.25  # of a column's range: how far past it a curve goes on straight


class Curves(Stored):
    """The terms of a broken line per column. A missing value counts as the column's median."""

    low: Array
    high: Array
    median: Array
    scale: Array
    bends: Array  # (columns, bends), in scaled units

    @classmethod
    def spanning(cls, x: Floats, bend_levels: Sequence[float] | None = None) -> "Curves":
        """The lines bend at these quantiles, or at as many even ones as the number of columns allows."""
        if bend_levels is None:
            n_bends = int(np.clip(_MOST_TERMS // max(1, x.shape[1]) - 1, 0, _MOST_BENDS))
            bend_levels = np.linspace(0, 1, n_bends + 2)[1:-1].tolist()
        sample = np.sort(x[:: max(1, len(x) // 20_000)], axis=0)
        n_known = np.count_nonzero(~np.isnan(sample), axis=0)
        places = np.outer([0.0005, 0.9995, 0.5, *bend_levels], np.maximum(n_known - 1, 0))
        low, high, median, *bends = np.nan_to_num(np.take_along_axis(sample, places.round().astype(int), 0))
        spread = np.std(np.clip(sample, low, high), axis=0, where=~np.isnan(sample) | (n_known == 0))
        scale = np.where(high > low, spread, 1.0)
        scaled_bends = (np.reshape(bends, (len(bend_levels), x.shape[1])) - median) / scale
        return cls(low=low, high=high, median=median, scale=scale, bends=scaled_bends.T)

    @property
    def n_terms(self) -> int:
        return 1 + len(self.bends) + self.bends.size

    def scaled(self, x: Floats) -> Floats:
        reach = _REACH * (self.high - self.low)
        line = (np.clip(x, self.low - reach, self.high + reach) - self.median) / self.scale
        line[np.isnan(line)] = 0
        return line

    def design(self, x: Floats) -> Floats:
        """(rows, terms): ones, each column's straight line, then each bend, opening away from the median."""
        n_columns = x.shape[1]
        terms = np.empty((self.n_terms, len(x)))  # a term's rows lie together, which is far faster to fill
        terms[0], terms[1 : 1 + n_columns] = 1, self.scaled(x).T
        bends, beyond = (
            self.bends.T[..., None],
            terms[1 + n_columns :].reshape(self.bends.shape[1], n_columns, len(x)),
        )
        np.subtract(terms[1 : 1 + n_columns], bends, out=beyond)
        beyond *= np.where(bends < 0, -1.0, 1.0)
        np.maximum(beyond, 0, out=beyond)
        return terms.T

    def apply(self, x: Floats, weights: Floats) -> Floats:
        return np.concatenate([self.design(chunk) @ weights for chunk in _chunks(x)])


def _chunks(rows: NDArray[Any]) -> list[NDArray[Any]]:
    """So that the terms of one chunk stay in the processor's cache."""
    return np.split(rows, range(_CHUNK_ROWS, len(rows), _CHUNK_ROWS))


class CurveFits:
    """Fits any subset of the columns on each split, from sums that are taken once.

    The penalty is the one with which all columns together predict the test rows best.
    """

    def __init__(self, x: Floats, outputs: Floats, splits: Sequence[Split]) -> None:
        self.curves = Curves.spanning(x)
        self._x, self._level = x, outputs.mean(axis=0)
        self._tests = [test for _, test in splits]
        y, rows = outputs - self._level, np.arange(len(x))
        products, by_block = self._sums(y, rows)
        outside = (self._sums(y, np.delete(rows, train)) for train, _ in splits)
        equations = [self._equations(products - part[0], by_block - part[1]) for part in outside]
        self._grams, self._moments = (np.array(part) for part in zip(*equations, strict=True))  # by split
        tried = np.array([np.linalg.solve(self._ridge(size), self._moments) for size in _PENALTIES])
        errors = ((self._predict(tried) - y[np.concatenate(self._tests)]) ** 2).sum(axis=(1, 2))
        self._penalty = _PENALTIES[int(np.argmin(errors))]

    def held_out(self, subsets: Flags) -> Floats:
        """`subsets` is (subsets, columns). Gives (subsets, test rows in the order of the splits, outputs)."""
        per_column = 1 + self.curves.bends.shape[1]
        kept = np.column_stack([np.ones(len(subsets), dtype=bool), np.tile(subsets, per_column)])
        predictions = self._predict(_subset_weights(self._ridge(self._penalty), self._moments, kept))
        predictions += self._level
        return predictions

    def _predict(self, weights: Floats) -> Floats:
        """From (fits, splits, terms, outputs) to (fits, test rows, outputs)."""
        parts = [
            self.curves.apply(self._x[test], np.hstack(list(own))).reshape(len(test), len(weights), -1)
            for test, own in zip(self._tests, weights.swapaxes(0, 1), strict=True)
        ]
        return np.concatenate(parts).swapaxes(0, 1)

    def _sums(self, y: Floats, rows: Indices) -> tuple[Floats, Floats]:
        """Of the terms and outputs side by side: their products, and their sums by block."""
        width, blocks = self.curves.n_terms + y.shape[1], block_of_rows(len(y))
        products, by_block = np.zeros((width, width)), np.zeros((blocks[-1] + 1, width))
        for chunk in _chunks(rows):
            both, block = np.hstack([self.curves.design(self._x[chunk]), y[chunk]]), blocks[chunk]
            products += both.T @ both
            starts = np.flatnonzero(np.diff(block, prepend=-1))
            by_block[block[starts]] += np.add.reduceat(both, starts)
        return products, by_block

    def _equations(self, products: Floats, by_block: Floats) -> tuple[Floats, Floats]:
        """The normal equations, in which differences between blocks count only `_SLOW_WEIGHT`."""
        counts, n_terms = np.maximum(by_block[:, :1], 1), self.curves.n_terms
        weighted = products - (1 - _SLOW_WEIGHT) * by_block.T @ (by_block / counts)
        return weighted[:n_terms, :n_terms], weighted[:n_terms, n_terms:]

    def _ridge(self, size: float) -> Floats:
        """The constant goes free, and a straight line costs a tenth of a bend."""
        per_term = np.ones(self.curves.n_terms)
        per_term[0], per_term[1 : 1 + self._x.shape[1]] = 0.0, 0.1
        return self._grams + size * self._grams[:, :1, :1] * np.diag(per_term)


def _subset_weights(grams: Floats, moments: Floats, kept: Flags) -> Floats:
    """(subsets, splits, terms, outputs). With few terms dropped, correcting the full fit is quicker."""
    inverses = np.linalg.inv(grams)
    full = inverses @ moments
    weights = np.zeros((len(kept), *moments.shape))
    for own, terms in zip(weights, kept, strict=True):
        if 2 * terms.sum() < len(terms):
            own[:, terms] = np.linalg.solve(grams[:, terms][:, :, terms], moments[:, terms])
        else:
            dropped = inverses[:, ~terms]  # rows, which are also its columns
            correction = dropped.swapaxes(1, 2) @ np.linalg.solve(dropped[:, :, ~terms], full[:, ~terms])
            own[:, terms] = (full - correction)[:, terms]
    return weights


def best_factor(offered: Floats, wanted: Floats) -> Floats:
    """For each of `offered` (its first axis), the multiple in [0, 1] that comes nearest to `wanted`."""
    axes = tuple(range(1, offered.ndim))
    size = np.maximum((offered**2).sum(axis=axes), np.finfo(float).tiny)
    return np.clip((offered * wanted).sum(axis=axes) / size, 0, 1)
