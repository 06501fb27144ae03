"""The four models under each preset, and users' own, each trained on one split's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import LinearSVR

from plantrank.config.method import Preset
from plantrank.errors import DataError
from plantrank.importance.fusion.inputs import Inputs, Matrix
from plantrank.model.problem import Floats, Indices

Kind: TypeAlias = Literal["trees", "linear", "network", "other"]  # says how a model can be explained

NETWORK_ATTEMPTS = 3
RIDGE = 0.05  # the linear model's penalty per row, when a straight line explains nothing


@dataclass(frozen=True)
class Fitted:
    estimator: Any
    kind: Kind
    target: Any  # of all rows, in the form that the estimator was given
    predict: Callable[[Matrix], Floats]  # (rows, outputs), on the scale of `Inputs.y`

    @property
    def parts(self) -> list[Any]:
        """The estimator, or one for each output."""
        return (
            self.estimator.estimators_ if type(self.estimator) is MultiOutputRegressor else [self.estimator]
        )


Trainer: TypeAlias = Callable[[Inputs, Indices, int], Fitted]  # (inputs, training rows, seed)


def train_forest(inputs: Inputs, rows: Indices, seed: int) -> Fitted:
    if inputs.preset == "paper":
        forest = RandomForestRegressor(700, max_depth=7, max_features="sqrt", random_state=seed)
    else:
        forest = RandomForestRegressor(
            12,
            max_depth=9,
            min_samples_leaf=3,
            max_features=0.4,
            max_samples=min(len(rows), 800),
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
            learning_rate=0.3,
            max_iter=140,
            max_leaf_nodes=3,  # single effects and pairs; the forest and the network cover the rest
            max_bins=63,
            min_samples_leaf=int(np.clip(len(rows) // 20, 2, 20)),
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
        # The noisier the fit, the less linked tags may cancel each other with large opposite slopes.
        unexplained = max(1 - _straight_line_r2(inputs, rows), 1e-3)
        strength, epsilon = 1 / (2 * RIDGE * unexplained * len(rows)), 0.0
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
    line_r2 = _straight_line_r2(inputs, rows)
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


def _straight_line_r2(inputs: Inputs, rows: Indices) -> float:
    """R² of least squares on these rows, adjusted for the number of columns."""
    x, y = inputs.x[rows].astype(np.float64), inputs.y[rows]
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    slopes, _, rank, _ = np.linalg.lstsq(x.T @ x, x.T @ y, rcond=1e-10)
    freedom = len(rows) - 1 - rank
    if freedom < 1 or not y.any():
        return 0.0
    return max(0.0, float(1 - ((y - x @ slopes) ** 2).sum() / (y**2).sum() * (len(rows) - 1) / freedom))


MODELS: dict[str, Trainer] = {
    "forest": train_forest,
    "boosting": train_boosting,
    "linear": train_linear,
    "network": train_network,
}
