"""Simulated tables whose target is a sum of one term per tag, so each tag's true effect is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.datasets import make_regression

from plantrank.model.problem import Problem, make_problem

SHAPES = (
    lambda x: x,
    lambda x: np.tanh(2 * x),
    lambda x: x**2,
    lambda x: np.sin(2 * x),
    np.abs,
    lambda x: (x > 0.5).astype(float),
    lambda x: np.maximum(x, 0),
)


@dataclass(frozen=True)
class Simulated:
    problem: Problem
    truth: np.ndarray


def as_problem(x, y):
    return make_problem(pd.DataFrame(x).add_prefix("tag"), pd.Series(y))


def linear(n_rows, n_tags, n_informative, noise, seed):
    """The fusion paper's data. The truth is the coefficients, which lie between 0 and 100."""
    x, y, coefficients = make_regression(
        n_rows, n_tags, n_informative=n_informative, noise=noise, coef=True, random_state=seed
    )
    return Simulated(as_problem(x, y), coefficients)


def additive(n_rows, n_tags, n_informative, noise, seed, memory=0.0):
    """Terms of random shape and size. The truth is their standard deviations.

    `noise` is relative to the signal. `memory` is the autocorrelation of the noise and of the tags:
    one number for all, or the choices from which each draws its own.
    """
    random = np.random.default_rng(seed)
    series = [wandering(n_rows, random.choice(np.ravel(memory)), random) for _ in range(n_tags + 1)]
    x, terms = np.column_stack(series[:-1]), np.zeros((n_rows, n_tags))
    for tag in random.permutation(n_tags)[:n_informative]:
        term = SHAPES[random.integers(len(SHAPES))](x[:, tag])
        terms[:, tag] = random.uniform(-1, 1) * term / term.std()
    signal = terms.sum(axis=1)
    return Simulated(as_problem(x, signal + noise * signal.std() * series[-1]), terms.std(axis=0))


def wandering(n_rows, memory, random):
    """A first-order autoregressive series with mean 0 and standard deviation 1."""
    series = lfilter([1], [1, -memory], random.normal(size=2 * n_rows))[n_rows:]
    return (series - series.mean()) / series.std()
