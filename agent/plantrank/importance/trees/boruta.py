"""Boruta: a player scores a hit when it beats every shadow, a meaningless, shuffled copy of a player."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import bdtr

from plantrank.config.method import Preset
from plantrank.importance.intervals import N_STRETCHES, ratio
from plantrank.importance.trees.pvim import shuffle_players
from plantrank.model.folds import N_FOLDS
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import Importance, Indices, Problem

Decision = Literal["confirmed", "tentative", "rejected"]

MAX_TRIALS = 30
MIN_SHADOWS = 10
SIGNIFICANCE = 0.01  # for all the players together


@dataclass(frozen=True)
class BorutaImportance(Importance):
    """`values` are median scores: permutation importance over its spread between trees."""

    verdicts: tuple[Decision, ...]
    hits: Indices
    trials: int


def measure_boruta(
    problem: Problem, preset: Preset, *, settings: ForestSettings | None = None, seed: int, n_jobs: int
) -> BorutaImportance:
    """Runs trials until no player is tentative, or `MAX_TRIALS`. Intervals hold 95% of the trials' scores."""
    settings, n_players = settings or ForestSettings(), len(problem.players)
    if preset == "plant":  # the folds share one trial's trees
        settings = replace(settings, n_estimators=-(-settings.n_estimators // N_FOLDS))
    rng = np.random.default_rng(seed)
    hits, scores, r2s = np.zeros(n_players, np.intp), [], []
    for trials in range(1, MAX_TRIALS + 1):
        shadowed = _with_shadows(problem, preset, rng)
        damage = shuffle_players(shadowed, preset, settings, int(rng.integers(2**31)), n_jobs)
        score = ratio(damage.by_tree.mean(axis=0), damage.by_tree.std(axis=0))
        hits += score[:n_players] > max(score[n_players:].max(), 0)
        scores.append(score[:n_players])
        r2s.append(damage.r2)
        verdicts = decide(hits, trials)
        if "tentative" not in verdicts:
            break
    low, median, high = np.percentile(scores, [2.5, 50, 97.5], axis=0)
    return BorutaImportance(median, low, high, float(np.median(r2s)), verdicts, hits, trials)


def decide(hits: Indices, trials: int) -> tuple[Decision, ...]:
    """A binomial test of each player's hits against a fair coin."""
    level = SIGNIFICANCE / len(hits)
    so_many, so_few = bdtr(trials - hits, trials, 0.5), bdtr(hits, trials, 0.5)
    return tuple(
        "confirmed" if many < level else "rejected" if few < level else "tentative"
        for many, few in zip(so_many, so_few, strict=True)
    )


def _with_shadows(problem: Problem, preset: Preset, rng: np.random.Generator) -> Problem:
    n_players = len(problem.players)
    originals = np.arange(max(n_players, MIN_SHADOWS)) % n_players
    copied = [np.flatnonzero(problem.player_of == player) for player in originals]
    shadows = [problem.x[np.ix_(_shuffled_rows(len(problem.y), preset, rng), columns)] for columns in copied]
    columns = np.concatenate([np.arange(len(problem.columns)), *copied])
    shadow_of = np.repeat(n_players + np.arange(len(copied)), [len(each) for each in copied])
    return replace(
        problem,
        x=np.hstack([problem.x, *shadows]),
        columns=tuple(problem.columns[column] for column in columns),
        categorical=problem.categorical[columns],
        players=problem.players + tuple(f"shadow of {problem.players[player]}" for player in originals),
        player_of=np.concatenate([problem.player_of, shadow_of]),
    )


def _shuffled_rows(n_rows: int, preset: Preset, rng: np.random.Generator) -> Indices:
    """Row by row in the paper. A plant's shadows keep stretches of time whole, to wander as real tags do.

    The stretches have random lengths, or the shadow of a daily cycle could still tell the time of day.
    """
    if preset == "paper":
        return rng.permutation(n_rows)
    stretches = np.split(np.arange(n_rows), np.sort(rng.integers(n_rows + 1, size=N_STRETCHES - 1)))
    return np.concatenate([stretches[idx] for idx in rng.permutation(N_STRETCHES)])
