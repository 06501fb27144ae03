"""Permutation importance, row by row, with many players in each call to the model."""

import numpy as np

from plantrank.importance.fusion.fitted import Fitted
from plantrank.importance.fusion.inputs import Inputs
from plantrank.model.problem import Floats, Indices

BATCH_CELLS = 1_000_000  # in one call to a model


def permute_players(fitted: Fitted, inputs: Inputs, rows: Indices, donors: Indices) -> tuple[Floats, Floats]:
    """Give each row one player's columns from each of its `donors` (repeats, rows).

    Returns, as (rows, players), the rise in squared error and the squared change of the prediction.
    """
    x, donated = np.tile(inputs.x[rows], (len(donors), 1)), inputs.x[donors.ravel()]
    before = fitted.predict(inputs.x[rows]).astype(np.float64)
    residual = inputs.y[rows] - before
    rise, change = np.empty((2, inputs.n_players, len(rows)))
    batch_players = max(1, BATCH_CELLS // x.size)
    for first in range(0, inputs.n_players, batch_players):
        players = np.arange(first, min(first + batch_players, inputs.n_players))
        batch = np.tile(x, (len(players), 1, 1))
        for copy, player in zip(batch, players, strict=True):
            columns = np.flatnonzero(inputs.player_of == player)
            copy[:, columns] = donated[:, columns]
        after = fitted.predict(batch.reshape(-1, x.shape[1])).reshape(len(players), *donors.shape, -1)
        moved = after - before
        change[players] = (moved**2).sum(axis=3).mean(axis=1)
        rise[players] = change[players] - 2 * (moved * residual).sum(axis=3).mean(axis=1)
    unused = ~inputs.membership.any(axis=0)  # rounding differs between batches; these changed nothing
    rise[unused] = change[unused] = 0
    return rise.T, change.T
