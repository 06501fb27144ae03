"""The one test behind KPI shift and ranking drift: do per-block values depart from the baseline's?

A window's value is the mean of its blocks. It departs when it is far from the baseline's mean, measured
against its own block error or, where that is larger, the usual spread between the baseline's windows.
A few windows give that spread only roughly, so it is steadied with their block errors, scaled by how
much those understate the spread on this plant.
"""

from dataclasses import astuple, dataclass
from datetime import timedelta

import numpy as np
from scipy import special

from plantrank.model.problem import Floats

MIN_HISTORY = 4
HOLD = 0.5  # an open finding lasts while its strength stays above this; it was raised at 1
_BORROWED_DOF = 6  # what each of a few values' block errors add to the degrees of freedom between windows
_MOST_DOF = 36  # more history never makes a plant's tails normal
_LEAST_OF_SPREAD = 0.6  # chance rarely inflates the spread between windows by more than the inverse of this
_LOOKS_PER_SPAN = 5  # overlapping windows give about this many independent chances per span
_YEAR = timedelta(days=365)


@dataclass(frozen=True)
class Estimate:
    """Means over blocks, and their variances. History has one more axis, first: its windows."""

    mean: Floats
    variance: Floats  # from differences between neighbours, so a change inside the window does not swell it
    likeness: Floats  # the correlation of neighbouring blocks, which makes the true variance larger

    @classmethod
    def of(cls, blocks: Floats) -> "Estimate":
        """`blocks` is (..., blocks, values)."""
        jitter = (np.diff(blocks, axis=-2) ** 2).mean(axis=-2) / 2
        likeness = 1 - jitter / np.maximum(blocks.var(axis=-2, ddof=1), np.finfo(float).tiny)
        return cls(blocks.mean(axis=-2), jitter / blocks.shape[-2], likeness)

    @classmethod
    def stack(cls, windows: "list[Estimate]") -> "Estimate":
        return cls(*(np.array(part) for part in zip(*map(astuple, windows), strict=True)))

    def rescaled(self, mean: Floats, slope: Floats) -> "Estimate":
        """After a transform that gives `mean`, and has this slope there."""
        return Estimate(mean, self.variance * slope**2, self.likeness)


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
    likeness = np.clip(np.where(known, history.likeness, 0).sum(axis=0) / n, 0, 0.7)
    persistence = (1 + likeness) / (1 - likeness) ** 2
    within = persistence * np.where(known, history.variance, 0).sum(axis=0) / n
    testable = (count >= MIN_HISTORY) & np.isfinite(now.mean) & (within > 0)
    change = np.where(testable, now.mean - normal, 0.0)
    if not testable.any():
        return Departure(normal, change, np.zeros_like(change))
    typical_ratio = special.chdtri(n - 1, 0.5) / (n - 1)  # of a variance from n windows to the true one
    understated = max(1.0, float(np.median((between / typical_ratio)[testable] / within[testable])))
    borrowed = _BORROWED_DOF * min(testable.sum(), 4)
    usual = ((n - 1) * between + borrowed * understated * within) / (n - 1 + borrowed)
    usual = np.maximum(usual, _LEAST_OF_SPREAD * between)
    variance = np.where(testable, np.fmax(usual, persistence * now.variance) + usual / n, 1.0)
    tail = special.stdtr(np.minimum(n - 1 + borrowed, _MOST_DOF), -np.abs(change) / np.sqrt(variance))
    return Departure(normal, change, -np.sign(change) * special.ndtri(np.maximum(tail, 1e-300)))


def threshold(alerts_per_year: float, span: timedelta, n_tests: int) -> float:
    """The |z| that `n_tests` values, each over a rolling `span`, pass by chance that often."""
    chances = max(1.0, _YEAR / span * _LOOKS_PER_SPAN) * max(1, n_tests)
    return float(-special.ndtri(min(alerts_per_year / chances, 0.3) / 2))


def onset(values: Floats, normal: float) -> int:
    """The position from which `values`, to their end, differ most surely from `normal`."""
    remaining = np.cumsum((values - normal)[::-1])[::-1]
    return int(np.argmax(remaining**2 / np.arange(len(values), 0, -1)))
