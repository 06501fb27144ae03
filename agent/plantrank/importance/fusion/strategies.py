"""Ways to fuse importance vectors. Each chooses, player by player, which values to average."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from plantrank.errors import UsageError
from plantrank.model.problem import Flags, Floats

SIGNIFICANCE = 0.05
WHISKER = 1.5  # interquartile ranges
MODE_WIDTH = 0.05  # of the range of all vectors: values this close count as the same
ROUNDING = 1e-9  # relative; distances that differ by less are tied


def fuse(
    vectors: ArrayLike | pd.DataFrame,
    strategy: str | Callable[[Floats], ArrayLike] = "mean",
    weights: ArrayLike | None = None,
) -> Any:
    """Fuse a row per vector, already on one scale, into a value per column; a DataFrame gives a Series.

    A vector of weight 0 is left out, and the values that the strategy keeps are averaged by weight.
    A function gets the remaining rows as an array.
    """
    matrix = _numbers(vectors, "vectors")
    if matrix.ndim != 2 or matrix.size == 0:
        raise UsageError(f"vectors needs a row per vector and a column per tag, not shape {matrix.shape}.")
    row_weights = np.ones(len(matrix)) if weights is None else _checked_weights(weights, vectors, len(matrix))
    if callable(strategy):
        fused = _numbers(strategy(matrix[row_weights > 0]), "The strategy's answer")
        if fused.shape != matrix.shape[1:]:
            raise UsageError(f"The strategy must give {matrix.shape[1]} values, not shape {fused.shape}.")
    else:
        fused = (cell_weights(matrix, strategy, row_weights) * matrix).sum(axis=0)
    return pd.Series(fused, index=vectors.columns) if isinstance(vectors, pd.DataFrame) else fused


def cell_weights(vectors: Floats, strategy: str, weights: Floats) -> Floats:
    """(vectors, players): the part that each value has in its player's fused value."""
    if strategy not in STRATEGIES:
        raise UsageError(f"There is no fusion strategy {strategy!r}. Choose from {', '.join(STRATEGIES)}.")
    cells = np.zeros(vectors.shape)
    used = weights > 0
    cells[used] = STRATEGIES[strategy](vectors[used]) * (weights[used, None] / weights.max())
    return cells / cells.sum(axis=0)


def rate_votes(vectors: Floats, strategy: str) -> Flags:
    """Which vectors rank the players like most vectors do, themselves included."""
    from scipy import stats  # slow to import

    similar = np.eye(len(vectors), dtype=bool)
    for first, second in combinations(np.flatnonzero(np.ptp(vectors, axis=1) > 0), 2):
        test = getattr(stats, RANK_TESTS[strategy])(vectors[first], vectors[second])
        similar[first, second] = similar[second, first] = test.statistic > 0 and test.pvalue < SIGNIFICANCE
    return similar.mean(axis=1) > 0.5


def _rate(strategy: str, vectors: Floats) -> Flags:
    votes = rate_votes(vectors, strategy)
    return np.broadcast_to(votes[:, None] | ~votes.any(), vectors.shape)


def _all(vectors: Floats) -> Flags:
    return np.ones(vectors.shape, dtype=bool)


def _median(vectors: Floats) -> Flags:
    place = vectors.argsort(axis=0).argsort(axis=0)
    return np.abs(place - (len(vectors) - 1) / 2) < 1


def _mode(vectors: Floats) -> Flags:
    """The largest cluster of nearly equal values; among clusters as large, the nearest to the median."""
    scale = np.ptp(vectors)
    above = vectors[None] - vectors[:, None]  # (cluster's lowest value, member, player)
    members = (above >= 0) & (above <= (MODE_WIDTH + ROUNDING) * scale)
    sizes = members.sum(axis=1)
    distance = np.abs((members * vectors).sum(axis=1) / sizes - np.median(vectors, axis=0))
    distance[sizes < sizes.max(axis=0)] = np.inf
    chosen = distance <= distance.min(axis=0) + ROUNDING * scale
    return np.asarray((members & chosen[:, None]).any(axis=0))


def _box_whiskers(vectors: Floats) -> Flags:
    first, third = np.percentile(vectors, [25, 75], axis=0)
    reach = (WHISKER + ROUNDING) * (third - first)
    return (vectors >= first - reach) & (vectors <= third + reach)


def _tau(vectors: Floats) -> Flags:
    return np.column_stack([_thompson_inliers(values) for values in vectors.T])


def _thompson_inliers(values: Floats) -> Flags:
    """Drop the farthest value for as long as the modified Thompson tau test calls it an outlier."""
    kept = np.ones(len(values), dtype=bool)
    while (n := kept.sum()) > 2 and np.ptp(values[kept]) > ROUNDING * np.abs(values[kept]).max():
        t = stdtrit(n - 2, 1 - SIGNIFICANCE / 2)
        tau = t * (n - 1) / np.sqrt(n * (n - 2 + t**2))
        distance = np.abs(values - values[kept].mean()) * kept
        if distance.max() <= tau * values[kept].std(ddof=1):
            break
        kept &= distance < distance.max() * (1 - ROUNDING)
    return kept


def _majority_vote(vectors: Floats) -> Flags:
    """The vectors that give a player its most common rank, or one of them if several are as common."""
    ranks = (vectors[:, None] > vectors[:, :, None]).sum(axis=2)  # tied values share the better one
    votes = (ranks[None] == ranks[:, None]).sum(axis=1)
    return votes == votes.max(axis=0)


def _numbers(values: Any, name: str) -> Floats:
    try:
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must hold only numbers, in rows of equal length: {error}") from None
    if not np.isfinite(numbers).all():
        place = np.argwhere(~np.isfinite(numbers))[0].tolist()
        raise UsageError(f"{name} has a missing or infinite value at position {place}.")
    return numbers


def _checked_weights(weights: Any, vectors: Any, n_vectors: int) -> Floats:
    if isinstance(weights, pd.Series) and isinstance(vectors, pd.DataFrame):
        weights = weights.reindex(vectors.index)
    numbers = _numbers(weights, "weights")
    if numbers.shape != (n_vectors,):
        raise UsageError(f"weights needs {n_vectors} numbers, one per vector, not shape {numbers.shape}.")
    if numbers.min() < 0 or numbers.max() == 0:
        raise UsageError("weights must not be negative, and at least one must be above 0.")
    return numbers


RANK_TESTS = {"rate_kendall": "kendalltau", "rate_spearman": "spearmanr"}  # in scipy.stats
STRATEGIES: dict[str, Callable[[Floats], Flags]] = {
    "weighted": _all,
    "mean": _all,
    "median": _median,
    "mode": _mode,
    "box_whiskers": _box_whiskers,
    "tau": _tau,
    "majority_vote": _majority_vote,
    **{name: partial(_rate, name) for name in RANK_TESTS},
}
