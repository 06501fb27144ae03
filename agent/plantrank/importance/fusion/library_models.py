"""scikit-learn's models, each trained on one split's rows: the papers' four, and users' own.

A user's method expects that library's estimators, so the `plant` preset has its four here too.
"""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import LinearSVR

from plantrank.config.method import Preset
from plantrank.errors import DataError
from plantrank.importance.fusion import models as plant
from plantrank.importance.fusion.fitted import Fitted, Kind, Trainer
from plantrank.importance.fusion.inputs import Inputs, Matrix
from plantrank.importance.fusion.straight_line import ridge_penalty, unexplained_share
from plantrank.model.problem import Floats, Indices

NETWORK_ATTEMPTS = 3


def train_forest(inputs: Inputs, rows: Indices, seed: int) -> Fitted:
    if inputs.preset == "paper":
        forest = RandomForestRegressor(700, max_depth=7, max_features="sqrt", random_state=seed)
    else:
        forest = RandomForestRegressor(
            plant.FOREST_TREES,
            max_depth=plant.FOREST.depth,
            min_samples_leaf=3,
            max_features=plant.FOREST.column_share,
            max_samples=min(len(rows), plant.FOREST_DRAWS),
            random_state=seed,
        )
    return _fit(forest, "trees", inputs, rows)


def train_boosting(inputs: Inputs, rows: Indices, seed: int) -> Fitted:
    if inputs.preset == "paper":
        boosting = GradientBoostingRegressor(
            n_estimators=700, learning_rate=0.1, max_depth=7, max_features="sqrt", random_state=seed
        )
    else:
        boosting = HistGradientBoostingRegressor(
            learning_rate=plant.BOOSTING.rate,
            max_iter=plant.BOOSTED_TREES,
            max_leaf_nodes=plant.BOOSTING.n_leaves,
            max_bins=63,
            min_samples_leaf=plant.boosted_leaf_rows(len(rows)),
            early_stopping=True,
            validation_fraction=None,  # stop once the training error stalls; random rows would leak anyway
            tol=1e-4,
            random_state=seed,
        )
    return _fit(_per_output(boosting, inputs), "trees", inputs, rows)


def train_linear(inputs: Inputs, rows: Indices, seed: int) -> Fitted:
    if inputs.preset == "paper":
        strength, epsilon = 2048.0, 0.5 / inputs.y_scale
    else:
        strength, epsilon = 1 / (2 * ridge_penalty(inputs, rows)), 0.0
    # With the squared loss it is solved in milliseconds; the plain one barely converges at a large C.
    svr = LinearSVR(
        C=strength,
        epsilon=epsilon,
        loss="squared_epsilon_insensitive",
        dual=False,
        tol=1e-6,
        random_state=seed,
    )
    return _fit(_per_output(svr, inputs), "linear", inputs, rows)


def train_network(inputs: Inputs, rows: Indices, seed: int) -> Fitted:
    """A network whose units have died fits even its own rows worse than a straight line: start again."""
    line_r2 = 1 - unexplained_share(inputs, rows)
    for attempt_seed in np.random.SeedSequence(seed).generate_state(NETWORK_ATTEMPTS):
        network = _network(inputs.preset, len(rows), 1 - line_r2).set_params(random_state=int(attempt_seed))
        fitted = _fit(network, "network", inputs, rows)
        learned = r2_score(inputs.y[rows], fitted.predict(inputs.x[rows]), multioutput="variance_weighted")
        if learned >= max(line_r2 / 2, 0.01):
            return fitted
    raise DataError(f"it did not learn its training rows in {NETWORK_ATTEMPTS} attempts")


def train_own(estimator: Any, inputs: Inputs, rows: Indices, seed: int) -> Fitted:
    """A copy of a user's estimator, which gets the target in its own unit, or as class codes."""
    estimator = clone(estimator)
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    problem, classifies = inputs.problem, is_classifier(estimator)
    if classifies and problem.classes is None:
        raise DataError("it is a classifier, and the target is a number")
    target = problem.y.astype(int) if classifies else _flat(problem.outputs)
    if not classifies:
        estimator = _per_output(estimator, inputs)
    estimator.fit(inputs.x[rows], target[rows])

    def predict(x: Matrix) -> Floats:
        if classifies:
            outputs = _class_chances(estimator, x, len(problem.classes or ()))[:, -inputs.y.shape[1] :]
        else:
            outputs = np.reshape(estimator.predict(x), (len(x), -1))
        return (outputs - inputs.y_mean) / inputs.y_scale

    return Fitted(estimator, "other", target, predict)


def _network(preset: Preset, n_rows: int, unexplained: float) -> MLPRegressor:
    if preset == "paper":
        return MLPRegressor(
            hidden_layer_sizes=(64, 64, 32, 16, 8, 6, 4), alpha=0.001, learning_rate_init=0.001
        )
    penalty = (0.001 + 0.025 * unexplained) * min(n_rows, 800)
    return MLPRegressor(hidden_layer_sizes=(24, 12), solver="lbfgs", alpha=penalty, max_iter=60)


def _fit(estimator: Any, kind: Kind, inputs: Inputs, rows: Indices) -> Fitted:
    target = _flat(inputs.y).astype(inputs.x.dtype)
    estimator.fit(inputs.x[rows], target[rows])
    return Fitted(estimator, kind, target, lambda x: estimator.predict(x).reshape(len(x), -1))


def _per_output(estimator: Any, inputs: Inputs) -> Any:
    return estimator if inputs.y.shape[1] == 1 else MultiOutputRegressor(estimator)


def _flat(outputs: Floats) -> Floats:
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs


def _class_chances(classifier: Any, x: Matrix, n_classes: int) -> Floats:
    if not hasattr(classifier, "predict_proba"):
        return np.eye(n_classes)[classifier.predict(x)]
    chances = np.zeros((len(x), n_classes))
    chances[:, classifier.classes_] = classifier.predict_proba(x)  # its rows may have lacked a class
    return chances


LIBRARY_MODELS: dict[str, Trainer] = {
    "forest": train_forest,
    "boosting": train_boosting,
    "linear": train_linear,
    "network": train_network,
}
