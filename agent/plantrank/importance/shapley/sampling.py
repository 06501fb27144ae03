"""Shapley values from a sample of the coalitions, by Bayesian quadrature.

Any game is a sum of pieces, each earned by the coalitions that hold at least one player of some set, and
Shapley's rule shares each piece equally within its set. Linked tags are such a set: any one of them explains
the same variation. Take the pieces as independent normal variables, larger for sets of players whose ASVIM
halves disagree. Worth and values are then jointly normal, so the values' mean and spread, given the
coalitions played, are one linear solve. The prior is centred so that ASVIM's coalitions give ASVIM's answer.

Only the contrast between a coalition and its complement bears on Shapley values, so they are played in pairs.
"""

from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import roots_sh_legendre

from plantrank.importance.intervals import ratio
from plantrank.importance.shapley.estimators import Approximate, halves
from plantrank.model.problem import Flags, Floats

_LEAST_LINK = 0.05  # halves that agree make links unlikely, not impossible
_SET_RATES = (0.5, 2.0)  # small and large sets: the most linked player stays out with chance exp(-rate)
_OWN_VARIANCE = 3e-3  # of the piece that each player earns alone
_NOISE = 3e-3  # variance of a contrast, from the forests' own randomness


class Sampled(Approximate):
    """ASVIM's coalitions, then random pairs up to `budget`."""

    def __init__(self, n_players: int, budget: int, seed: int) -> None:
        super().__init__(n_players)
        n_ends = len(self.coalitions)
        drawn = _draw_sides(n_players, max(0, budget - n_ends) // 2, np.random.default_rng(seed))
        self.coalitions = np.vstack([self.coalitions, drawn, ~drawn])
        players, pairs = np.arange(n_players), n_ends + np.arange(len(drawn))
        self._sides = np.r_[0, 1 + players, pairs]
        self._complements = np.r_[n_ends - 1, 1 + n_players + players, len(drawn) + pairs]

    def fit(self, worth: Floats) -> None:
        alone, unique = halves(worth, self.n_players)
        gaps = np.abs(alone - unique)
        prior = _prior(self.coalitions[self._sides], links=_LEAST_LINK + ratio(gaps, gaps.max()))
        contrasts = self._contrasts(worth)
        self._at_ends = prior.given(contrasts[: self.n_players + 1])
        self._at_all = prior.given(contrasts)
        # The values' sum is certain, which leaves the covariance singular; adding ones mends just that.
        self._unlearned = np.linalg.solve(self._at_ends.covariance + 1, self._at_all.covariance).T
        variance = self._at_all.scale * np.diag(self._at_all.covariance)
        self.sampling_margin = 1.96 * np.sqrt(np.maximum(variance, 0))

    def values(self, worth: Floats) -> Floats:
        """Moves from ASVIM's answer toward the posterior mean, by the share of the variance learned."""
        start, contrasts = super().values(worth), self._contrasts(worth)
        from_ends = self._at_ends.weights @ contrasts[: self.n_players + 1]
        mean = self._at_all.weights @ contrasts + self._unlearned @ (start - from_ends)
        learned = 1 - np.trace(self._at_all.covariance) / np.trace(self._at_ends.covariance)
        return start + learned * (mean - start)

    def _contrasts(self, worth: Floats) -> Floats:
        return worth[self._sides] - worth[self._complements]


def _draw_sides(n_players: int, n_pairs: int, rng: np.random.Generator) -> Flags:
    """The smaller side of distinct pairs. Sizes take turns, small ones more often, while they last."""
    sizes = np.arange(2, n_players // 2 + 1)
    room = [
        min(n_pairs, comb(n_players, size) // (2 if 2 * size == n_players else 1)) for size in sizes.tolist()
    ]
    turns = np.concatenate([[], *((np.arange(n) + 0.5) * size for size, n in zip(sizes, room, strict=True))])
    drawn: dict[bytes, Flags] = {}
    for size in np.repeat(sizes, room)[np.argsort(turns, kind="stable")[:n_pairs]]:
        n_before = len(drawn)
        while len(drawn) == n_before:
            side = rng.permutation(n_players) < size
            drawn.setdefault((side ^ side[0]).tobytes(), side)  # the same key as its complement's
    return np.array(list(drawn.values()), dtype=bool).reshape(-1, n_players)


@dataclass(frozen=True)
class _Posterior:
    weights: Floats  # (players, contrasts)
    covariance: Floats  # (players, players), in units of `scale`
    scale: float


@dataclass
class _Prior:
    """Covariances, up to one common scale."""

    contrasts: Floats  # (contrasts, contrasts)
    cross: Floats  # (contrasts, players)
    values: Floats  # (players, players)

    def given(self, first_contrasts: Floats) -> _Posterior:
        n = len(first_contrasts)
        factor = cho_factor(self.contrasts[:n, :n])
        weights = cho_solve(factor, self.cross[:n]).T
        scale = first_contrasts @ cho_solve(factor, first_contrasts) / n
        covariance = self.values - weights @ self.cross[:n]
        centring = np.eye(len(covariance)) - 1 / len(covariance)  # the sum is known; quadrature blurs that
        return _Posterior(weights, centring @ covariance @ centring, float(scale))

    def add_sets(self, sides: Flags, cost: Floats) -> None:
        """Add pieces whose variance is their set's chance, when each player stays out with chance exp(-cost).

        A coalition misses a set with chance exp(-its players' cost). A player's share of a piece, 1 / size,
        is the integral of q**(size - 1) over [0, 1], and its square is that of -log(q) * q**(size - 1).
        """
        roots, weights = roots_sh_legendre(len(cost) + 64)
        q, weights = roots**2, 2 * roots * weights  # squared, to tame the logarithm
        chance = -np.expm1(-cost)
        terms = 1 - chance * (1 - q[:, None])  # (nodes, players): the mean of q**(player is in the set)
        odds = chance / terms
        for missed, sign in ((~sides, 1), (sides, -1)):
            missed_cost = missed @ cost
            for other, other_sign in ((~sides, 1), (sides, -1)):
                joint = (missed * cost) @ other.T
                joint -= missed_cost[:, None]
                joint -= other @ cost
                np.exp(joint, out=joint)
                joint *= sign * other_sign
                self.contrasts += joint
            products = np.exp(~missed @ np.log(terms).T - missed_cost[:, None]) * weights
            self.cross += sign * ~missed * (products @ odds)
        squared = -np.log(q) * weights * terms.prod(axis=1)
        shared = odds.T * (squared * q) @ odds
        np.fill_diagonal(shared, squared @ odds)
        self.values += shared


def _prior(sides: Flags, links: Floats) -> _Prior:
    signs = np.where(sides, 1.0, -1.0)
    own = _OWN_VARIANCE * signs
    prior = _Prior(own @ signs.T, own, _OWN_VARIANCE * np.eye(len(links)))
    for rate in _SET_RATES:
        prior.add_sets(sides, rate * links)
    noisy = np.arange(1, len(sides))  # not the first, so that the values sum exactly to everyone's worth
    prior.contrasts[noisy, noisy] += _NOISE
    return prior
