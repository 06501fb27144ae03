"""SHAP values by player, from the explainer of the shap package that suits each kind of model."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import shap

from plantrank.importance.fusion.inputs import Inputs, Matrix
from plantrank.importance.fusion.models import Fitted
from plantrank.importance.fusion.permutation import BATCH_CELLS
from plantrank.importance.problem import Floats

# Rows to their values (rows, players, outputs) and the prediction (outputs,) that these are added to.
Explainer: TypeAlias = Callable[[Matrix], tuple[Floats, Floats]]

COALITIONS_PER_PLAYER = 4
_GLOBAL_RANDOM = threading.Lock()


def make_explainer(fitted: Fitted, inputs: Inputs, seed: int) -> Explainer:
    if fitted.kind == "trees":
        explainers = [partial(_tree_values, shap.TreeExplainer(part)) for part in fitted.parts]
    elif fitted.kind == "linear":
        centre = shap.maskers.Independent(inputs.x.mean(axis=0, keepdims=True, dtype=np.float64))
        explainers = [partial(_linear_values, shap.LinearExplainer(part, centre)) for part in fitted.parts]
    else:
        return partial(_kernel_values, fitted, inputs, seed)

    def explain(x: Matrix) -> tuple[Floats, Floats]:
        values, bases = zip(*(explainer(x) for explainer in explainers), strict=True)
        return inputs.by_player(np.dstack(values)), np.hstack(bases)

    return explain


def _tree_values(explainer: Any, x: Matrix) -> tuple[Floats, Floats]:
    return explainer.shap_values(x, check_additivity=False), np.ravel(explainer.expected_value)


def _linear_values(explainer: Any, x: Matrix) -> tuple[Floats, Floats]:
    return explainer.shap_values(x), np.ravel(explainer.expected_value)


def _kernel_values(fitted: Fitted, inputs: Inputs, seed: int, x: Matrix) -> tuple[Floats, Floats]:
    """Kernel SHAP of all rows at once.

    shap is shown a game whose inputs say which players are present and whose outputs are the rows'
    predictions. So it draws coalitions once, a group is one player, and the model gets large batches.
    """
    points, weights = inputs.background
    players, player_of = np.unique(inputs.player_of, return_inverse=True)
    batch_coalitions = max(1, BATCH_CELLS // (len(points) * x.size))

    def play(coalitions: Floats) -> Floats:
        worths = []
        for first in range(0, len(coalitions), batch_coalitions):
            present = coalitions[first : first + batch_coalitions, None, None, player_of] > 0
            mixed = np.where(present, x, points[:, None])  # (coalitions, points, rows, columns)
            predicted = fitted.predict(mixed.reshape(-1, x.shape[1]))
            worths.append(weights @ predicted.reshape(len(present), len(points), -1))
        return np.vstack(worths)

    explainer = shap.KernelExplainer(play, np.zeros((1, len(players))))
    with _seeded_globally(seed):
        found = explainer.shap_values(
            np.ones(len(players)), nsamples=COALITIONS_PER_PLAYER * len(players) + 16, l1_reg=False
        )
    values = np.zeros((len(x), inputs.n_players, inputs.y.shape[1]))
    values[:, players] = found.reshape(len(players), len(x), -1).transpose(1, 0, 2)
    return values, np.reshape(explainer.expected_value, (len(x), -1))[0]


@contextmanager
def _seeded_globally(seed: int) -> Iterator[None]:
    """KernelExplainer takes no seed: it draws from numpy's global generator."""
    with _GLOBAL_RANDOM:
        state = np.random.get_state()
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(state)
