"""How far importance vectors agree: the part of their shares that two of them have in common."""

from dataclasses import dataclass

import numpy as np

from plantrank.model.problem import Floats

AGREED = 0.75
SMALL_SHARE = 0.05  # differences are judged against at least this much, so 0.001 agrees with 0.003


@dataclass(frozen=True)
class Agreement:
    overall: float
    by_player: Floats


def measure_agreement(shares: Floats, weights: Floats) -> Agreement | None:
    """Overall and per player, from 0 to 1, over all pairs of vectors by weight. None without a pair."""
    pair_weights = np.triu(np.outer(weights, weights), 1)
    if not pair_weights.any():
        return None
    pair_weights /= pair_weights.sum()
    apart = np.tensordot(pair_weights, np.abs(shares[:, None] - shares))
    larger = np.tensordot(pair_weights, np.maximum(shares[:, None], shares))
    overall = float(np.clip(1 - apart.sum() / 2, 0, 1))
    return Agreement(overall, np.clip(1 - apart / np.maximum(larger, SMALL_SHARE), 0, 1))
