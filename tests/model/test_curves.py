import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plantrank.model.kpi_model import fit_kpi_model

import plantrank
from plantrank.demo.furnace import wandering
from plantrank.model.curves import CurveFits
from plantrank.model.folds import block_of_rows, blocked_folds


def table(seed, n_rows=700):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, 5))
    return x, 2 * x[:, 0] + np.abs(x[:, 1]) + 0.1 * rng.normal(size=n_rows)


@given(st.integers(0, 1000), st.lists(st.booleans(), min_size=5, max_size=5), st.sampled_from([1, 0.1]))
def test_any_subset_equals_a_ridge_fit_of_its_own(seed, subset, slow_weight):
    x, y = table(seed)
    splits = blocked_folds(len(y))[1:2]
    fits = CurveFits(x, y[:, None], splits, slow_weight)
    ((train, test),) = splits
    kept = np.r_[True, np.tile(subset, 7)]
    both = np.column_stack([fits.curves.design(x)[:, kept], y])[train]
    blocks = block_of_rows(len(y))[train]
    means = np.array([both[blocks == block].mean(axis=0) for block in blocks])
    both -= (1 - np.sqrt(slow_weight)) * means
    terms, wanted = both[:, :-1], both[:, -1]
    gram = terms.T @ terms
    penalty = np.r_[0, np.repeat([0.1, 1], [5, 30])][kept] * fits._penalty * gram[0, 0]
    expected = fits.curves.design(x[test])[:, kept] @ np.linalg.solve(
        gram + np.diag(penalty), terms.T @ wanted
    )
    assert fits.held_out(np.array([subset]))[0, :, 0] == pytest.approx(expected, abs=1e-5)


def test_the_kpi_model_finds_each_columns_curve_and_a_pair_that_acts_together():
    x, y = table(0, 3000)
    model = fit_kpi_model(x, y + x[:, 2] * x[:, 3])
    assert model.parts(x).std(axis=0)[[0, 1, 4]] == pytest.approx([2, 0.6, 0], abs=0.08)
    new_x, new_y = table(1)
    assert np.std(model.predict(new_x) - new_y - new_x[:, 2] * new_x[:, 3]) < 0.8


def test_curves_follow_a_slow_tag_where_a_forest_cannot():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.linspace(0, 5, 800) + 0.3 * rng.normal(size=800), wandering(rng, 800, 0.995)])
    y = x[:, 0] + 0.1 * rng.normal(size=800)
    alone, blended = (plantrank.shapley(x, y, n_estimators=20, curves=curves) for curves in (False, True))
    assert alone.r2 < 0.97 < blended.r2
