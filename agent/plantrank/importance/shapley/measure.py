"""Shapley value regression: each player's share of the variation that a random forest explains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from plantrank.errors import UsageError
from plantrank.importance.intervals import jackknife_margin, leave_one_out, ratio
from plantrank.importance.shapley.coalition_models import predict_coalitions
from plantrank.importance.shapley.estimators import Approximate, Exact, halves
from plantrank.importance.shapley.sampling import Sampled
from plantrank.importance.shapley.worth import held_out_target, play
from plantrank.model.folds import Split, pooled_r2
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import Flags, Floats, Importance, Problem

Method = Literal["approximate", "exact", "sampled"]

MAX_EXACT_PLAYERS = 12
BUDGET_PER_PLAYER = 16  # the default
MAX_BUDGET = 10_000


@dataclass(frozen=True)
class ShapleyImportance(Importance):
    """`values` sum to `explained`."""

    explained: float
    alone: Floats
    unique: Floats
    predictions: Floats  # (held-out rows, outputs) of the full model


def measure_shapley(
    problem: Problem,
    method: Method,
    splits: Sequence[Split],
    settings: ForestSettings,
    *,
    shrink: bool,
    budget: int | None = None,
    seed: int,
    n_jobs: int,
) -> ShapleyImportance:
    """`budget` counts the coalitions of "sampled", ASVIM's at least. `worth.play` explains `shrink`."""
    n_players = len(problem.players)
    estimator = _choose_estimator(method, n_players, budget, seed)
    game = play(problem, estimator.coalitions, splits, settings, shrink=shrink, seed=seed, n_jobs=n_jobs)
    worth = game.worth.overall
    estimator.fit(worth)
    values = estimator.values(worth[:, None])[:, 0]
    partial_games = ratio(leave_one_out(game.worth.removed), leave_one_out(game.worth.total))
    margin = np.hypot(jackknife_margin(estimator.values(partial_games)), estimator.sampling_margin)
    alone, unique = halves(worth, n_players)
    return ShapleyImportance(
        values=values,
        low=values - margin,
        high=values + margin,
        r2=pooled_r2(held_out_target(problem, splits), game.predictions),
        explained=float(worth[0]),
        alone=alone,
        unique=unique,
        predictions=game.predictions,
    )


def measure_svim(
    problem: Problem,
    splits: Sequence[Split],
    settings: ForestSettings,
    *,
    shrink: bool,
    budget: int | None,
    seed: int,
    n_jobs: int,
) -> ShapleyImportance:
    """Exact values up to 12 players, and sampled ones above that."""
    method: Method = "exact" if len(problem.players) <= MAX_EXACT_PLAYERS else "sampled"
    return measure_shapley(
        problem, method, splits, settings, shrink=shrink, budget=budget, seed=seed, n_jobs=n_jobs
    )


def held_out_r2(
    problem: Problem,
    coalitions: Flags,
    splits: Sequence[Split],
    settings: ForestSettings,
    *,
    seed: int,
    n_jobs: int,
) -> Floats:
    """The plain R² of each coalition's held-out predictions, pooled over the splits."""
    actual = held_out_target(problem, splits)
    predictions = predict_coalitions(problem, coalitions, splits, settings, seed=seed, n_jobs=n_jobs)
    return np.array([pooled_r2(actual, predicted) for predicted in predictions])


def _choose_estimator(method: Method, n_players: int, budget: int | None, seed: int) -> Approximate:
    if method == "approximate":
        return Approximate(n_players)
    if method == "exact":
        if n_players > MAX_EXACT_PLAYERS:
            raise UsageError(
                f"Exact Shapley values take at most {MAX_EXACT_PLAYERS} players, and there are {n_players}. "
                'Use method="sampled", or group linked tags.'
            )
        return Exact(n_players)
    if budget is None:
        budget = min(BUDGET_PER_PLAYER * n_players, MAX_BUDGET)
    if budget > MAX_BUDGET:
        raise UsageError(f"budget must be at most {MAX_BUDGET:,} coalitions, not {budget:,}.")
    covers_all = max(budget, 2 * n_players + 2) >= 2**n_players
    return Exact(n_players) if covers_all else Sampled(n_players, budget, seed)
