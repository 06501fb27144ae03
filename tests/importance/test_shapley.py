import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, TimeSeriesSplit

from plantrank import DataError, UsageError, shapley
from plantrank.importance.shapley import worth
from plantrank.importance.shapley.measure import measure_shapley, measure_svim
from plantrank.model.folds import blocked_folds, random_split
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import make_problem
from tests.benchmarks.shapley_data import simulated, wandering

FEW = ForestSettings(n_estimators=10)
X, Y = simulated(200, 6)


def linear(n_rows, seed=0, memory=0.0):
    """Independent tags that hold 60%, 30% and none of the variance."""
    *tags, noise = wandering(np.random.default_rng(seed), n_rows, 4, memory).T
    x = pd.DataFrame(dict(zip("abc", tags, strict=True)))
    return x, 0.6**0.5 * x["a"] + 0.3**0.5 * x["b"] + 0.1**0.5 * noise


def measure(problem, method="approximate", splits=None, shrink=True):
    splits = splits or blocked_folds(len(problem.y))
    return measure_shapley(problem, method, splits, FEW, shrink=shrink, seed=0, n_jobs=1)


@pytest.mark.parametrize("method", ["approximate", "exact", "sampled"])
def test_finds_the_known_shares(method):
    x, y = linear(3000)
    found = shapley(x.assign(d=x["c"].to_numpy()[::-1], e=0.0, f=np.nan, g="on"), y, method, n_estimators=10)
    np.testing.assert_allclose(found.values, [0.6, 0.3, 0, 0, 0, 0, 0], atol=0.035)
    assert found.values.sum() == pytest.approx(found.explained)
    assert list(found.values.index) == list("abcdefg")


@pytest.mark.parametrize("n_players", [1, 2, 3])
def test_few_players(n_players):
    x, y = linear(300)
    exact, sampled, approximate = (
        shapley(x.iloc[:, :n_players], y, method, n_estimators=10)
        for method in ("exact", "sampled", "approximate")
    )
    assert exact.values.sum() == pytest.approx(exact.explained)
    np.testing.assert_allclose(sampled.values, exact.values)
    np.testing.assert_allclose(approximate.values, exact.values, atol=1e-12 if n_players < 3 else 0.03)


def test_duplicates_share_equally_and_have_no_unique_part():
    x, y = linear(1500)
    found = shapley(x.assign(twin=x["a"]), y, n_estimators=30)
    assert found.values["a"] == pytest.approx(found.values["twin"], abs=0.02)
    assert found.alone["twin"] > 0.5
    assert abs(found.unique["twin"]) < 0.02


def test_curves_follow_a_driver_beyond_the_range_that_the_forest_saw():
    x, y = linear(500)
    trend = np.linspace(0, 10, 500)
    forest, blend = (
        shapley(x.assign(c=trend), y + trend, n_estimators=10, curves=on) for on in (False, True)
    )
    assert blend.r2 > forest.r2 + 0.05
    assert blend.values.sum() == pytest.approx(blend.explained)


def test_wandering_tags_score_zero_even_when_the_target_trends():
    shares = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame(wandering(rng, 1000, 6, 0.995))
        x[0] = np.linspace(0, 2, 1000) + rng.normal(size=1000)
        shares.extend(shapley(x, x[0] + 0.3 * rng.normal(size=1000), n_estimators=10).values[1:])
    assert abs(np.mean(shares)) < 0.01


def test_intervals_match_the_spread_between_autocorrelated_windows():
    runs = [measure(make_problem(*linear(1000, seed, memory=0.9))) for seed in range(40)]
    typical = np.mean([run.values for run in runs], axis=0)
    assert np.mean([(run.low < typical) & (typical < run.high) for run in runs], axis=0)[:2].min() >= 0.85
    assert np.mean([run.high[0] - run.low[0] for run in runs]) < 6 * np.std([run.values[0] for run in runs])


def test_without_shrinking_values_sum_to_the_plain_r2():
    splits = random_split(200, 0)
    found = measure(make_problem(X, Y), "exact", splits, shrink=False)
    assert found.r2 == pytest.approx(r2_score(Y[splits[0][1]], found.predictions))
    assert found.values.sum() == pytest.approx(found.r2)


def test_batches_change_nothing(monkeypatch):
    whole = measure(make_problem(X, Y), "exact")
    monkeypatch.setattr(worth, "_CELLS_PER_BATCH", 3000)
    assert np.array_equal(measure(make_problem(X, Y), "exact").low, whole.low)


def test_a_group_is_one_player():
    found = measure(make_problem(*linear(1500), players={"both": ["a", "b"], "c": ["c"]}), "exact")
    np.testing.assert_allclose(found.values, [0.88, 0], atol=0.03)


def test_svim_samples_above_twelve_players_and_widens_its_interval():
    problem, folds = make_problem(*simulated(200, 13)), blocked_folds(200)
    approximate = measure(problem)
    sampled = measure_svim(problem, folds, FEW, shrink=True, budget=2, seed=0, n_jobs=1)
    np.testing.assert_allclose(sampled.values, approximate.values, atol=1e-9)
    assert (sampled.high > approximate.high).all()


@pytest.mark.parametrize("labels", [["off", "on"], ["low", "mid", "top"]])
def test_classes_are_scored_by_brier_skill(labels):
    x, y = linear(900)
    grade = pd.qcut(y, len(labels), labels=labels)
    found = shapley(x, grade, n_estimators=20)
    assert found.values["a"] > found.values["b"] > 0.05 > found.values["c"]
    assert 0.5 < found.r2 < 0.85


@pytest.mark.parametrize(
    "spelling",
    [
        lambda: {"X": X.to_numpy(), "y": Y.to_numpy()},
        lambda: {"X": X.to_numpy().tolist(), "y": Y.tolist()},
        lambda: {"X": X.astype(object), "y": Y.to_frame()},
        lambda: {"X": X.astype("Float64").set_axis(X.index + 500)},
        lambda: {"cv": blocked_folds(200), "n_jobs": 3},
        lambda: {
            "cv": ((train[::-1].tolist(), np.isin(X.index, test)) for train, test in blocked_folds(200))
        },
    ],
)
def test_spellings_of_one_call_agree(spelling):
    call = {"X": X, "y": Y, "n_estimators": 5}
    assert np.array_equal(shapley(**call | spelling()).values, shapley(**call).values)


@pytest.mark.parametrize("splitter", [KFold(3), TimeSeriesSplit(3)])
def test_a_splitter_equals_its_pairs(splitter):
    by_pairs = shapley(X, Y, cv=list(splitter.split(X)), n_estimators=5)
    assert shapley(X, Y, cv=splitter, n_estimators=5).values.equals(by_pairs.values)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"method": "kernel"}, UsageError, "method must be"),
        ({"n_estimators": 0}, UsageError, "n_estimators"),
        ({"max_features": "sqrt"}, UsageError, "max_features"),
        ({"max_samples": 1.5}, UsageError, "max_samples"),
        ({"min_samples_leaf": 0.1}, UsageError, "min_samples_leaf"),
        ({"random_state": -1}, UsageError, "random_state"),
        ({"n_jobs": 0}, UsageError, "n_jobs"),
        ({"budget": 50}, UsageError, "only to"),
        ({"method": "sampled", "budget": 5}, UsageError, "at least 12"),
        ({"method": "sampled", "budget": 10**6, "X": simulated(200, 30)[0]}, UsageError, "at most 10,000"),
        ({"method": "exact", "X": simulated(200, 13)[0]}, UsageError, "at most 12"),
        ({"X": Y}, UsageError, "2-D"),
        ({"X": X[[]]}, UsageError, "no columns"),
        ({"X": X[["T0", "T0"]]}, UsageError, "'T0'"),
        ({"X": X[:5], "y": Y[:5]}, DataError, "at least 20 rows"),
        ({"X": X.assign(t=pd.date_range("2024-01-01", periods=200))}, UsageError, "'t' holds datetime"),
        ({"y": Y[1:]}, UsageError, "200 rows"),
        ({"y": Y[::-1]}, UsageError, "different orders"),
        ({"y": Y.mask(Y.index == 7)}, DataError, "position 7"),
        ({"y": Y * 0}, DataError, "one value"),
        ({"y": ["on"] * 200}, DataError, "one value"),
        ({"y": [f"B{row}" for row in range(200)]}, DataError, "200 classes"),
        ({"cv": 5}, UsageError, "cv must be"),
        ({"cv": []}, UsageError, "no .train"),
        ({"cv": [(range(100), [200])]}, UsageError, "0 to 199"),
        ({"cv": [([], [1])]}, UsageError, "0 to 199"),
        ({"cv": [(range(100), range(90, 200))]}, UsageError, "trains on"),
    ],
)
def test_bad_input_is_refused_by_name(change, error, words):
    with pytest.raises(error, match=words):
        shapley(**{"X": X, "y": Y, "n_estimators": 2} | change)


def test_a_word_among_numbers_is_a_gap():
    worded, gapped = (X.assign(T1=X["T1"].astype(object).mask(X.index == 3, cell)) for cell in ("Bad", None))
    assert shapley(worded, Y, n_estimators=2).values.equals(shapley(gapped, Y, n_estimators=2).values)
