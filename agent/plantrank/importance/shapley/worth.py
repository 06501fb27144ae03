"""What each coalition is worth: the share of the target's variation that its forest explains, by block."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from plantrank.errors import DataError
from plantrank.importance.intervals import ratio
from plantrank.importance.shapley.coalition_models import predict_coalitions
from plantrank.model.folds import Split, block_starts
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import Flags, Floats, Indices, Problem

_CELLS_PER_BATCH = 2**25  # predictions held at once: 256 MB
_CELLS_PER_PASS = 2**16  # predictions scored at once, to stay in the processor's cache


@dataclass(frozen=True)
class Worth:
    """Squared errors by block of held-out rows. A coalition's worth is `removed.sum() / total.sum()`."""

    removed: Floats  # (coalitions, blocks): the error that the coalition's forest takes away
    total: Floats  # (blocks,): the error with no forest

    @property
    def overall(self) -> Floats:
        return ratio(self.removed.sum(axis=1), self.total.sum())


@dataclass(frozen=True)
class Game:
    worth: Worth
    predictions: Floats  # (held-out rows, outputs) of the first coalition


def play(
    problem: Problem,
    coalitions: Flags,
    splits: Sequence[Split],
    settings: ForestSettings,
    *,
    shrink: bool,
    seed: int,
    n_jobs: int,
) -> Game:
    """Score every coalition's held-out predictions.

    Without `shrink` the worth is the plain R², and that of the empty coalition is zero. With it, errors
    are measured against each fold's training mean, and predictions are pulled toward that mean by the best
    factor in [0, 1]. The training mean of blocked folds is a worse guess than the overall mean, which has
    seen the test rows: against the overall mean a useless tag would score below zero.
    """
    actual = held_out_target(problem, splits)
    guess = _training_means(problem, splits) if shrink else actual.mean(axis=0)
    starts = block_starts(len(actual))
    wanted = actual - guess
    removed, first = [], None
    for predictions in _predict_in_batches(problem, coalitions, splits, settings, seed, n_jobs):
        first = predictions[0].copy() if first is None else first
        removed.append(_error_removed(wanted, predictions - guess, starts, shrink))
        del predictions  # a view: it would keep its batch alive while the next is made
    assert first is not None
    anyone = coalitions.any(axis=1, keepdims=True)
    return Game(Worth(np.concatenate(removed) * anyone, _block_sums(wanted**2, starts)), first)


def held_out_target(problem: Problem, splits: Sequence[Split]) -> Floats:
    """(test rows in the order of `splits`, outputs). Refuses a target that leaves nothing to explain."""
    actual = problem.outputs[np.concatenate([test for _, test in splits])]
    if not np.ptp(actual, axis=0).any():
        raise DataError(
            f"The target has one value on all {len(actual)} test rows: there is nothing to explain."
        )
    return actual


def _predict_in_batches(
    problem: Problem,
    coalitions: Flags,
    splits: Sequence[Split],
    settings: ForestSettings,
    seed: int,
    n_jobs: int,
) -> Iterator[Floats]:
    """`predict_coalitions`, a few coalitions at a time, in bounded memory."""
    n_cells = sum(len(test) for _, test in splits) * problem.outputs.shape[1]
    per_batch, per_pass = max(1, _CELLS_PER_BATCH // n_cells), max(1, _CELLS_PER_PASS // n_cells)
    for start in range(0, len(coalitions), per_batch):
        batch = coalitions[start : start + per_batch]
        yield from np.split(
            predict_coalitions(problem, batch, splits, settings, seed=seed, n_jobs=n_jobs),
            range(per_pass, len(batch), per_pass),
        )


def _training_means(problem: Problem, splits: Sequence[Split]) -> Floats:
    outputs = problem.outputs
    means = [outputs[train].mean(axis=0) for train, _ in splits]
    return np.repeat(means, [len(test) for _, test in splits], axis=0)


def _block_sums(values: Floats, starts: Indices) -> Floats:
    """(..., rows, outputs) to (..., blocks)."""
    return np.add.reduceat(values, starts, axis=-2).sum(axis=-1)


def _error_removed(wanted: Floats, offered: Floats, starts: Indices, shrink: bool) -> Floats:
    """`wanted² - (wanted - factor * offered)²`, by coalition and block."""
    agreement, size = _block_sums(wanted * offered, starts), _block_sums(offered**2, starts)
    factor = np.clip(ratio(agreement.sum(axis=1), size.sum(axis=1)), 0, 1)[:, None] if shrink else 1.0
    return factor * (2 * agreement - factor * size)
