"""Permutation importance: how much worse each tree predicts rows it never saw once a player is shuffled."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from plantrank.config.method import Preset
from plantrank.importance.intervals import jackknife_margin, leave_one_out, ratio
from plantrank.importance.trees.forests import Tree, Votes, grow_forests
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import Floats, Importance, Problem


@dataclass(frozen=True)
class Damage:
    """The rise in squared error, or in error rate for classes."""

    by_tree: Floats  # (trees, players)
    by_row: Floats  # (players, rows); over `weights` it is the mean over the trees that never saw the row
    weights: Floats  # (rows,)
    r2: float


def measure_pvim(
    problem: Problem, preset: Preset, *, settings: ForestSettings | None = None, seed: int, n_jobs: int
) -> Importance:
    """In the target's units squared, or as an error rate."""
    damage = shuffle_players(problem, preset, settings or ForestSettings(), seed, n_jobs)
    values = damage.by_tree.mean(axis=0)
    margin = jackknife_margin(ratio(leave_one_out(damage.by_row), leave_one_out(damage.weights)))
    return Importance(values, values - margin, values + margin, damage.r2)


def shuffle_players(
    problem: Problem, preset: Preset, settings: ForestSettings, seed: int, n_jobs: int
) -> Damage:
    by_tree: list[Floats] = []
    by_row, weights = np.zeros((len(problem.players), len(problem.y))), np.zeros(len(problem.y))
    votes, rng = Votes(problem), np.random.default_rng(seed)
    for trees in grow_forests(problem, preset, settings, seed, n_jobs):
        jobs = (delayed(_damage)(problem, *pair) for pair in zip(trees, rng.spawn(len(trees)), strict=True))
        results = Parallel(n_jobs, require="sharedmem", return_as="generator")(jobs)
        for tree, damage in zip(trees, results, strict=True):
            votes.add(tree)
            by_tree.append(damage.mean(axis=1))
            by_row[:, tree.unseen] += damage / len(tree.unseen)
            weights[tree.unseen] += 1 / len(tree.unseen)
    return Damage(np.array(by_tree), by_row, weights, votes.r2())


def _damage(problem: Problem, tree: Tree, rng: np.random.Generator) -> Floats:
    """(players, unseen rows). A player's columns are shuffled together."""
    x, actual = tree.x[tree.unseen], problem.y[tree.unseen]
    donated = tree.x[rng.permutation(tree.donors)[: len(x)]]
    intact = _errors(tree, x, actual)
    damage = np.zeros((len(problem.players), len(x)))
    for player in np.unique(problem.player_of[tree.nodes.feature[tree.nodes.feature >= 0]]):
        columns = np.flatnonzero(problem.player_of == player)
        kept = x[:, columns]
        x[:, columns] = donated[:, columns]
        damage[player] = _errors(tree, x, actual) - intact
        x[:, columns] = kept
    return damage


def _errors(tree: Tree, x: NDArray[np.float32], actual: Floats) -> Floats:
    predicted = tree.predict(x)
    if tree.classes is None:
        return (predicted[:, 0] - actual) ** 2
    return (tree.classes[predicted.argmax(axis=1)] != actual).astype(np.float64)
