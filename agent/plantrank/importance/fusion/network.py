"""A network with one layer of rectified units, trained by Adam in compiled code."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantrank.importance.fusion.inputs import Matrix
from plantrank.model.forest.compiling import entry_point, inlined
from plantrank.model.forest.lanes import N_LANES, lane_sum, larger, load, store, to_float
from plantrank.model.problem import Floats, Indices

Singles = NDArray[np.float32]

UNITS = 32
STEPS = 500
BATCH_ROWS = 32
FIRST_RATE = 0.04  # it falls to zero in a straight line
SPARSITY = 0.5  # the penalty on an input weight's size, against that on its square


@dataclass(frozen=True)
class Network:
    """Its fields are named as scikit-learn's, which `integrated_gradients` reads."""

    coefs_: tuple[Singles, Singles]
    intercepts_: tuple[Singles, Singles]

    def predict(self, x: Matrix) -> Any:
        hidden = x @ self.coefs_[0]
        hidden += self.intercepts_[0]
        return np.maximum(hidden, 0, out=hidden) @ self.coefs_[1] + self.intercepts_[1]


def fit_network(x: Matrix, y: Floats, penalty: float, seed: int) -> Network:
    """`x` and `y` are about standardised. `penalty` is on the squared weights, against the mean error."""
    random, (n_rows, n_columns), n_outputs = np.random.default_rng(seed), x.shape, y.shape[1]
    # A row of `UNITS` numbers for each column, for the units' biases, for each output, and for its bias.
    weights = random.normal(0, 0.1, (n_columns + 1 + 2 * n_outputs, UNITS)).astype(np.float32)
    into, biases, out_of, levels = np.split(weights, [n_columns, n_columns + 1, n_columns + 1 + n_outputs])
    into *= 3 / np.sqrt(n_columns)
    levels[:] = 0
    penalties = np.zeros((2, *weights.shape), np.float32)
    penalties[0, :n_columns] = penalties[0, n_columns + 1 : -n_outputs] = penalty
    penalties[1, :n_columns] = SPARSITY * penalty
    batches = np.resize(random.permutation(n_rows), (STEPS, BATCH_ROWS))
    _descend(
        np.column_stack([x, np.ones(n_rows)]).astype(np.float32, order="C"),
        y.astype(np.float32, order="C"),
        batches,
        FIRST_RATE,
        weights.ravel(),
        penalties.reshape(2, -1),
        np.zeros((5, weights.size), np.float32),
    )
    return Network((into, out_of.T), (biases[0], levels[:, 0]))


@entry_point
def _descend(
    x: Singles,
    y: Singles,
    batches: Indices,
    first_rate: float,
    weights: Singles,
    penalties: Singles,
    work: Singles,
) -> None:
    slope, mean, square, hidden, blame = work[0], work[1], work[2], work[3], work[4]
    squared, absolute = penalties[0], penalties[1]
    tenth, hundredth, per_row = np.float32(0.1), np.float32(0.01), np.float32(1 / batches.shape[1])
    for step in range(len(batches)):
        for row in batches[step]:
            _add_slope(x[row], y[row], weights, slope, hidden, blame)
        unbiased = np.sqrt(1 - 0.99 ** (step + 1.0)) / (1 - 0.9 ** (step + 1.0))
        rate = np.float32(first_rate * (1 - step / len(batches)) * unbiased)
        for i in range(len(weights)):
            pull = per_row * slope[i] + squared[i] * weights[i] + np.copysign(absolute[i], weights[i])
            pull += np.float32(1e-15)  # keeps a dead unit's numbers from becoming denormal, which is slow
            mean[i] += tenth * (pull - mean[i])
            square[i] += hundredth * (pull * pull - square[i])
            weights[i] -= rate * mean[i] / (np.sqrt(square[i]) + np.float32(1e-8))
            slope[i] = 0


@inlined
def _add_slope(
    x: Singles, y: Singles, weights: Singles, slope: Singles, hidden: Singles, blame: Singles
) -> None:
    """Add the gradient of half of one row's squared error."""
    for unit in range(0, UNITS, N_LANES):
        nothing = received = load(weights, unit) * 0
        for column in range(len(x)):
            received = received + load(weights, column * UNITS + unit) * x[column]
        store(hidden, unit, larger(received, 0))
        store(blame, unit, nothing)
    for output in range(len(y)):
        start, level = (len(x) + output) * UNITS, (len(x) + len(y) + output) * UNITS
        parts = nothing
        for unit in range(0, UNITS, N_LANES):
            parts = parts + load(weights, start + unit) * load(hidden, unit)
        error = lane_sum(parts) + weights[level] - y[output]
        slope[level] += error
        for unit in range(0, UNITS, N_LANES):
            store(slope, start + unit, load(slope, start + unit) + load(hidden, unit) * error)
            store(blame, unit, load(blame, unit) + load(weights, start + unit) * error)
    for unit in range(0, UNITS, N_LANES):
        through = load(blame, unit) * to_float((load(hidden, unit) > 0) & 1)
        for column in range(len(x)):
            store(slope, column * UNITS + unit, load(slope, column * UNITS + unit) + through * x[column])
