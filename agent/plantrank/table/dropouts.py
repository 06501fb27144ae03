"""Finds a KPI's scattered zeros, which are too brief to be rests but would swamp any model of it."""

import numpy as np

from plantrank.table.arrays import Flags, Floats
from plantrank.table.witnesses import LINKED, correlations

_LOW = 0.05  # quantile of the KPI's other values
_CLEAR_OF_ZERO = 1 / 4  # of their median; the power of the wind turbine and the solar field goes far lower


def find_dropouts(kpi: Floats, others: Floats, month: int) -> Flags:
    """Zeros far from the KPI's other values, that are most of some month's variance, and that no tag shares.

    `others` has a row for each tag that could show the zeros to be real, and `month` is in rows.
    """
    zeros, sizes = kpi == 0, np.abs(kpi)
    beside = np.convolve(zeros, [1, 1, 1])[1:-1] > 0 if zeros.any() else zeros
    working = sizes[~beside & (sizes > 0)]
    if not 0 < zeros.sum() < len(working):
        return np.zeros(len(kpi), dtype=bool)
    low, middle = np.quantile(working, [_LOW, 0.5])
    months = (kpi[max(stop - month, 0) : max(stop, month)] for stop in range(len(kpi), 0, -month))
    swamped = any(
        np.nanvar(one) > 2 * one[np.abs(one) > 0].var() for one in months if np.any(np.abs(one) > 0)
    )
    shared = np.abs(correlations(others, np.where(np.isnan(kpi), np.nan, zeros))) >= LINKED
    if low < _CLEAR_OF_ZERO * middle or not swamped or shared.any():
        return np.zeros(len(kpi), dtype=bool)
    return beside & (sizes < working.min())  # with the rows that average part of one
