"""The best split of a node on each of eight columns at once.

A split is one integer: the bits of its gain as a float32, with 255 - (last bin on the left) in the lowest
byte. The largest integer is then the best split, the lowest bin wins a tie, and less than 256 is no split.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantrank.model.forest.compiling import inlined, leading_zeros
from plantrank.model.forest.lanes import (
    N_LANES,
    bits_of,
    lane_of,
    larger,
    load,
    low_half,
    repeated,
    repeated_wide,
    store,
    to_float,
)
from plantrank.model.forest.state import SMALL_NODE, TARGET_BITS, Job, Workspace

BIN_MASK = 255
_COUNT_BITS = SMALL_NODE.bit_length()


@inlined
def rescale_target(job: Job, work: Workspace, rows: NDArray[np.uint32]) -> int:
    """Fill `work.levels` with the target on the finest scale whose sum fits a lane, and give that sum.

    The sum is zero when the target is constant.
    """
    levels = work.levels
    lowest, highest = 1 << TARGET_BITS, 0
    for i in range(len(rows)):
        level = job.target[rows[i]]
        levels[i] = level
        lowest, highest = min(lowest, level), max(highest, level)
    room = 31 - _COUNT_BITS if len(rows) <= SMALL_NODE else 31
    shift = max(0, 64 - leading_zeros((highest - lowest) * len(rows)) - room)
    total = 0
    for i in range(len(rows)):
        levels[i] = np.uint32(levels[i] - lowest) >> np.uint32(shift)
        total += levels[i]
    return total


@inlined
def search_columns(
    job: Job, work: Workspace, rows: NDArray[np.uint32], total: int, start: int, stop: int
) -> None:
    """Fill `work.splits[start:stop]`, eight at a time, for the columns at those places of `work.columns`."""
    for place in range(start, stop, N_LANES):
        columns = load(work.columns, place)
        if len(rows) <= SMALL_NODE:
            best = _search_pairs(job, work, rows, total, columns)
        else:
            best = _search_histogram(job, work, rows, total, columns)
        store(work.splits, place, best)


@inlined
def _split(count: Any, level_sum: Any, last_left_bin: Any, n_rows: int, total: int, min_leaf: int) -> Any:
    """The packed split, from the rows and levels on one side of it. Either side gives the same bits."""
    n_here = to_float(count)
    n_there = to_float(repeated(n_rows)) - n_here
    contrast = to_float(level_sum) * n_there - to_float(repeated(total) - level_sum) * n_here
    balance = n_here * n_there
    gain = contrast * contrast / balance  # the fall in squared error, times n_rows
    # True of min_leaf rows on a side and false of one fewer, with a margin for rounding.
    leaves_fit = balance > min_leaf * (n_rows - min_leaf) - 0.5 * (n_rows - 2 * min_leaf + 1)
    return (bits_of(gain) & leaves_fit | BIN_MASK) - last_left_bin


@inlined
def _search_histogram(job: Job, work: Workspace, rows: NDArray[np.uint32], total: int, columns: Any) -> Any:
    """Count the rows into bins, then try each bin. An entry holds its sum of levels above its count."""
    histogram = work.histogram
    for i in range(len(rows)):
        row, entry = rows[i], np.int64(work.levels[i]) << 32 | 1
        for lane in range(N_LANES):
            histogram[np.int64(job.bins[row, lane_of(columns, lane)]) * N_LANES + lane] += entry
    n_bins = 0
    for lane in range(N_LANES):
        n_bins = max(n_bins, job.n_bins[lane_of(columns, lane)])
    best, left = repeated(0), repeated_wide(0)
    for bin_idx in range(n_bins):
        left = left + load(histogram, bin_idx * N_LANES)
        store(histogram, bin_idx * N_LANES, repeated_wide(0))
        split = _split(
            low_half(left), low_half(left >> 32), repeated(bin_idx), len(rows), total, job.min_leaf
        )
        best = larger(best, split)
    return best


@inlined
def _search_pairs(job: Job, work: Workspace, rows: NDArray[np.uint32], total: int, columns: Any) -> Any:
    """Try each row's bin as the threshold, adding up the rows above it: no sorting, and no branch to miss."""
    bins, entries, n_rows = work.node_bins, work.entries, len(rows)
    for i in range(n_rows):
        row, entries[i] = rows[i], work.levels[i] << _COUNT_BITS | 1
        for lane in range(N_LANES):
            bins[i * N_LANES + lane] = job.bins[row, lane_of(columns, lane)]
    for i in range(3):  # thresholds go four at a time; no row lies above these
        store(bins, (n_rows + i) * N_LANES, repeated(BIN_MASK))
    best = repeated(0)
    for i in range(0, n_rows * N_LANES, 4 * N_LANES):
        a, b = load(bins, i), load(bins, i + N_LANES)
        c, d = load(bins, i + 2 * N_LANES), load(bins, i + 3 * N_LANES)
        above_a = above_b = above_c = above_d = repeated(0)
        for j in range(n_rows):
            other, entry = load(bins, j * N_LANES), repeated(entries[j])
            above_a = above_a + ((other > a) & entry)
            above_b = above_b + ((other > b) & entry)
            above_c = above_c + ((other > c) & entry)
            above_d = above_d + ((other > d) & entry)
        best = larger(best, _split_below(above_a, a, n_rows, total, job.min_leaf))
        best = larger(best, _split_below(above_b, b, n_rows, total, job.min_leaf))
        best = larger(best, _split_below(above_c, c, n_rows, total, job.min_leaf))
        best = larger(best, _split_below(above_d, d, n_rows, total, job.min_leaf))
    return best


@inlined
def _split_below(above: Any, threshold: Any, n_rows: int, total: int, min_leaf: int) -> Any:
    return _split(above & (1 << _COUNT_BITS) - 1, above >> _COUNT_BITS, threshold, n_rows, total, min_leaf)
