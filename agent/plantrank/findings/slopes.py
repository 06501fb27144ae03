"""Per-block values that show whether a tag's effect, or its movement, has changed.

Both are taken within blocks, after subtracting each block's mean, so that a slow wander or a step in
the KPI is not laid at any tag's door.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from plantrank.model.curves import CurveFits
from plantrank.model.encoding import Column
from plantrank.model.folds import MIN_BLOCKS, block_starts, blocked_folds, within_blocks
from plantrank.model.kpi_model import KpiModel
from plantrank.model.problem import Flags, Floats

MIN_ROWS = 4 * MIN_BLOCKS
_MAIN_COLUMNS, _PAIRED_COLUMNS = 20, 5
_SLOW_WEIGHT = 0.02
_MIN_MOVING_BLOCKS = 5  # a setpoint that stepped twice says nothing sure about its slope


class Directions:
    """Ways in which a column's effect can change: tilt, bend, or grow along its own curve."""

    def __init__(self, model: KpiModel, columns: Sequence[Column], influential: Flags) -> None:
        self._model = model
        self._numeric = np.array([column.state is None for column in columns], dtype=bool)
        self._curved = influential & self._numeric
        players = np.array([column.player for column in columns], dtype=object)
        self.players = np.concatenate([players, players[self._numeric], players[self._curved]])

    def at(self, x: Floats) -> Floats:
        """(rows, directions)"""
        line = self._model.curves.scaled(x)
        return np.hstack([line, np.abs(line[:, self._numeric]), self._model.parts(x)[:, self._curved]])


class FastModel:
    """How the KPI follows its main columns within blocks. Slopes are taken on what this leaves over.

    Two tags that act together make each other's slope wander, so the leading pairs have terms too.
    One fit serves every window, so that its own error cancels between them.
    """

    def __init__(self, model: KpiModel, x: Floats, y: Floats, influence: Floats) -> None:
        self._scaled = model.curves.scaled
        self._main = np.argsort(-influence, kind="stable")[:_MAIN_COLUMNS]
        self._pairs = np.array(list(combinations(self._main[:_PAIRED_COLUMNS], 2))).T
        fits = CurveFits(self._columns(x), y[:, None], blocked_folds(len(y)), _SLOW_WEIGHT)
        self._curves, self._weights = fits.curves, fits.weights_on_all_rows()[:, 0]

    def residual(self, x: Floats, y: Floats) -> Floats:
        return y - self._curves.apply(self._columns(x), self._weights)

    def _columns(self, x: Floats) -> Floats:
        scaled = self._scaled(x)
        return np.hstack([x[:, self._main], scaled[:, self._pairs[0]] * scaled[:, self._pairs[1]]])


def slope_blocks(directions: Floats, residual: Floats) -> Floats:
    """(blocks, directions): values whose mean is the residual's slope. NaN where it barely moved."""
    if len(residual) < MIN_ROWS:
        return np.full((MIN_BLOCKS, directions.shape[1]), np.nan)
    moves, left = within_blocks(directions), within_blocks(residual[:, None])
    left = np.clip(left, *np.quantile(left, [0.03, 0.97]))  # a few spikes must not decide a slope
    starts = block_starts(len(residual))
    squares, products = np.add.reduceat(moves**2, starts), np.add.reduceat(moves * left, starts)
    total = squares.sum(axis=0)
    moved = (total > 1e-18) & (total**2 >= _MIN_MOVING_BLOCKS * (squares**2).sum(axis=0))
    total = np.where(moved, total, np.nan)
    slope = products.sum(axis=0) / total
    return slope + len(starts) * (products - slope * squares) / total


def movement_blocks(values: Floats) -> Floats:
    """(blocks, values): the standard deviation inside each block."""
    starts = block_starts(len(values))
    sizes = np.diff(starts, append=len(values))
    return np.sqrt(np.add.reduceat(within_blocks(values) ** 2, starts) / sizes[:, None])
