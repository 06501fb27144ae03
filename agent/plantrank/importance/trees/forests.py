"""scikit-learn's trees, each with the rows that it never saw: for PVIM, IVIM and Boruta."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from plantrank.config.method import Preset
from plantrank.errors import DataError
from plantrank.model.folds import MIN_ROWS, blocked_folds, pooled_r2
from plantrank.model.forest import ForestSettings
from plantrank.model.forest.binning import bin_numbers, rank_states
from plantrank.model.problem import Floats, Indices, Problem


@dataclass(frozen=True)
class Tree:
    nodes: Any  # scikit-learn's `tree_`
    x: NDArray[np.float32]  # every row, encoded as this tree learned it
    unseen: Indices
    donors: Indices  # the rows that lend their values when a player is shuffled
    classes: Indices | None  # the class code of each output of the tree

    def predict(self, x: NDArray[np.float32]) -> Floats:
        """(rows, 1) of the target, or (rows, `classes`) of probabilities."""
        return self.nodes.predict(x).reshape(len(x), -1)


def grow_forests(
    problem: Problem, preset: Preset, settings: ForestSettings, seed: int, n_jobs: int
) -> Iterator[list[Tree]]:
    """The paper's one forest with out-of-bag rows, or a forest for each held-out block of time."""
    rows = np.arange(len(problem.y))
    if len(rows) < MIN_ROWS:
        raise DataError(f"A forest needs at least {MIN_ROWS} rows, and there are {len(rows)}.")
    if not np.ptp(problem.y):
        raise DataError(f"The target has one value on all {len(rows)} rows: there is nothing to explain.")
    if preset == "paper":
        forest, x, classes = _fit(problem, rows, settings, seed, n_jobs)
        out_of_bag = (np.setdiff1d(rows, drawn) for drawn in forest.estimators_samples_)
        yield [
            Tree(t.tree_, x, unseen, unseen, classes) for t, unseen in zip(forest, out_of_bag, strict=True)
        ]
        return
    for fold_idx, (train, test) in enumerate(blocked_folds(len(rows))):
        forest, x, classes = _fit(problem, train, settings, seed + fold_idx, n_jobs)
        # Donors come from the whole window: a slow driver hardly moves within one block.
        yield [Tree(tree.tree_, x, test, rows, classes) for tree in forest]


class Votes:
    """The forests' predictions for the rows that their trees never saw."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._sums = np.zeros((len(problem.y), len(problem.classes or [None])))
        self._counts = np.zeros(len(problem.y))

    def add(self, tree: Tree) -> None:
        outputs = np.zeros(1, np.intp) if tree.classes is None else tree.classes
        self._sums[np.ix_(tree.unseen, outputs)] += tree.predict(tree.x[tree.unseen])
        self._counts[tree.unseen] += 1

    def r2(self) -> float:
        voted, actual = self._counts > 0, self._problem.outputs
        means = self._sums[voted] / self._counts[voted, None]
        return pooled_r2(actual[voted], means[:, -actual.shape[1] :])  # two classes have one output


def _fit(
    problem: Problem, train: Indices, settings: ForestSettings, seed: int, n_jobs: int
) -> tuple[Any, NDArray[np.float32], Indices | None]:
    """On the coalition forests' bins, which also settle missing values, states and huge numbers."""
    x = np.empty(problem.x.shape, np.float32)
    for column, values in enumerate(problem.x.T):
        ordered = rank_states(values, train, problem.y[train]) if problem.categorical[column] else values
        x[:, column] = bin_numbers(ordered)
    kind = RandomForestRegressor if problem.classes is None else RandomForestClassifier
    forest = kind(
        settings.n_estimators,
        max_features=max(1, round(settings.max_features * len(problem.columns))),
        min_samples_leaf=settings.min_samples_leaf,
        max_samples=max(1, round(settings.max_samples * len(train))),
        random_state=seed,
        n_jobs=n_jobs,
    ).fit(x[train], problem.y[train])
    return forest, x, None if problem.classes is None else forest.classes_.astype(np.intp)
