import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plantrank
from plantrank.demo.furnace import wandering
from plantrank.model.curves import _SLOW_WEIGHT, CurveFits
from plantrank.model.folds import block_of_rows, blocked_folds


def table(seed, n_rows=700):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, 5))
    return x, 2 * x[:, 0] + np.abs(x[:, 1]) + 0.1 * rng.normal(size=n_rows)


@given(st.integers(0, 1000), st.lists(st.booleans(), min_size=5, max_size=5))
def test_any_subset_equals_a_ridge_fit_of_its_own(seed, subset):
    x, y = table(seed)
    splits = blocked_folds(len(y))
    fits = CurveFits(x, y[:, None], splits)
    train, test = splits[1]
    kept = np.r_[True, np.tile(subset, 7)]
    both = np.column_stack([fits.curves.design(x)[:, kept], y])[train]
    blocks = block_of_rows(len(y))[train]
    means = np.array([both[blocks == block].mean(axis=0) for block in blocks])
    both -= (1 - np.sqrt(_SLOW_WEIGHT)) * means
    terms, wanted = both[:, :-1], both[:, -1]
    gram = terms.T @ terms
    penalty = np.r_[0, np.repeat([0.1, 1], [5, 30])][kept] * fits._penalty * gram[0, 0]
    expected = fits.curves.design(x[test])[:, kept] @ np.linalg.solve(
        gram + np.diag(penalty), terms.T @ wanted
    )
    assert fits.held_out(np.array([subset]))[0, test, 0] == pytest.approx(expected, abs=1e-5)


def test_curves_follow_a_slow_tag_where_a_forest_cannot():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.linspace(0, 5, 800) + 0.3 * rng.normal(size=800), wandering(rng, 800, 0.995)])
    y = x[:, 0] + 0.1 * rng.normal(size=800)
    alone, blended = (plantrank.shapley(x, y, n_estimators=20, curves=curves) for curves in (False, True))
    assert alone.r2 < 0.97 < blended.r2
