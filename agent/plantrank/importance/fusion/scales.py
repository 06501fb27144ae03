"""Put vectors on one scale: for the whole window, and again without each block of time."""

import numpy as np

from plantrank.importance.fusion.vectors import Shuffled, Vector
from plantrank.importance.intervals import jackknife_margin, leave_one_out, ratio
from plantrank.model.problem import Floats


def effect_shares(vector: Vector) -> Floats:
    """(1 + blocks, players): each effect's standard deviation, as far as it is certain, as a share."""
    certainty = 1.0 if vector.shuffled is None else _certainty(vector.shuffled)
    return shares(face_shares(vector) * certainty)


def face_shares(vector: Vector) -> Floats:
    """(1 + blocks, players): the same, with every effect taken at face value."""
    return shares(np.sqrt(np.maximum(_means(vector.variance, vector.rows), 0)))


def min_max_scaled(vector: Vector) -> Floats:
    """(1 + blocks, players): the paper's measure, on the paper's scale."""
    return min_max(_means(vector.plain, vector.rows))


def shares(values: Floats) -> Floats:
    """Along the last axis. Zeros stay zeros."""
    return ratio(values, values.sum(axis=-1, keepdims=True))


def min_max(values: Floats) -> Floats:
    """From 0 to 1 along the last axis. Equal values become 1 if they are positive, and else 0."""
    span = np.ptp(values, axis=-1, keepdims=True)
    scaled = (values - values.min(axis=-1, keepdims=True)) / np.where(span > 0, span, 1)
    return np.where(span > 0, scaled, values > 0)


def _certainty(shuffled: Shuffled) -> Floats:
    """From 0 to 1: how surely the model's use of each player lowers its error, all through the window.

    A model also leans on tags that only happened to fit, slow ones above all, and SHAP reports that
    faithfully. The factor is a half where the benefit just reaches its 95% margin. It rises smoothly,
    since a threshold would make a share jump from one day to the next.
    """
    benefit = ratio(np.maximum(shuffled.rise.sum(axis=0), 0), shuffled.change.sum(axis=0))
    margin = jackknife_margin(ratio(leave_one_out(shuffled.rise.T), leave_one_out(shuffled.change.T)))
    return ratio(benefit**4, benefit**4 + margin**4)


def _means(sums: Floats, rows: Floats) -> Floats:
    total = sums.sum(axis=0)
    return np.vstack([total / rows.sum(), (total - sums) / np.maximum(rows.sum() - rows, 1)[:, None]])
