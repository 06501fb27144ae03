"""Least squares on one split's rows. How well it fits sets the other models' penalties."""

import numpy as np

from plantrank.importance.fusion.inputs import Inputs
from plantrank.model.problem import Floats, Indices

RIDGE = 0.05  # the linear model's penalty per row, when a straight line explains nothing


def unexplained_share(inputs: Inputs, rows: Indices) -> float:
    """1 - R² on these rows, adjusted for the number of columns."""
    x, y = _centred(inputs, rows)
    slopes, _, rank, _ = np.linalg.lstsq(x.T @ x, x.T @ y, rcond=1e-10)
    freedom = len(rows) - 1 - rank
    if freedom < 1 or not y.any():
        return 1.0
    return min(1.0, float(((y - x @ slopes) ** 2).sum() / (y**2).sum() * (len(rows) - 1) / freedom))


def ridge_penalty(inputs: Inputs, rows: Indices) -> float:
    """The noisier the fit, the less linked tags may cancel each other with large opposite slopes."""
    return RIDGE * max(unexplained_share(inputs, rows), 1e-3) * len(rows)


def slopes_of(inputs: Inputs, rows: Indices, penalty: float) -> Floats:
    """(columns, outputs)."""
    x, y = _centred(inputs, rows)
    return np.asarray(np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T @ y), np.float64)


def _centred(inputs: Inputs, rows: Indices) -> tuple[Floats, Floats]:
    x, y = inputs.x[rows].astype(np.float64), inputs.y[rows]
    return x - x.mean(axis=0), y - y.mean(axis=0)
