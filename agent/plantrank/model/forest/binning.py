"""Columns as bins of 8 bits, in the order along which trees split them."""

import numpy as np
from numpy.typing import NDArray

from plantrank.model.forest.state import N_BINS
from plantrank.model.problem import Floats, Indices

_WIDTH_SHARE = 0.25  # of the bins go by value and the rest by rank, so that a long tail is not one bin


def bin_numbers(values: NDArray[np.floating], n_bins: int = N_BINS) -> NDArray[np.uint8]:
    """Bins 0, 1, ... in order of value, one for each distinct value where they fit.

    Missing values get a bin of their own beside the median's. A tree can split it off, and treats it as a
    typical value if it never saw one.
    """
    known = ~np.isnan(values)
    bins = np.zeros(len(values), np.uint8)
    if known.any():
        distinct, position = np.unique(values[known], return_inverse=True)
        bins[known] = _bin_distinct(distinct, n_bins - 1)[position]  # one is kept for missing values
        if not known.all():
            median = int(np.median(bins[known]))
            bins += bins > median
            bins[~known] = median + 1
    return bins


def _bin_distinct(distinct: NDArray[np.floating], n_bins: int) -> Indices:
    if len(distinct) <= n_bins:
        return np.arange(len(distinct))
    scaled = distinct / np.abs(distinct).max()
    by_value = (scaled - scaled[0]) / (scaled[-1] - scaled[0])
    position = _WIDTH_SHARE * by_value + (1 - _WIDTH_SHARE) * np.linspace(0, 1, len(distinct))
    slots = np.minimum((position * n_bins).astype(np.intp), n_bins - 1)
    return np.cumsum(np.diff(slots, prepend=0) > 0)


def rank_states(codes: Floats, train: Indices, train_target: Floats) -> Floats:
    """Each row's state, as its rank by the training rows' mean target.

    Missing is one more state. A state that no training row has ranks at the overall mean.
    """
    states = np.nan_to_num(codes, nan=-1).astype(np.intp) + 1
    n_states = states.max() + 1
    counts = np.bincount(states[train], minlength=n_states)
    excess = np.bincount(states[train], train_target - train_target.mean(), minlength=n_states)
    order = np.argsort(excess / np.maximum(counts, 1), kind="stable")
    return np.argsort(order).astype(np.float64)[states]
