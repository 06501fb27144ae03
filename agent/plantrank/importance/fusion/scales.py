"""Put vectors on one scale: for the whole window, and again without each block of time."""

import numpy as np

from plantrank.importance.fusion.vectors import Vector
from plantrank.importance.problem import Floats


def effect_shares(vector: Vector) -> Floats:
    """(1 + blocks, players): each effect's standard deviation, as a share of their sum."""
    return shares(np.sqrt(np.maximum(_means(vector.variance, vector.rows), 0)))


def min_max_scaled(vector: Vector) -> Floats:
    """(1 + blocks, players): the paper's measure, on the paper's scale."""
    return min_max(_means(vector.plain, vector.rows))


def shares(values: Floats) -> Floats:
    """Along the last axis. Zeros stay zeros."""
    total = values.sum(axis=-1, keepdims=True)
    return values / np.where(total > 0, total, 1)


def min_max(values: Floats) -> Floats:
    """From 0 to 1 along the last axis. Equal values become 1 if they are positive, and else 0."""
    span = np.ptp(values, axis=-1, keepdims=True)
    scaled = (values - values.min(axis=-1, keepdims=True)) / np.where(span > 0, span, 1)
    return np.where(span > 0, scaled, values > 0)


def _means(sums: Floats, rows: Floats) -> Floats:
    total = sums.sum(axis=0)
    return np.vstack([total / rows.sum(), (total - sums) / np.maximum(rows.sum() - rows, 1)[:, None]])
