import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from plantrank.errors import DataError
from plantrank.importance.trees.boruta import decide, measure_boruta
from plantrank.importance.trees.ivim import measure_ivim
from plantrank.importance.trees.pvim import measure_pvim
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import make_problem
from tests.benchmarks.shapley_data import wandering

RUN = {"settings": ForestSettings(n_estimators=20, max_features=1.0), "seed": 0, "n_jobs": 1}
X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=list("abc"))
Y = 2 * X["a"] + X["b"]
presets = pytest.mark.parametrize("preset", ["plant", "paper"])


@presets
def test_pvim_is_twice_the_variance_of_each_effect(preset):
    found, expected = measure_pvim(make_problem(X, Y), preset, **RUN), 2 * np.array([4, 1, 0]) * X.var()
    np.testing.assert_allclose(found.values, expected, rtol=0.25, atol=0.03)
    assert found.low[0] > found.high[1] > found.low[1] > found.high[2] > found.low[2]
    assert found.r2 > 0.9


@presets
def test_pvim_of_classes_is_the_rise_in_error_rate(preset):
    found = measure_pvim(make_problem(X, X["a"] > 0), preset, **RUN)
    np.testing.assert_allclose(found.values, [0.5, 0, 0], atol=0.03)


def test_pvim_sees_a_driver_that_holds_still_within_each_block():
    mode = np.repeat([0.0, 1, 0, 1, 0], 120)
    assert measure_pvim(make_problem(X.assign(c=mode), Y + 5 * mode), "plant", **RUN).values[2] > 8


@pytest.mark.parametrize(
    ("kind", "target"), [(RandomForestRegressor, Y), (RandomForestClassifier, pd.qcut(Y, 3).astype(str))]
)
def test_ivim_agrees_with_scikit_learn(kind, target):
    rival = kind(20, max_features=1.0, min_samples_leaf=5, max_samples=0.8, random_state=0).fit(X, target)
    found = measure_ivim(make_problem(X, target), "paper", **RUN)
    np.testing.assert_allclose(found.values, rival.feature_importances_, atol=0.01)
    assert found.values.sum() == pytest.approx(1)


@presets
@pytest.mark.parametrize("measure", [measure_pvim, measure_ivim])
def test_groups_states_gaps_and_huge_numbers_on_any_number_of_threads(measure, preset):
    x = X.assign(
        b=pd.cut(X["b"], 6).astype(str), c=1e300 * X["c"].mask(X.index < 200), twin=X["a"], dead=np.nan
    )
    problem = make_problem(x, Y, {"pair": ["a", "twin"], "b": ["b"], "rest": ["c", "dead"]})
    one, two = (measure(problem, preset, **RUN | {"n_jobs": n_jobs}) for n_jobs in (1, 2))
    np.testing.assert_allclose(one.values / one.values.sum(), [0.85, 0.15, 0], atol=0.05)
    assert (one.values.tolist(), one.high.tolist(), one.r2) == (
        two.values.tolist(),
        two.high.tolist(),
        two.r2,
    )


def test_a_class_may_be_missing_from_a_folds_training_rows():
    grade = pd.Series(np.where(X.index < 30, "at start", np.where(X["a"] > 0, "high", "low")))
    found = measure_pvim(make_problem(X, grade), "plant", **RUN)
    assert found.values[0] > 0.4
    assert found.r2 > 0.7


@pytest.mark.parametrize("measure", [measure_pvim, measure_ivim, measure_boruta])
@pytest.mark.parametrize(("rows", "words"), [(600, "one value"), (5, "at least 20 rows")])
def test_nothing_to_explain_is_refused(measure, rows, words):
    with pytest.raises(DataError, match=words):
        measure(make_problem(X[:rows], 0 * Y[:rows]), "plant", **RUN)


@pytest.mark.parametrize(("preset", "memory"), [("paper", 0), ("plant", 0.995)])
def test_boruta_confirms_drivers_only(preset, memory):
    rng = np.random.default_rng(0)
    x = X.assign(c=wandering(rng, 600, 1, memory), d=wandering(rng, 600, 1, memory))
    y = Y + wandering(rng, 600, 1, memory)[:, 0]
    found = measure_boruta(make_problem(x, y), preset, **RUN | {"settings": ForestSettings(15)})
    assert found.verdicts == ("confirmed", "confirmed", "rejected", "rejected")
    assert found.hits[0] == found.trials
    assert found.values[0] > found.values[1] > found.values[2:].max()


def test_borutas_test_allows_for_the_number_of_players():
    assert decide(np.array([7]), 7) == ("confirmed",)  # 1 / 128 is under 1%
    assert decide(np.array([7, 0]), 7) == ("tentative", "tentative")
    assert decide(np.array([20, 17, 16, 4, 3]), 20) == (
        "confirmed",
        "confirmed",
        "tentative",
        "tentative",
        "rejected",
    )
