"""How far the numeric tags repeat each other: correlations, variance inflation, and linked clusters."""

import numpy as np
import pandas as pd

from plantrank.model.links import correlations, link_strengths, linked_sets
from plantrank.model.problem import Floats, Indices, Problem
from plantrank_reports.result import Collinearity

_MIN_SHARED_ROWS = 10  # for a correlation
_EXACT_VIF = 1e9  # above this, the others reproduce a tag to within rounding


def measure_collinearity(problem: Problem) -> Collinearity:
    """Covers the numeric columns that vary. The target takes no part."""
    frame = pd.DataFrame(
        problem.x[:, ~problem.categorical], columns=np.array(problem.columns)[~problem.categorical]
    )
    frame = frame.loc[:, frame.max() > frame.min()]
    frame = frame / frame.abs().max()  # squares of huge readings would overflow
    tags = [str(tag) for tag in frame.columns]
    correlation = correlations(frame.to_numpy(), _MIN_SHARED_ROWS)
    columns, complete = _complete_part(frame.to_numpy())
    vif, condition_index = _inflation(complete) if len(columns) else ([], None)
    return Collinearity(
        tags=tags,
        correlation=[[None if np.isnan(r) else r for r in row] for row in correlation.tolist()],
        vif={tags[column]: factor for column, factor in zip(columns, vif, strict=True)},
        condition_index=condition_index,
        clusters=linked_sets(link_strengths(frame.set_axis(tags, axis=1))),
    )


def _complete_part(x: Floats) -> tuple[Indices, Floats]:
    """Columns, and their rows without gaps. The gappiest columns are left out until half the rows remain.

    Filling the gaps instead would hide the very links that are being measured. With no more rows than
    columns every column reproduces the others, which says nothing, so none is given.
    """
    missing = np.isnan(x)
    order = np.argsort(missing.sum(axis=0), kind="stable")
    n_complete = (~np.logical_or.accumulate(missing[:, order], axis=1)).sum(axis=0)
    columns = np.sort(order[2 * n_complete >= len(x)])
    complete = x[np.ix_(~missing[:, columns].any(axis=1), columns)]
    kept = (np.ptp(complete, axis=0) > 0) & (len(complete) > len(columns))
    return columns[kept], complete[:, kept]


def _inflation(x: Floats) -> tuple[list[float | None], float | None]:
    """Each column's VIF, and the root of the ratio of the correlation matrix's extreme eigenvalues."""
    centred = x - x.mean(axis=0)
    _, singular, directions = np.linalg.svd(centred / np.linalg.norm(centred, axis=0), full_matrices=False)
    singular = np.maximum(singular, 1e-10)
    factors = ((directions / singular[:, None]) ** 2).sum(axis=0)
    vif = [factor if factor < _EXACT_VIF else None for factor in factors.tolist()]
    return vif, None if None in vif else float(singular[0] / singular[-1])
