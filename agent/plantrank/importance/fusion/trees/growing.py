"""Grows trees from histograms, always splitting the leaf that gains most."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantrank.model.forest.compiling import entry_point, inlined
from plantrank.model.forest.growing import sort_in
from plantrank.model.problem import Floats

N_BINS = 64
# A histogram's entry holds the sum of its rows' residuals, in steps of `_UNIT`, above their count.
_COUNT_BITS = 16
_COUNT_MASK = 2**_COUNT_BITS - 1
_UNIT = 2.0**-20
_STALLED = 2e-5  # boosting ends with a tree that takes less than this off the mean squared error

# A leaf's range of `Workspace.rows`, its entry for all of them, and its best split.
LEAF = np.dtype(
    [
        *((name, np.int64) for name in ("start", "stop", "depth", "total", "column", "last_left")),
        ("gain", float),
    ]
)


class Growth(NamedTuple):
    n_leaves: int
    depth: int
    min_leaf: int  # rows
    column_share: float  # tried at each leaf
    rate: float  # a leaf's value is this times its mean residual
    boosted: bool  # each tree learns what the earlier ones left


class Trees(NamedTuple):
    """By tree, then by leaf. Leaf 0 starts with all rows, and each later one takes some from its parent."""

    n_leaves: NDArray[np.int32]
    parent: NDArray[np.int32]
    column: NDArray[np.int32]
    threshold: NDArray[np.float32]  # the leaf takes the rows above it
    share: NDArray[np.float32]  # of its parent's training rows, at that time
    value: NDArray[np.float32]


class Workspace(NamedTuple):
    residual: Floats
    rows: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    histograms: NDArray[np.int64]  # (leaves, columns * bins)
    leaves: NDArray[Any]


@entry_point
def grow_trees(
    bins: NDArray[np.uint8],
    thresholds: NDArray[np.float32],
    draws: NDArray[np.uint32],
    growth: Growth,
    seed: int,
    work: Workspace,
    trees: Trees,
) -> int:
    """Fill `trees`, and give how many were grown."""
    np.random.seed(seed)  # numba's own generator, of which each thread has one
    for tree in range(len(trees.n_leaves)):
        drawn = draws[tree % len(draws)]
        for i in range(len(drawn)):
            work.rows[i] = drawn[i]
        _grow_tree(bins, thresholds, growth, work, trees, tree)
        removed = 0.0
        for idx in range(trees.n_leaves[tree]):
            leaf = work.leaves[idx]
            mean = _UNIT * (leaf.total >> _COUNT_BITS) / (leaf.stop - leaf.start)
            trees.value[tree, idx] = growth.rate * mean
            removed += growth.rate * (2 - growth.rate) * mean * mean * (leaf.stop - leaf.start)
            if growth.boosted:
                for row in work.rows[leaf.start : leaf.stop]:
                    work.residual[row] -= growth.rate * mean
        if growth.boosted and removed < _STALLED * len(drawn):
            return tree + 1
    return len(trees.n_leaves)


@inlined
def _grow_tree(
    bins: NDArray[np.uint8],
    thresholds: NDArray[np.float32],
    growth: Growth,
    work: Workspace,
    trees: Trees,
    tree: int,
) -> None:
    leaves, n_leaves = work.leaves, 1
    root = leaves[0]
    root.start, root.stop, root.depth = 0, len(work.rows), 0
    root.total = _count_rows(bins, work, work.rows, work.histograms[0])
    _find_split(growth, work, root, work.histograms[0])
    while n_leaves < growth.n_leaves:
        best = 0
        for idx in range(1, n_leaves):
            best = idx if leaves[idx].gain > leaves[best].gain else best
        left, right = leaves[best], leaves[n_leaves]
        if left.gain <= 0:
            break
        rows = work.rows[left.start : left.stop]
        n_left, right_total = _part_rows(bins, work.histograms[best], rows, left.column, left.last_left)
        trees.parent[tree, n_leaves], trees.column[tree, n_leaves] = best, left.column
        trees.threshold[tree, n_leaves] = thresholds[left.column, left.last_left]
        trees.share[tree, n_leaves] = 1 - n_left / len(rows)
        right.start, right.stop, right.total = left.start + n_left, left.stop, right_total
        left.stop, left.total = right.start, left.total - right_total
        left.depth = right.depth = left.depth + 1
        left.gain = right.gain = 0.0
        if n_leaves + 1 < growth.n_leaves and left.depth < growth.depth:
            _part_histogram(bins, work, rows, n_left, work.histograms[best], work.histograms[n_leaves])
            for idx in (best, n_leaves):
                _find_split(growth, work, leaves[idx], work.histograms[idx])
        n_leaves += 1
    trees.n_leaves[tree] = n_leaves


@inlined
def _count_rows(bins: NDArray[np.uint8], work: Workspace, rows: NDArray[np.uint32], histogram: Any) -> int:
    """Fill the histogram, and give the entry for all the rows."""
    for i in range(len(histogram)):
        histogram[i] = 0
    total = 0
    for row in rows:
        entry = int(work.residual[row] / _UNIT) << _COUNT_BITS | 1
        total += entry
        for column in range(bins.shape[1]):
            histogram[np.uint64(column * N_BINS + bins[row, column])] += entry
    return total


@inlined
def _part_rows(
    bins: NDArray[np.uint8], histogram: Any, rows: NDArray[np.uint32], column: int, last_left: int
) -> tuple[int, int]:
    """Move the left rows to the front. Gives their number, and the entry for the others."""
    n_left = right_total = 0
    for i in range(len(rows)):
        n_left = sort_in(rows, n_left, i, rows[i], bins[rows[i], np.uint64(column)] <= last_left)
    for bin_idx in range(last_left + 1, N_BINS):
        right_total += histogram[column * N_BINS + bin_idx]
    return n_left, right_total


@inlined
def _part_histogram(
    bins: NDArray[np.uint8], work: Workspace, rows: NDArray[np.uint32], n_left: int, left: Any, right: Any
) -> None:
    """`left` comes in as the parent's. Only the smaller side is counted: the other is what remains."""
    left_is_smaller = 2 * n_left < len(rows)
    _count_rows(bins, work, rows[:n_left] if left_is_smaller else rows[n_left:], right)
    for i in range(len(left)):
        smaller, larger = right[i], left[i] - right[i]
        left[i] = smaller if left_is_smaller else larger
        right[i] = larger if left_is_smaller else smaller


@inlined
def _find_split(growth: Growth, work: Workspace, leaf: Any, histogram: Any) -> None:
    """On a random share of the columns, and on further ones while none of those can split."""
    columns, n_rows, total = work.columns, leaf.stop - leaf.start, leaf.total >> _COUNT_BITS
    best = 0.0
    for place in range(len(columns) if n_rows >= 2 * growth.min_leaf else 0):
        if best > 0 and place + 1 > growth.column_share * len(columns):
            break
        other = place + int(np.random.random() * (len(columns) - place))
        columns[place], columns[other] = columns[other], columns[place]
        left = 0
        for bin_idx in range(N_BINS):
            left += histogram[np.uint64(columns[place] * N_BINS + bin_idx)]
            n_left = left & _COUNT_MASK
            contrast = float((left >> _COUNT_BITS) * n_rows - total * n_left)
            balance = float(n_left * (n_rows - n_left))
            fits = balance >= growth.min_leaf * (n_rows - growth.min_leaf)
            if fits & (contrast * contrast > best * balance * (1 + 1e-9)):
                best, leaf.column, leaf.last_left = contrast * contrast / balance, columns[place], bin_idx
    leaf.gain = best / n_rows
