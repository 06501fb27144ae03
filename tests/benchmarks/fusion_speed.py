"""CPU time and error of the default fused measure, against a plain script with the paper's models.

Both run on one thread, after the imports. The script is given every benefit: the fast LinearSVR, a
standardised target for its network, and whichever of the paper's strategies turns out best.
"""

import argparse
import time
import warnings

import numpy as np
import shap
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import minmax_scale, scale
from sklearn.svm import LinearSVR
from threadpoolctl import threadpool_limits

from plantrank.importance.fusion.measure import measure_fused
from plantrank.importance.fusion.scales import min_max
from plantrank.importance.fusion.strategies import fuse
from tests.benchmarks.fusion_accuracy import PAPERS_STRATEGIES, errors
from tests.benchmarks.fusion_grids import MEMORIES
from tests.support import known_effects

SHAP_ROWS = 200
DATA = {
    "linear": lambda rows, tags: known_effects.linear(rows, tags, tags * 2 // 5, 2, seed=0),
    "nonlinear": lambda rows, tags: known_effects.additive(rows, tags, tags * 2 // 5, 0.3, seed=0),
    "autocorrelated": lambda rows, tags: known_effects.additive(rows, tags, tags * 2 // 5, 0.3, 0, MEMORIES),
}


def plain_script(x, y):
    """Permutation importance and SHAP of four models, each scaled from 0 to 1."""
    x_train, x_test, y_train, y_test = train_test_split(
        minmax_scale(x), scale(y), test_size=0.2, random_state=0
    )
    trees = {"n_estimators": 700, "max_depth": 7, "max_features": "sqrt", "random_state": 0}
    models = [
        RandomForestRegressor(**trees),
        GradientBoostingRegressor(learning_rate=0.1, **trees),
        LinearSVR(C=2048, epsilon=0.5 / y.std(), loss="squared_epsilon_insensitive", dual=False),
        MLPRegressor(hidden_layer_sizes=(64, 64, 32, 16, 8, 6, 4), alpha=0.001, random_state=0),
    ]
    forest, boosting, line, network = (model.fit(x_train, y_train) for model in models)
    vectors = [
        permutation_importance(model, x_test, y_test, n_repeats=5, random_state=0).importances_mean
        for model in models
    ]
    rows = x_test[:SHAP_ROWS]
    np.random.seed(0)
    kernel = shap.KernelExplainer(network.predict, shap.kmeans(x_train, 10))
    shap_values = [
        shap.TreeExplainer(forest).shap_values(rows),
        shap.TreeExplainer(boosting).shap_values(rows),
        shap.LinearExplainer(line, x_train).shap_values(rows),
        kernel.shap_values(rows, l1_reg=False, silent=True),
    ]
    return min_max(np.array([*vectors, *(np.abs(values).mean(axis=0) for values in shap_values)]))


def fused(data):
    return measure_fused(data.problem, preset="plant", strategy="weighted", rows="held_out", seed=0, n_jobs=1)


def compare(name, data):
    start = time.process_time()
    ours = fused(data)
    our_time = time.process_time() - start
    with warnings.catch_warnings(action="ignore"):
        vectors = plain_script(data.problem.x, data.problem.y)
    plain_time = time.process_time() - start - our_time
    plain_error, best = min((errors(fuse(vectors, way), data.truth)["MAE"], way) for way in PAPERS_STRATEGIES)
    print(
        f"{name}: fused {our_time:.2f} CPU-s, MAE {errors(ours.values, data.truth)['MAE']:.4f}; "
        f"plain script {plain_time:.1f} CPU-s, MAE {plain_error:.4f} ({best}); "
        f"{plain_time / our_time:.1f} times the CPU time"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2880)
    parser.add_argument("--tags", type=int, default=50)
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA))
    options = parser.parse_args()
    with threadpool_limits(1):
        fused(DATA["linear"](100, 5))  # loads the compiled code
        for name in options.data:
            compare(name, DATA[name](options.rows, options.tags))


if __name__ == "__main__":
    main()
