from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor

from plantrank.importance.shapley.estimators import Exact, end_coalitions
from plantrank.importance.shapley.measure import held_out_r2
from plantrank.model.folds import blocked_folds, random_split
from plantrank.model.forest import ForestSettings, predict_held_out, tree_keys
from plantrank.model.forest.binning import bin_numbers
from plantrank.model.problem import make_problem
from tests.benchmarks.shapley_data import simulated
from tests.support.naive_forest import predict_forest

FEW = ForestSettings(n_estimators=7)


def predict(problem, coalitions, splits, settings=FEW, seed=0, n_jobs=1):
    return predict_held_out(problem, np.array(coalitions), splits, settings, seed=seed, n_jobs=n_jobs)


def full_r2(x, y, splits=None):
    everyone = np.ones((1, x.shape[1]), bool)
    splits = splits or random_split(len(y), 0)
    return held_out_r2(make_problem(x, y), everyone, splits, ForestSettings(), seed=0, n_jobs=1)[0]


@pytest.fixture(scope="module")
def messy():
    x, y = simulated(300, 6)
    x["state"] = pd.cut(y, 4).astype(str).where(x["T0"] < 1.5)
    x.loc[40:90, "T1"] = np.nan
    return make_problem(x, y)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "max_features", "min_leaf"),
    [
        (30, 3, 0.6, 1),
        (150, 4, 0.6, 5),
        (120, 11, 1.0, 3),
        (100, 20, 0.05, 2),
        (70, 70, 0.3, 5),
        (500, 2, 0.6, 9),
    ],
)
def test_equals_growing_each_tree_on_its_own(n_rows, n_columns, max_features, min_leaf):
    rng = np.random.default_rng(n_rows)
    x = rng.normal(size=(n_rows, n_columns))
    x[:, 1::3] = x[:, 1::3].round()
    x[:, 2::2] = 0  # candidates that cannot split
    x[rng.random(n_rows) < 0.1, 0] = np.nan
    y = np.rint(1000 * (np.nan_to_num(x[:, 0]) + x[:, -1] + rng.normal(size=n_rows))).astype(int)
    coalitions = np.vstack(
        [end_coalitions(n_columns)[[0, 1, n_columns + 1]], rng.random((3, n_columns)) < 0.5]
    )
    settings, [(train, test)] = ForestSettings(2, max_features, min_leaf), random_split(n_rows, 0)

    fast = predict(make_problem(pd.DataFrame(x), pd.Series(y)), coalitions, [(train, test)], settings)

    bins = np.column_stack([bin_numbers(column) for column in x.T])
    for coalition, predicted in zip(coalitions, fast, strict=True):
        columns = np.flatnonzero(coalition).tolist()
        slow = predict_forest(bins[train], y[train], bins[test], columns, tree_keys(0, 0, 2), settings)
        np.testing.assert_allclose(predicted[:, 0], slow if columns else y[train].mean(), atol=1e-3)


@pytest.mark.parametrize("skew", [0, 0.4])
def test_predicts_as_well_as_scikit_learn(skew):
    x, y = simulated(1500, 9)
    y = np.exp(skew * y) if skew else y
    [(train, test)] = random_split(len(y), 0)
    rival = RandomForestRegressor(100, max_features=0.6, min_samples_leaf=5, max_samples=0.8, random_state=0)
    assert full_r2(x, y) > rival.fit(x.iloc[train], y[train]).score(x.iloc[test], y[test]) - 0.01


def test_threads_change_no_bit_and_seeds_do(messy):
    call = (messy, end_coalitions(7), blocked_folds(300))
    one = predict(*call)
    for n_jobs in (2, 3, 16):
        assert predict(*call, n_jobs=n_jobs).tobytes() == one.tobytes()
    assert not np.array_equal(predict(*call, seed=1), one)


@given(st.lists(st.integers(0, 127), min_size=1, max_size=6))
def test_a_coalition_does_not_depend_on_the_others_in_the_call(messy, chosen):
    every, splits = Exact(7).coalitions, random_split(300, 0)
    assert np.array_equal(predict(messy, every[chosen], splits), predict(messy, every, splits)[chosen])


def test_the_test_rows_target_is_never_read(messy):
    splits = random_split(300, 0)
    hidden = messy.y.copy()
    hidden[splits[0][1]] = np.nan
    coalitions = end_coalitions(7)
    assert np.array_equal(
        predict(replace(messy, y=hidden), coalitions, splits), predict(messy, coalitions, splits)
    )


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-12), (-5, 1e30)])
def test_units_do_not_matter(offset, scale):
    x, y = simulated(400, 6)
    assert full_r2(offset + scale * x, offset + scale * y) == pytest.approx(full_r2(x, y), abs=2e-3)


def test_states_are_ordered_by_the_target_not_by_name():
    rng = np.random.default_rng(0)
    state = rng.integers(300, size=6000)
    assert full_r2(pd.DataFrame({"grade": state.astype(str)}), pd.Series(rng.normal(size=300)[state])) > 0.99


def test_a_state_per_row_explains_nothing():
    y = pd.Series(np.random.default_rng(0).normal(size=500))
    assert full_r2(pd.DataFrame({"batch": [f"B{row}" for row in range(500)]}), y) < 0.01


def test_a_gap_can_be_learned():
    x = pd.DataFrame({"a": np.random.default_rng(0).normal(size=600)})
    gap = x.index % 4 == 0
    assert full_r2(x.mask(gap[:, None]), pd.Series(gap * 1.0)) > 0.95


def test_a_gap_never_seen_in_training_reads_as_a_typical_value():
    y = pd.Series(np.random.default_rng(0).normal(size=600))
    problem = make_problem(pd.DataFrame({"a": y.where(y.index < 500)}), y)
    assert np.abs(predict(problem, [[True]], [(np.arange(500), np.arange(500, 600))])).max() < 0.2


def test_a_constant_fold_and_dead_columns_predict_the_training_level():
    x = pd.DataFrame({"a": np.arange(50.0), "empty": np.nan, "flat": 3.0})
    problem = make_problem(x, pd.Series([7.0] * 40 + [9.0] * 10))
    assert (predict(problem, end_coalitions(3), blocked_folds(50))[:, 40:] == 7).all()


def test_classes_get_a_probability_each():
    x, _ = simulated(400, 6)
    grade = pd.cut(x["T0"], [-9, -0.5, 0.5, 9], labels=["a", "b", "c"])
    splits = random_split(400, 0)
    [chances] = predict(make_problem(x, grade), [[True] * 6], splits)
    assert (chances.argmax(axis=1) == grade.cat.codes[splits[0][1]]).mean() > 0.9


@given(st.lists(st.floats(allow_infinity=False), min_size=1), st.integers(0, 600))
def test_bins_keep_the_order_of_values_and_set_gaps_apart(values, n_more):
    values = np.r_[values, np.arange(n_more)]
    bins, known = bin_numbers(values).astype(int), ~np.isnan(values)
    assert (np.diff(bins[known][np.argsort(values[known])]) >= 0).all()
    assert not set(bins[known]) & set(bins[~known])
    if len(set(values[known])) < 256:
        assert len(set(bins[known])) == len(set(values[known]))
