import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor

from plantrank.errors import DataError
from plantrank.importance.fusion import library_models, models, permutation
from plantrank.importance.fusion.gradients import integrated_gradients
from plantrank.importance.fusion.inputs import make_inputs
from plantrank.importance.fusion.library_shap import make_explainers
from plantrank.importance.fusion.sampled_shap import sampled_shap
from plantrank.model.problem import make_problem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS = np.arange(200)


def mixed_inputs(classes=False, preset="plant"):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(len(ROWS), 4)), columns=list("abcd"))
    frame["grade"] = random.choice(list("xyz"), len(frame))
    frame["still"] = 1.0
    y = frame.a * frame.b + 2 * frame.c + (frame.grade == "x")
    players = {"still": ["still"], "ab": ["a", "b"], "c": ["c"], "d": ["d"], "grade": ["grade"]}
    return make_inputs(make_problem(frame, pd.qcut(y, 3, list("lmh")) if classes else y, players), preset)


@pytest.fixture(scope="module")
def network():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 4))
    y = np.c_[x[:, 0] * x[:, 1], np.abs(x[:, 2])]
    return MLPRegressor(hidden_layer_sizes=(16, 8, 6), solver="lbfgs", max_iter=40, random_state=0).fit(
        x, y
    ), x


@pytest.mark.parametrize("steps", [1, 16])
def test_integrated_gradients_sum_to_the_change_in_output(network, steps):
    model, x = network
    change = model.predict(x) - model.predict(0 * x)
    assert integrated_gradients(model, x, steps).sum(axis=1) == pytest.approx(change, abs=1e-10)


def test_integrated_gradients_match_finite_differences(network):
    model, x = network[0], network[1][:8]
    along = (np.arange(4000) + 0.5)[:, None] / 4000
    slopes = [
        [
            (model.predict(along * row + h) - model.predict(along * row - h)).mean(axis=0)
            for h in 1e-6 * np.eye(4)
        ]
        for row in x
    ]
    expected = np.array(slopes) / 2e-6 * x[:, :, None]
    assert integrated_gradients(model, x, 500) == pytest.approx(expected, abs=2e-3)
    assert integrated_gradients(model, x) == pytest.approx(expected, abs=0.02 * np.abs(expected).max())


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("trainers", [models.MODELS, library_models.LIBRARY_MODELS], ids=["own", "library"])
@pytest.mark.parametrize("model", models.MODELS)
def test_shap_values_sum_to_the_prediction_less_a_constant(model, trainers, classes):
    inputs = mixed_inputs(classes)
    fitted = trainers[model](inputs, ROWS, 0)
    values = (fitted.explain or make_explainers([fitted], inputs, 0)[0])(inputs.x[:10])
    assert values.shape == (10, 5, 3 if classes else 1)
    base = fitted.predict(inputs.x[:10]) - values.sum(axis=1)
    assert np.ptp(base, axis=0).max() < 1e-5
    assert not values[:, 0].any()


def test_sampled_shap_halves_what_two_players_do_together():
    inputs = mixed_inputs()
    x, points = inputs.x[:20], inputs.background
    values = sampled_shap(lambda x: x[:, [0]] + x[:, [2]] * x[:, [3]], inputs, 0, x)[:, :, 0]
    halves = (x[:, None, 2] - points[:, 2]) * (x[:, None, 3] + points[:, 3]) / 2
    assert values[:, 1] == pytest.approx(x[:, 0] - points[:, 0].mean(), abs=1e-5)
    assert values[:, 2] == pytest.approx(halves.mean(axis=1), abs=1e-5)


def test_the_network_learns_a_pair_that_acts_together_and_its_gradients_add_up():
    inputs = mixed_inputs()
    fitted = models.train_network(inputs, ROWS[:160], 0)
    x = inputs.x[160:]
    assert ((fitted.predict(x) - inputs.y[160:]) ** 2).mean() < 0.05  # a straight line leaves 0.2
    change = fitted.predict(x) - fitted.predict(0 * x)
    assert integrated_gradients(fitted.estimator, x).sum(axis=1) == pytest.approx(change, abs=1e-5)


def test_the_linear_model_is_scikit_learns_support_vector_regression():
    inputs = mixed_inputs()
    ours, theirs = (module.train_linear(inputs, ROWS, 0) for module in (models, library_models))
    assert ours.predict(inputs.x) == pytest.approx(theirs.predict(inputs.x), abs=0.01)


def test_batched_kernel_shap_gives_each_row_its_own_values():
    inputs = mixed_inputs()
    fitted = library_models.train_own(LinearRegression(), inputs, ROWS, 0)
    values = make_explainers([fitted], inputs, 0)[0](inputs.x[:20])[:, :, 0]
    terms = inputs.x[:20] * fitted.estimator.coef_ @ inputs.membership / inputs.y_scale
    assert values - values.mean(axis=0) == pytest.approx(terms - terms.mean(axis=0), abs=1e-5)


@pytest.mark.parametrize("batch_cells", [1, 10**6])
def test_permutation_agrees_with_scikit_learn(monkeypatch, batch_cells):
    monkeypatch.setattr(permutation, "BATCH_CELLS", batch_cells)
    inputs = mixed_inputs()
    fitted = library_models.train_linear(inputs, ROWS, 0)
    random = np.random.default_rng(0)
    donors = np.array([random.permutation(ROWS) for _ in range(30)])
    rise, _ = permutation.permute_players(fitted, inputs, ROWS, donors)
    theirs = permutation_importance(
        fitted.estimator,
        inputs.x,
        fitted.target,
        scoring="neg_mean_squared_error",
        n_repeats=30,
        random_state=0,
    )
    assert rise.mean(axis=0)[2:4] == pytest.approx(theirs.importances_mean[2:4], rel=0.05, abs=0.002)


def dead_at_first(monkeypatch, n_dead):
    """Make the first networks too heavily penalised to learn."""
    penalties, build = iter([1e9] * n_dead + [1.0]), library_models._network
    monkeypatch.setattr(
        library_models, "_network", lambda *args: build(*args).set_params(alpha=next(penalties))
    )


def test_a_dead_network_is_trained_again(monkeypatch):
    dead_at_first(monkeypatch, 2)
    inputs = mixed_inputs()
    fitted = library_models.train_network(inputs, ROWS, 0)
    assert ((fitted.predict(inputs.x) - inputs.y) ** 2).mean() < 0.1


def test_a_network_that_never_learns_is_refused(monkeypatch):
    dead_at_first(monkeypatch, 3)
    with pytest.raises(DataError, match="did not learn"):
        library_models.train_network(mixed_inputs(), ROWS, 0)
