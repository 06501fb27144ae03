"""Integrated gradients of a network of rectified units."""

from typing import Any

import numpy as np

from plantrank.importance.fusion.inputs import Matrix
from plantrank.model.problem import Floats

STEPS = 16


def integrated_gradients(network: Any, x: Matrix, steps: int = STEPS) -> Floats:
    """(rows, columns, outputs), along the straight path from zero to each row.

    A unit's slope over a step is the part of the step for which it is on. So the values sum exactly to
    the change in output, however few the steps; sampling the gradient at points would not.
    """
    weights = [layer.astype(np.float64) for layer in network.coefs_]
    steps = steps if len(weights) > 2 else 1  # with one hidden layer a single step is exact
    first_sums = x @ weights[0]
    slopes = np.zeros((len(x), weights[-1].shape[1], weights[0].shape[1]))  # of outputs on first sums
    start = _hidden_sums(0 * first_sums, weights, network.intercepts_)
    for step in range(1, steps + 1):
        end = _hidden_sums(step / steps * first_sums, weights, network.intercepts_)
        slope = np.tile(np.eye(weights[-1].shape[1]), (len(x), 1, 1))
        for layer in reversed(range(len(end))):
            through = slope.reshape(-1, slope.shape[2]) @ weights[layer + 1].T
            slope = through.reshape(*slope.shape[:2], -1) * _part_on(start[layer], end[layer])[:, None]
        slopes += slope / steps
        start = end
    return (slopes @ weights[0].T).transpose(0, 2, 1) * x[:, :, None]


def _hidden_sums(first_sums: Floats, weights: list[Floats], biases: list[Floats]) -> list[Floats]:
    """What each hidden layer's units receive."""
    sums = [first_sums + biases[0]]
    for weight, bias in zip(weights[1:-1], biases[1:-1], strict=True):
        sums.append(np.maximum(sums[-1], 0) @ weight + bias)
    return sums


def _part_on(start: Floats, end: Floats) -> Floats:
    on = np.maximum(start, 0) + np.maximum(end, 0)
    return on / np.maximum(np.abs(start) + np.abs(end), np.finfo(np.float64).tiny)
