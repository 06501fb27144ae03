import numpy as np
import pytest
import shap
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor

from plantrank.importance.fusion.trees import Growth, bin_columns, grow_ensemble


def table(seed, n_rows, n_columns):
    """Few enough distinct values for each to have a bin, so that scikit-learn can find the same splits."""
    random = np.random.default_rng(seed)
    x = random.integers(-6, 7, (n_rows, n_columns)).astype(np.float32) / 3
    return x, x[:, 0] * x[:, -1] + np.sin(x).sum(axis=1) + 0.3 * random.normal(size=n_rows)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 7), st.integers(2, 20), st.integers(2, 9))
def test_predictions_and_shap_values_are_those_of_scikit_learn_and_shap(seed, n_columns, n_leaves, depth):
    x, y = table(seed, 1200, n_columns)
    growth = Growth(n_leaves, depth, min_leaf=25, column_share=1.0, rate=0.3, boosted=True)
    ours = grow_ensemble(bin_columns(x), y, np.arange(len(y))[None], 4, growth, seed)
    theirs = GradientBoostingRegressor(
        learning_rate=0.3, n_estimators=4, max_leaf_nodes=n_leaves, max_depth=depth, min_samples_leaf=25
    ).fit(x, y)
    assert ours.predict(x) == pytest.approx(theirs.predict(x), abs=1e-4)
    assert ours.shap_values(x[:30]) == pytest.approx(shap.TreeExplainer(theirs).shap_values(x[:30]), abs=1e-4)


def test_neighbouring_numbers_are_still_told_apart():
    low = np.nextafter(np.float32(1), np.float32(2))
    x = np.resize([low, np.nextafter(low, np.float32(2))], (40, 1))
    y = np.resize([0.0, 1.0], 40)
    tree = grow_ensemble(bin_columns(x), y, np.arange(40)[None], 1, Growth(2, 1, 1, 1.0, 1.0, False), 0)
    assert tree.predict(x) == pytest.approx(y, abs=1e-5)


def test_a_target_that_never_moves_in_the_training_rows_gives_its_level():
    x, _ = table(0, 50, 3)
    flat = grow_ensemble(
        bin_columns(x), np.full(50, 0.3), np.arange(50)[None], 5, Growth(4, 3, 2, 0.4, 0.3, True), 0
    )
    assert flat.predict(x) == pytest.approx(0.3)
    assert not flat.shap_values(x).any()
