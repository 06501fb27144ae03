"""Which rows train a model and which test it, and the blocks of time that give intervals."""

from typing import TypeAlias

import numpy as np

from plantrank.model.problem import Floats, Indices

Split: TypeAlias = tuple[Indices, Indices]  # (train, test)

MIN_ROWS = 20  # below this no fold can train a tree that splits
N_FOLDS = 5
GAP_SHARE = 0.01  # of all rows, left out of training on each side of a test block
BLOCK_ROWS = 32
MIN_BLOCKS = 10


def blocked_folds(n_rows: int) -> list[Split]:
    """Contiguous blocks of time. A random split would let a slowly wandering tag act as a clock."""
    rows = np.arange(n_rows)
    gap = max(1, round(GAP_SHARE * n_rows))
    return [
        (rows[(rows < test[0] - gap) | (rows > test[-1] + gap)], test)
        for test in np.array_split(rows, N_FOLDS)
    ]


def random_split(n_rows: int, seed: int) -> list[Split]:
    """One random 80/20 split, as in both papers."""
    shuffled = np.random.default_rng(seed).permutation(n_rows)
    n_test = round(n_rows / 5)
    return [(np.sort(shuffled[n_test:]), np.sort(shuffled[:n_test]))]


def block_of_rows(n_rows: int) -> Indices:
    """Each row's block: about `BLOCK_ROWS` neighbours, or fewer where that gives too few blocks."""
    n_blocks = min(n_rows, max(MIN_BLOCKS, n_rows // BLOCK_ROWS))
    return np.arange(n_rows) * n_blocks // n_rows


def block_starts(n_rows: int) -> Indices:
    return np.flatnonzero(np.diff(block_of_rows(n_rows), prepend=-1))


def pooled_r2(actual: Floats, predictions: Floats) -> float:
    """R² over all rows and outputs together. For indicators of classes it is the Brier skill."""
    return float(1 - ((actual - predictions) ** 2).sum() / ((actual - actual.mean(axis=0)) ** 2).sum())
