"""Trees on one column. Their nodes are runs of bins, so one histogram serves a whole tree."""

import numpy as np
from numpy.typing import NDArray

from plantrank.model.forest.compiling import inlined
from plantrank.model.forest.state import N_BINS, Job, Workspace

_BIN, _ROWS, _TARGET = range(3)  # the rows of `Workspace.ladder`


@inlined
def grow_lone_tree(job: Job, work: Workspace, rows: NDArray[np.uint32], lone_idx: int) -> None:
    """Add each bin's leaf value to `work.lone_sums`."""
    ladder, stops = work.ladder, work.stack[:, 0]
    n_steps = _build_ladder(job, ladder, rows, job.lone_columns[lone_idx])
    start, next_bin = 0, 0
    stops[0], depth = n_steps, 1
    while depth:  # leaves end from left to right, so a waiting node needs only its right edge
        stop = stops[depth - 1]
        cut = _best_cut(ladder, start, stop, job.min_leaf)
        if cut:
            stops[depth] = cut
            depth += 1
            continue
        value = (ladder[_TARGET, stop] - ladder[_TARGET, start]) // (
            ladder[_ROWS, stop] - ladder[_ROWS, start]
        )
        end_bin = N_BINS if stop == n_steps else (ladder[_BIN, stop - 1] + ladder[_BIN, stop]) // 2 + 1
        for bin_idx in range(next_bin, end_bin):
            work.lone_sums[lone_idx, bin_idx] += value
        start, next_bin = stop, end_bin
        depth -= 1


@inlined
def _build_ladder(job: Job, ladder: NDArray[np.int64], rows: NDArray[np.uint32], column: int) -> int:
    """List the occupied bins, each with the rows and the target below it, and give their number."""
    for bin_idx in range(N_BINS):
        ladder[_ROWS, bin_idx] = ladder[_TARGET, bin_idx] = 0
    for row in rows:
        ladder[_ROWS, job.bins[row, column]] += 1
        ladder[_TARGET, job.bins[row, column]] += job.target[row]
    n_steps = rows_below = target_below = 0
    for bin_idx in range(N_BINS):
        count, target = ladder[_ROWS, bin_idx], ladder[_TARGET, bin_idx]
        ladder[_BIN, n_steps] = bin_idx
        ladder[_ROWS, n_steps], ladder[_TARGET, n_steps] = rows_below, target_below
        rows_below += count
        target_below += target
        n_steps += count > 0
    ladder[_ROWS, n_steps], ladder[_TARGET, n_steps] = rows_below, target_below
    return n_steps


@inlined
def _best_cut(ladder: NDArray[np.int64], start: int, stop: int, min_leaf: int) -> int:
    """The first step on the right of the best split of these steps, or 0 if none gains."""
    rows_below, target_below = ladder[_ROWS, start:], ladder[_TARGET, start:]
    n_rows, total = rows_below[stop - start] - rows_below[0], target_below[stop - start] - target_below[0]
    if n_rows < 2 * min_leaf:
        return 0
    best_gain, best_cut = 0.0, 0
    first, last = 1, stop - start - 1
    while rows_below[first] - rows_below[0] < min_leaf:
        first += 1
    while rows_below[stop - start] - rows_below[last] < min_leaf:
        last -= 1
    for step in range(first, last + 1):
        n_left, left = rows_below[step] - rows_below[0], target_below[step] - target_below[0]
        n_right = n_rows - n_left
        contrast = float(left) * n_right - float(total - left) * n_left
        gain = contrast * contrast / (n_left * n_right)
        best_cut = start + step if gain > best_gain else best_cut
        best_gain = max(gain, best_gain)
    return best_cut
