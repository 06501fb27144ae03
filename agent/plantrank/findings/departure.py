"""The one test behind KPI shift and ranking drift: do per-block values depart from the baseline's?

A window's value is the mean of its blocks. It departs when it is far from the baseline's mean, measured
against the largest of three doubts: its own block error, the spread between the baseline's windows,
and the baseline's block errors scaled by how much they understate that spread on this plant.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from scipy import special

from plantrank.importance.problem import Floats

MIN_HISTORY = 4
HOLD = 0.45  # an open finding lasts while its strength stays above this; it was raised at 1
_BORROWED_DOF = 12  # what the block errors add to the few degrees of freedom between windows
_MOST_DOF = 30  # more history never makes a plant's tails normal
_LOOKS_PER_SPAN = 4  # overlapping windows give about this many independent chances per span
_YEAR = timedelta(days=365)


@dataclass(frozen=True)
class Estimate:
    """Means over blocks, and their variances. History has one more axis, first: its windows."""

    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, blocks: Floats) -> "Estimate":
        """`blocks` is (..., blocks, values). Neighbouring blocks that agree count as fewer blocks."""
        mean = blocks.mean(axis=-2)
        spread = blocks - mean[..., None, :]
        squares = (spread**2).sum(axis=-2)
        products = (spread[..., 1:, :] * spread[..., :-1, :]).sum(axis=-2)
        likeness = np.clip(products / np.maximum(squares, np.finfo(float).tiny), 0, 0.8)
        n_blocks = blocks.shape[-2]
        return cls(mean, squares / (n_blocks * (n_blocks - 1)) * (1 + likeness) / (1 - likeness))

    @classmethod
    def stack(cls, windows: "list[Estimate]") -> "Estimate":
        return cls(np.array([one.mean for one in windows]), np.array([one.variance for one in windows]))


@dataclass(frozen=True)
class Departure:
    normal: Floats  # the baseline's mean
    change: Floats
    z: Floats  # signed, on the normal scale; 0 where there is too little to judge by


def departure(now: Estimate, history: Estimate) -> Departure:
    """NaN marks a value that a window could not measure."""
    known = np.isfinite(history.mean)
    count = known.sum(axis=0)
    n = np.maximum(count, 2)
    normal = np.nansum(history.mean, axis=0) / np.maximum(count, 1)
    between = np.nansum((history.mean - normal) ** 2, axis=0) / (n - 1)
    within = np.where(known, history.variance, 0).sum(axis=0) / n
    testable = (count >= MIN_HISTORY) & np.isfinite(now.mean) & (within > 0)
    change = np.where(testable, now.mean - normal, 0.0)
    if not testable.any():
        return Departure(normal, change, np.zeros_like(change))
    understated = max(1.0, float(np.median(between[testable] / within[testable])))
    usual = np.maximum(between, understated * within)
    variance = np.where(testable, np.fmax(usual, now.variance) + usual / n, 1.0)
    tail = special.stdtr(np.minimum(n - 1 + _BORROWED_DOF, _MOST_DOF), -np.abs(change) / np.sqrt(variance))
    return Departure(normal, change, -np.sign(change) * special.ndtri(np.maximum(tail, 1e-300)))


def threshold(alerts_per_year: float, span: timedelta, n_tests: int) -> float:
    """The |z| that `n_tests` values, each over a rolling `span`, pass by chance that often."""
    chances = max(1.0, _YEAR / span * _LOOKS_PER_SPAN) * max(1, n_tests)
    return float(-special.ndtri(min(alerts_per_year / chances, 0.3) / 2))


def onset(values: Floats, normal: float) -> int:
    """The position from which `values`, to their end, differ most surely from `normal`."""
    remaining = np.cumsum((values - normal)[::-1])[::-1]
    return int(np.argmax(remaining**2 / np.arange(len(values), 0, -1)))
