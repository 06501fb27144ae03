"""Shapley arithmetic: which coalitions to play, and the players' values from those coalitions' worth.

Worth is (coalitions, games) and values are (players, games), so blocks of time are solved side by side.
"""

import numpy as np
from scipy.special import comb

from plantrank.importance.intervals import ratio
from plantrank.model.problem import Flags, Floats


def end_coalitions(n_players: int) -> Flags:
    """Everyone, everyone but each player, each player alone, and no one. Every estimator starts so."""
    alone = np.eye(n_players, dtype=bool)
    return np.vstack([np.ones(n_players, bool), ~alone, alone, np.zeros(n_players, bool)])


def halves(worth: Floats, n_players: int) -> tuple[Floats, Floats]:
    """What each player explains alone, and what is lost without it."""
    without, alone = worth[1 : n_players + 1], worth[n_players + 1 : 2 * n_players + 1]
    return alone - worth[2 * n_players + 1], worth[0] - without


class Approximate:
    """ASVIM: the mean of each player's two halves."""

    def __init__(self, n_players: int) -> None:
        self.n_players = n_players
        self.coalitions = end_coalitions(n_players)
        self.sampling_margin: Floats = np.zeros(n_players)  # of the 95% interval, from drawing coalitions

    def fit(self, worth: Floats) -> None:
        """Learn from the whole window's game, (coalitions,), before solving any. Only sampling needs to."""

    def values(self, worth: Floats) -> Floats:
        """The means of the halves, adjusted to sum to the worth of everyone.

        A player whose halves agree is independent of the others and its mean is right, so the
        adjustment falls on each player in proportion to the gap between its halves.
        """
        alone, unique = halves(worth, self.n_players)
        raw, gaps = (alone + unique) / 2, np.abs(alone - unique)
        shares = np.where(gaps.any(axis=0), ratio(gaps, gaps.sum(axis=0)), 1 / self.n_players)
        return raw + shares * (worth[0] - worth[2 * self.n_players + 1] - raw.sum(axis=0))


class Exact(Approximate):
    """Every coalition, with Shapley's weights."""

    def __init__(self, n_players: int) -> None:
        super().__init__(n_players)
        every = (np.arange(2**n_players)[:, None] >> np.arange(n_players) & 1).astype(bool)
        sizes = every.sum(axis=1)
        self.coalitions = np.vstack([self.coalitions, every[(sizes > 1) & (sizes < n_players - 1)]])
        sizes = self.coalitions.sum(axis=1, keepdims=True)
        n_others = np.where(self.coalitions, sizes - 1, sizes)
        self._weights = np.where(self.coalitions, 1, -1) / (n_players * comb(n_players - 1, n_others))
        _, same_as, copies = np.unique(self.coalitions, axis=0, return_inverse=True, return_counts=True)
        self._weights /= copies[same_as.reshape(-1, 1)]  # with one or two players the end coalitions repeat

    def values(self, worth: Floats) -> Floats:
        return self._weights.T @ worth
