"""The arrays that the kernel reads, and those that it works in. Python allocates them all."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantrank.model.forest.lanes import N_LANES
from plantrank.model.problem import Flags

N_BINS = 256
TARGET_BITS = 30  # the target is an integer in [0, 2**30], so sums are exact in any order
SMALL_NODE = 44  # rows; above this a histogram is cheaper than comparing every pair
NO_COLUMN = -1


class Job(NamedTuple):
    """One split of the rows and one output. Threads share it and never write to it."""

    bins: NDArray[np.uint8]  # (rows, columns): the training rows, then the held-out rows
    target: NDArray[np.int32]  # (training rows,)
    n_bins: NDArray[np.int32]  # (columns,)
    members: NDArray[np.uint64]  # (coalitions of several columns, words): a bit per column
    lone_columns: NDArray[np.uint32]  # the column of each one-column coalition
    n_draws: int
    min_leaf: int
    candidate_below: int  # a column is a candidate when its 32-bit draw is below this


class Node(NamedTuple):
    """Ranges of `Workspace.train`, `.held_out` and `.coalitions`, and the split that they await, if any."""

    train_start: int
    train_stop: int
    held_start: int
    held_stop: int
    first: int
    last: int
    key: int  # a hash of the path from the root
    column: int
    last_left_bin: int


class Workspace(NamedTuple):
    """One thread's memory."""

    sums: NDArray[np.int64]  # (held-out rows, coalitions): leaf values, summed over the trees
    lone_sums: NDArray[np.int64]  # (one-column coalitions, bins): the same, by bin
    drawn: NDArray[np.uint8]  # (training rows,)
    train: NDArray[np.uint32]
    held_out: NDArray[np.uint32]
    coalitions: NDArray[np.uint32]
    stack: NDArray[np.int64]  # (nodes, fields of a Node)
    live: NDArray[np.uint64]  # the columns that some coalition of the node holds
    columns: NDArray[np.int32]  # the live columns, candidates first
    draws: NDArray[np.uint32]  # by column
    splits: NDArray[np.int32]  # by position in `columns`: gain and bin, packed
    levels: NDArray[np.int32]  # the node's target, rescaled
    node_bins: NDArray[np.int32]  # (rows of a small node, lanes), flat
    entries: NDArray[np.int32]  # (rows of a small node,): each row's level above a count of one
    histogram: NDArray[np.int64]  # (bins, lanes), flat; all zero between uses
    ladder: NDArray[np.int64]  # (3, bins + 1): a lone column's occupied bins, and rows and target below each


def pack_members(holds: Flags) -> NDArray[np.uint64]:
    """(coalitions, columns) flags as rows of 64-bit words."""
    padded = np.pad(holds, ((0, 0), (0, -holds.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view("<u8")


def new_workspace(job: Job) -> Workspace:
    n_rows, n_columns = job.bins.shape
    n_train, (n_coalitions, n_words) = len(job.target), job.members.shape
    # Waiting nodes: a sibling for each level above, and splits, which never share a coalition.
    n_waiting = max(n_train // job.min_leaf + n_coalitions, N_BINS) + 2
    return Workspace(
        sums=np.zeros((n_rows - n_train, n_coalitions), np.int64),
        lone_sums=np.zeros((len(job.lone_columns), N_BINS), np.int64),
        drawn=np.zeros(n_train, np.uint8),
        train=np.zeros(n_train, np.uint32),
        held_out=np.arange(n_train, n_rows, dtype=np.uint32),
        coalitions=np.arange(n_coalitions, dtype=np.uint32),
        stack=np.zeros((n_waiting, len(Node._fields)), np.int64),
        live=np.zeros(n_words, np.uint64),
        columns=np.zeros(n_columns + N_LANES, np.int32),
        draws=np.zeros(n_columns, np.uint32),
        splits=np.zeros(n_columns + N_LANES, np.int32),
        levels=np.zeros(n_train, np.int32),
        node_bins=np.zeros((SMALL_NODE + 3) * N_LANES, np.int32),
        entries=np.zeros(SMALL_NODE, np.int32),
        histogram=np.zeros(N_BINS * N_LANES, np.int64),
        ladder=np.zeros((3, N_BINS + 1), np.int64),
    )
