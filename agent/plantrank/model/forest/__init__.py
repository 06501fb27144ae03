"""Random forests on many subsets of one table's players, grown together. `growing` has the algorithm."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray

from plantrank.model.folds import Split
from plantrank.model.forest.binning import bin_numbers, rank_states
from plantrank.model.forest.growing import grow_trees
from plantrank.model.forest.state import TARGET_BITS, Job, Workspace, new_workspace, pack_members
from plantrank.model.problem import Flags, Floats, Problem

_TREES_PER_CALL = 2
_SUMS_OF_ALL_THREADS = 2**26  # cells; each thread has sums of its own, so large jobs use fewer threads


@dataclass(frozen=True)
class ForestSettings:
    n_estimators: int = 100
    max_features: float = 0.6  # the chance that a column is a candidate at a node
    min_samples_leaf: int = 5  # distinct rows
    max_samples: float = 0.8  # draws with replacement, as a share of the training rows
    curves: bool = False  # blend each forest with smooth curves; `coalition_models` does that


def predict_held_out(
    problem: Problem,
    coalitions: Flags,
    splits: Sequence[Split],
    settings: ForestSettings,
    *,
    seed: int,
    n_jobs: int,
) -> Floats:
    """Each coalition's forest, fitted on each split's training rows, predicts that split's test rows.

    `coalitions` is (n, players). The result is (n, test rows in the order of `splits`, outputs). An empty
    coalition predicts the training mean. The test rows' target is never read.
    """
    holds = np.asarray(coalitions, dtype=bool)[:, problem.player_of]
    outputs, n_threads = problem.outputs, effective_n_jobs(n_jobs)
    edges = np.cumsum([0, *(len(test) for _, test in splits)])
    predictions = np.empty((len(holds), edges[-1], outputs.shape[1]))
    with ThreadPoolExecutor(n_threads) as pool:
        bins = np.column_stack(list(pool.map(bin_numbers, problem.x.T)))
        for split_idx, (train, test) in enumerate(splits):
            keys = tree_keys(seed, split_idx, settings.n_estimators)
            for output_idx, target in enumerate(outputs[train].T):
                for column in np.flatnonzero(problem.categorical):
                    bins[:, column] = bin_numbers(rank_states(problem.x[:, column], train, target))
                out = predictions[:, edges[split_idx] : edges[split_idx + 1], output_idx]
                out[:] = target.mean()
                if np.ptp(target) > 0:
                    job = _make_job(bins[np.concatenate([train, test])], target, holds, settings)
                    _read_sums(job, _grow_forest(job, keys, pool, n_threads), holds, target, len(keys), out)
    return predictions


def tree_keys(seed: int, split_idx: int, n_trees: int) -> NDArray[np.int64]:
    """All the randomness of a split's forest: a number for each tree."""
    return np.random.SeedSequence([seed, split_idx]).generate_state(n_trees, np.uint64).view(np.int64)


def _make_job(bins: NDArray[np.uint8], target: Floats, holds: Flags, settings: ForestSettings) -> Job:
    n_held = holds.sum(axis=1)
    return Job(
        bins=bins,
        target=np.rint((target - target.min()) / np.ptp(target) * 2**TARGET_BITS).astype(np.int32),
        n_bins=bins.max(axis=0).astype(np.int32) + 1,
        members=pack_members(holds[n_held > 1]),
        lone_columns=holds[n_held == 1].argmax(axis=1).astype(np.uint32),
        n_draws=max(1, round(settings.max_samples * len(target))),
        min_leaf=int(settings.min_samples_leaf),
        candidate_below=round(settings.max_features * 2**32),
    )


def _grow_forest(job: Job, keys: NDArray[np.int64], pool: Executor, n_threads: int) -> Workspace:
    """Threads take trees as they come free. Their sums are integers, so who took which changes no bit."""
    waiting = deque(keys[start : start + _TREES_PER_CALL] for start in range(0, len(keys), _TREES_PER_CALL))

    def grow_waiting() -> Workspace:
        work = new_workspace(job)
        with suppress(IndexError):
            while True:
                grow_trees(job, work, waiting.popleft())
        return work

    n_cells = (len(job.bins) - len(job.target)) * len(job.members)
    n_threads = min(n_threads, len(waiting), max(2, _SUMS_OF_ALL_THREADS // max(n_cells, 1)))
    futures = [pool.submit(grow_waiting) for _ in range(n_threads)]
    try:
        total, *others = (future.result() for future in futures)
    finally:
        waiting.clear()  # so that Ctrl-C need not wait for the whole forest
    for other in others:
        total.sums[:] += other.sums
        total.lone_sums[:] += other.lone_sums
    return total


def _read_sums(job: Job, work: Workspace, holds: Flags, target: Floats, n_trees: int, out: Floats) -> None:
    """Write the forests' means into `out`, (coalitions, held-out rows), in the target's own units."""
    n_held = holds.sum(axis=1)
    unit, lowest = np.ptp(target) / 2**TARGET_BITS / n_trees, target.min()
    for coalition, sums in zip(np.flatnonzero(n_held > 1), work.sums.T, strict=True):
        out[coalition] = lowest + unit * sums
    lone = zip(np.flatnonzero(n_held == 1), job.lone_columns, work.lone_sums, strict=True)
    for coalition, column, sums in lone:
        out[coalition] = lowest + unit * sums[job.bins[len(target) :, column]]
