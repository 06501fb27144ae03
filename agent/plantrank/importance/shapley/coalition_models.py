"""Each coalition's held-out predictions: its forest's, blended with its curves' where that is asked for."""

from collections.abc import Sequence

import numpy as np

from plantrank.model.curves import CurveFits, best_factor
from plantrank.model.encoding import indicators
from plantrank.model.folds import Split
from plantrank.model.forest import ForestSettings, predict_held_out
from plantrank.model.problem import Flags, Floats, Indices, Problem

_CELLS_PER_PASS = 2**22


def predict_coalitions(
    problem: Problem,
    coalitions: Flags,
    splits: Sequence[Split],
    settings: ForestSettings,
    *,
    seed: int,
    n_jobs: int,
) -> Floats:
    """As `predict_held_out`. With `settings.curves`, each coalition takes the blend that predicts best."""
    predictions = predict_held_out(problem, coalitions, splits, settings, seed=seed, n_jobs=n_jobs)
    if not settings.curves:
        return predictions
    x, player_of = _numeric(problem)
    fits = CurveFits(x, problem.outputs, splits)
    actual = problem.outputs[np.concatenate([test for _, test in splits])]
    weight_cells = len(splits) * fits.curves.n_terms * actual.shape[1]
    per_pass = max(1, _CELLS_PER_PASS // max(actual.size, weight_cells))
    for first in range(0, len(coalitions), per_pass):
        forests = predictions[first : first + per_pass]
        toward_curves = fits.held_out(coalitions[first : first + per_pass, player_of]) - forests
        forests += best_factor(toward_curves, actual - forests)[:, None, None] * toward_curves
    return predictions


def _numeric(problem: Problem) -> tuple[Floats, Indices]:
    """The columns, a categorical one as an indicator for each common state; and their players."""
    if not problem.categorical.any():
        return problem.x, problem.player_of
    kinds = zip(problem.x.T, problem.categorical, strict=True)
    columns = [indicators(column) if is_state else column[:, None] for column, is_state in kinds]
    return np.hstack(columns), np.repeat(problem.player_of, [part.shape[1] for part in columns])
