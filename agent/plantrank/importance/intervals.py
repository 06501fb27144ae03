"""95% intervals for a ratio of sums over rows in time order, by leaving out one stretch at a time.

Neighbouring rows err together, so the stretches are long: a twentieth of the rows each.
"""

import numpy as np
from scipy.special import stdtrit

from plantrank.model.problem import Floats

N_STRETCHES = 20


def leave_one_out(parts: Floats) -> Floats:
    """(..., rows or blocks) to (..., stretches): the sum of all that lies outside each stretch."""
    n_parts = parts.shape[-1]
    n_stretches = min(N_STRETCHES, n_parts)
    stretches = np.add.reduceat(parts, np.arange(n_stretches) * n_parts // n_stretches, axis=-1)
    return stretches.sum(axis=-1, keepdims=True) - stretches


def jackknife_margin(estimates: Floats) -> Floats:
    """Half the interval's width, from (..., stretches) estimates that each lack one stretch."""
    n = estimates.shape[-1]
    return stdtrit(n - 1, 0.975) * np.sqrt((n - 1) * estimates.var(axis=-1))


def ratio(numerator: Floats, denominator: Floats | float) -> Floats:
    """Zero where there is nothing to divide by: a stretch over which the target never moved, say."""
    positive = np.asarray(denominator) > 0
    return numerator * positive / np.where(positive, denominator, 1)
