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
        spread = np.ma.masked_invalid(np.clip(sample, low, high)).std(axis=0).filled(0)
        scale = np.where(high > low, spread, 1.0)
        scaled_bends = (np.reshape(bends, (len(bend_levels), x.shape[1])) - median) / scale
        return cls(low=low, high=high, median=median, scale=scale, bends=scaled_bends.T)

    @property
    def n_terms(self) -> int:
        return 1 + len(self.bends) + self.bends.size

    def scaled(self, x: Floats) -> Floats:
        reach = _REACH * (self.high - self.low)
        return np.nan_to_num((np.clip(x, self.low - reach, self.high + reach) - self.median) / self.scale)

    def design(self, x: Floats) -> Floats:
        """(rows, terms): ones, each column's straight line, then each bend, opening away from the median."""
        design, n_columns = np.ones((len(x), self.n_terms)), x.shape[1]
        line = design[:, 1 : 1 + n_columns] = self.scaled(x)
        for idx, bend in enumerate(self.bends.T, 1):
            beyond = (line - bend) * np.where(bend < 0, -1.0, 1.0)
            np.maximum(beyond, 0, out=design[:, 1 + idx * n_columns : 1 + (idx + 1) * n_columns])
        return design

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
        outside = (self._sums(y, np.setdiff1d(rows, train)) for train, _ in splits)
        self._trains = [self._equations(products - part[0], by_block - part[1]) for part in outside]
        errors = np.zeros(len(_PENALTIES))
        for (gram, moment), test in zip(self._trains, self._tests, strict=True):
            weights = np.hstack([np.linalg.solve(self._ridge(gram, size), moment) for size in _PENALTIES])
            predicted = self.curves.apply(x[test], weights).reshape(len(test), len(_PENALTIES), -1)
            errors += ((predicted - y[test, None]) ** 2).sum(axis=(0, 2))
        self._penalty = _PENALTIES[int(np.argmin(errors))]

    def held_out(self, subsets: Flags) -> Floats:
        """`subsets` is (subsets, columns). Gives (subsets, test rows in the order of the splits, outputs)."""
        per_column = 1 + self.curves.bends.shape[1]
        kept = np.column_stack([np.ones(len(subsets), dtype=bool), np.tile(subsets, per_column)])
        predictions = np.empty((len(subsets), sum(map(len, self._tests)), len(self._level)))
        parts = np.split(predictions, np.cumsum([len(test) for test in self._tests])[:-1], axis=1)
        for (gram, moment), test, part in zip(self._trains, self._tests, parts, strict=True):
            weights = _subset_weights(self._ridge(gram, self._penalty), moment, kept)
            predicted = self.curves.apply(self._x[test], np.hstack(list(weights)))
            part[:] = predicted.reshape(len(test), len(subsets), -1).transpose(1, 0, 2) + self._level
        return predictions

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

    def _ridge(self, gram: Floats, size: float) -> Floats:
        """The constant goes free, and a straight line costs a tenth of a bend."""
        per_term = np.repeat(np.r_[0.1, np.ones(self.curves.bends.shape[1])], self._x.shape[1])
        return gram + np.diag(np.r_[0.0, per_term] * size * gram[0, 0])


def _subset_weights(gram: Floats, moment: Floats, kept: Flags) -> Floats:
    """(subsets, terms, outputs). Where few terms are dropped, correcting the full fit is the smaller job."""
    inverse = np.linalg.inv(gram)
    full = inverse @ moment
    weights = np.zeros((len(kept), *moment.shape))
    for subset_idx, terms in enumerate(kept):
        if 2 * terms.sum() < len(terms):
            weights[subset_idx, terms] = np.linalg.solve(gram[np.ix_(terms, terms)], moment[terms])
        else:
            dropped = ~terms
            correction = inverse[:, dropped] @ np.linalg.solve(
                inverse[np.ix_(dropped, dropped)], full[dropped]
            )
            weights[subset_idx, terms] = (full - correction)[terms]
    return weights


def best_factor(offered: Floats, wanted: Floats) -> Floats:
    """For each of `offered` (its first axis), the multiple in [0, 1] that comes nearest to `wanted`."""
    axes = tuple(range(1, offered.ndim))
    size = np.maximum((offered**2).sum(axis=axes), np.finfo(float).tiny)
    return np.clip((offered * wanted).sum(axis=axes) / size, 0, 1)
