"""Impurity importance: each player's share of the squared error, or Gini impurity, that the splits remove."""

import numpy as np

from plantrank.config.method import Preset
from plantrank.importance.intervals import jackknife_margin, leave_one_out, ratio
from plantrank.importance.trees.forests import Tree, Votes, grow_forests
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import Floats, Importance, Problem


def measure_ivim(
    problem: Problem, preset: Preset, *, settings: ForestSettings | None = None, seed: int, n_jobs: int
) -> Importance:
    """Values sum to 1. The interval is over the folds' forests, or over the paper's one forest's trees."""
    votes, forests = Votes(problem), []
    for trees in grow_forests(problem, preset, settings or ForestSettings(), seed, n_jobs):
        forests.append(np.column_stack([_impurity_removed(problem, tree) for tree in trees]))
        for tree in trees:
            votes.add(tree)
    by_forest = np.column_stack([forest.sum(axis=1) for forest in forests])
    # Each fold's forest already lacks one block of time, which is what a jackknife asks for.
    partial = by_forest if len(forests) > 1 else leave_one_out(forests[0])
    values, margin = _shares(by_forest.sum(axis=1)), jackknife_margin(_shares(partial))
    return Importance(values, np.maximum(values - margin, 0), np.minimum(values + margin, 1), votes.r2())


def _impurity_removed(problem: Problem, tree: Tree) -> Floats:
    by_column = tree.nodes.compute_feature_importances(normalize=False)
    return np.bincount(problem.player_of, by_column, minlength=len(problem.players)).astype(np.float64)


def _shares(removed: Floats) -> Floats:
    return ratio(removed, removed.sum(axis=0))
