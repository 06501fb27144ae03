"""SHAP values by player, from the explainer of the shap package that suits each kind of model."""

import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from sklearn.multioutput import MultiOutputRegressor

from plantrank.importance.fusion.fitted import Explainer, Fitted
from plantrank.importance.fusion.inputs import BACKGROUND_POINTS, Inputs, Matrix, spread
from plantrank.importance.fusion.permutation import BATCH_CELLS
from plantrank.model.problem import Floats

with warnings.catch_warnings(action="ignore"):  # its plots use deprecated parts of matplotlib
    import shap

COALITIONS_PER_PLAYER = 4
BACKGROUND_ROWS = 500  # that k-means summarises
_GLOBAL_RANDOM = threading.Lock()


def make_explainers(fits: Sequence[Fitted], inputs: Inputs, seed: int) -> list[Explainer]:
    """One for each of a model's fits."""
    if fits[0].kind == "trees":
        return [_joined([_tree_explainer(part) for part in _parts(fit.estimator)], inputs) for fit in fits]
    if fits[0].kind == "linear":
        centre = shap.maskers.Independent(inputs.x.mean(axis=0, keepdims=True, dtype=np.float64))
        return [
            _joined(
                [shap.LinearExplainer(part, centre).shap_values for part in _parts(fit.estimator)], inputs
            )
            for fit in fits
        ]
    rows = inputs.x[spread(np.arange(len(inputs.x)), BACKGROUND_ROWS)]
    background = shap.kmeans(rows, min(BACKGROUND_POINTS, len(np.unique(rows, axis=0))))
    return [partial(_kernel_values, fit, inputs, background, seed + idx) for idx, fit in enumerate(fits)]


def _parts(estimator: Any) -> list[Any]:
    """The estimator, or one for each output."""
    return estimator.estimators_ if type(estimator) is MultiOutputRegressor else [estimator]


def _joined(explainers: Sequence[Explainer], inputs: Inputs) -> Explainer:
    """From explainers by column, each of one or more outputs, to one by player."""
    return lambda x: inputs.by_player(np.dstack([explainer(x) for explainer in explainers]))


def _tree_explainer(trees: Any) -> Explainer:
    return partial(shap.TreeExplainer(trees).shap_values, check_additivity=False)


def _kernel_values(fitted: Fitted, inputs: Inputs, background: Any, seed: int, x: Matrix) -> Floats:
    """Kernel SHAP of all rows at once.

    shap is shown a game whose inputs say which players are present and whose outputs are the rows'
    predictions. So it draws coalitions once, a group is one player, and the model gets large batches.
    """
    points, weights = background.data[: len(background.weights)].astype(x.dtype), background.weights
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
    # shap formats arrays for its debug log even when that is off, which in full outlasts the real work.
    with _seeded_globally(seed), np.printoptions(threshold=0, edgeitems=0):
        found = explainer.shap_values(
            np.ones(len(players)), nsamples=COALITIONS_PER_PLAYER * len(players) + 16, l1_reg=False
        )
    values = np.zeros((len(x), inputs.n_players, inputs.y.shape[1]))
    values[:, players] = found.reshape(len(players), len(x), -1).transpose(1, 0, 2)
    return values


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
