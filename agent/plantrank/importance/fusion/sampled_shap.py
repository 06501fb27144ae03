"""SHAP values of any model, from its predictions as the players join one by one."""

from collections.abc import Callable

import numpy as np

from plantrank.importance.fusion.inputs import Inputs, Matrix
from plantrank.importance.fusion.permutation import BATCH_CELLS
from plantrank.model.problem import Floats


def sampled_shap(predict: Callable[[Matrix], Floats], inputs: Inputs, seed: int, x: Matrix) -> Floats:
    """(rows, players, outputs), against `inputs.background`.

    From each of its points the players join in a random order and in the reverse one, which is exact
    unless three of them act together.
    """
    random, n_players = np.random.default_rng(seed), inputs.n_players
    values = np.zeros((n_players, len(x), inputs.y.shape[1]))
    batch_rows = max(1, BATCH_CELLS // (2 * (n_players + 1) * x.shape[1]))
    for point in inputs.background:
        turn = random.permutation(n_players)
        joined = turn[inputs.player_of] < np.arange(n_players + 1)[:, None]  # (steps, columns)
        present = np.stack([joined, ~joined])[:, :, None]
        for first in range(0, len(x), batch_rows):
            mixed = np.where(present, x[first : first + batch_rows], point)  # (2, steps, rows, columns)
            joining, leaving = predict(mixed.reshape(-1, x.shape[1])).reshape(*mixed.shape[:3], -1)
            values[:, first : first + batch_rows] += np.diff(joining - leaving, axis=0)[turn]
    values[~inputs.membership.any(axis=0)] = 0  # rounding differs between rows; these have no column
    return values.transpose(1, 0, 2) / (2 * len(inputs.background))
