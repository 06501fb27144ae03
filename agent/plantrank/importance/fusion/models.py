"""The four models of the `plant` preset, each trained on one split's rows.

They need neither scikit-learn nor shap, whose import and checks would take most of a daily run.
"""

from functools import partial

import numpy as np

from plantrank.importance.fusion.fitted import Fitted, Trainer
from plantrank.importance.fusion.inputs import Inputs, Matrix
from plantrank.importance.fusion.network import fit_network
from plantrank.importance.fusion.sampled_shap import sampled_shap
from plantrank.importance.fusion.straight_line import ridge_penalty, slopes_of, unexplained_share
from plantrank.importance.fusion.trees import Growth, grow_ensemble
from plantrank.model.problem import Floats, Indices

FOREST_TREES = 12
FOREST_DRAWS = 800  # rows for each tree
FOREST = Growth(n_leaves=40, depth=9, min_leaf=4, column_share=0.4, rate=1 / FOREST_TREES, boosted=False)
BOOSTED_TREES = 140
# Three leaves hold single effects and pairs; the forest and the network cover the rest.
BOOSTING = Growth(n_leaves=3, depth=2, min_leaf=20, column_share=1.0, rate=0.3, boosted=True)


def train_forest(inputs: Inputs, rows: Indices, seed: int) -> Fitted:
    draws = np.random.default_rng(seed).choice(rows, (FOREST_TREES, min(len(rows), FOREST_DRAWS)))
    return _trees(inputs, draws, FOREST_TREES, FOREST, seed)


def train_boosting(inputs: Inputs, rows: Indices, seed: int) -> Fitted:
    growth = BOOSTING._replace(min_leaf=boosted_leaf_rows(len(rows)))
    return _trees(inputs, rows[None], BOOSTED_TREES, growth, seed)


def boosted_leaf_rows(n_rows: int) -> int:
    return min(max(n_rows // 20, 2), BOOSTING.min_leaf)


def train_linear(inputs: Inputs, rows: Indices, seed: int) -> Fitted:
    slopes = slopes_of(inputs, rows, ridge_penalty(inputs, rows))
    level = inputs.y[rows].mean(axis=0) - inputs.x[rows].mean(axis=0) @ slopes
    return Fitted(
        slopes,
        "linear",
        inputs.y,
        lambda x: x @ slopes + level,
        lambda x: inputs.by_player(x[:, :, None] * slopes),
    )


def train_network(inputs: Inputs, rows: Indices, seed: int) -> Fitted:
    # Noise and few rows both call for a smoother network.
    penalty = (0.0001 + 0.002 * unexplained_share(inputs, rows)) * min(1, 800 / len(rows))
    network = fit_network(inputs.x[rows], inputs.y[rows], penalty, seed)
    return Fitted(
        network, "network", inputs.y, network.predict, partial(sampled_shap, network.predict, inputs, seed)
    )


def _trees(inputs: Inputs, draws: Indices, n_trees: int, growth: Growth, seed: int) -> Fitted:
    """An ensemble for each output."""
    ensembles = [grow_ensemble(inputs.binned, target, draws, n_trees, growth, seed) for target in inputs.y.T]

    def predict(x: Matrix) -> Floats:
        return np.column_stack([ensemble.predict(x) for ensemble in ensembles])

    def explain(x: Matrix) -> Floats:
        return inputs.by_player(np.dstack([ensemble.shap_values(x) for ensemble in ensembles]))

    return Fitted(ensembles, "trees", inputs.y, predict, explain)


MODELS: dict[str, Trainer] = {
    "forest": train_forest,
    "boosting": train_boosting,
    "linear": train_linear,
    "network": train_network,
}
