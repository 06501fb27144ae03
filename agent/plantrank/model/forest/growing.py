"""The kernel: grows the trees of all coalitions together, and keeps only their held-out predictions.

A tree learns from the distinct rows of one bootstrap sample, which every coalition shares. A node holds
training rows, held-out rows and the coalitions whose trees have this very node:

1. Each column gets a draw from a hash of the node's path. A low draw makes it a candidate.
2. Each column's best split is found once, for all the coalitions.
3. Columns rank by the gain of that split if they are candidates, and after all those by their draw. Each
   coalition follows its best-ranked column that can split, or ends in a leaf if it has none.

Coalitions that differ by a column therefore part only where that column wins. Nothing in these steps
depends on which other coalitions are present, or on the order of the rows. A branch that no held-out row
reaches is never grown.
"""

import numpy as np
from numpy.typing import NDArray

from plantrank.model.forest.compiling import entry_point, inlined, trailing_zeros
from plantrank.model.forest.lanes import N_LANES
from plantrank.model.forest.lone import grow_lone_tree
from plantrank.model.forest.search import BIN_MASK, rescale_target, search_columns
from plantrank.model.forest.state import NO_COLUMN, Job, Node, Workspace

_LAST_DRAW = 2**32 - 1


@entry_point
def grow_trees(job: Job, work: Workspace, tree_keys: NDArray[np.int64]) -> None:
    """Add a tree per key to `work.sums` and `work.lone_sums`."""
    for key in tree_keys:
        n_drawn = _draw_rows(job, work, key)
        for lone_idx in range(len(job.lone_columns)):
            grow_lone_tree(job, work, work.train[:n_drawn], lone_idx)
        if len(work.coalitions):
            _grow_shared_tree(job, work, n_drawn, key)


@inlined
def _hash(key: int, number: int) -> int:
    """Output `number` of the SplitMix64 generator seeded with `key`."""
    bits = np.uint64(key) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ bits >> np.uint64(31))  # type: ignore[return-value]


@inlined
def _draw_rows(job: Job, work: Workspace, key: int) -> int:
    """Put the distinct rows of a bootstrap sample at the start of `work.train`, and give their number."""
    n_train, n_drawn = len(job.target), 0
    for draw_idx in range(job.n_draws):
        work.drawn[(_hash(~key, draw_idx) & _LAST_DRAW) * n_train >> 32] = 1
    for row in range(n_train):
        work.train[n_drawn] = row
        n_drawn += work.drawn[row]
        work.drawn[row] = 0
    return n_drawn


@inlined
def _grow_shared_tree(job: Job, work: Workspace, n_drawn: int, key: int) -> None:
    """Depth first, so a subtree may reorder its ranges: it is done before anything else reads them."""
    root = Node(0, n_drawn, 0, len(work.held_out), 0, len(work.coalitions), key, NO_COLUMN, 0)
    depth = _push(work, 0, root)
    while depth:
        depth -= 1
        s = work.stack[depth]
        node = Node(s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8])
        if node.column == NO_COLUMN:
            depth = _choose_splits(job, work, node, depth)
        else:
            depth = _apply_split(job, work, node, depth)


@inlined
def _push(work: Workspace, depth: int, node: Node) -> int:
    """Put `node` on the stack unless no held-out row reaches it, and give the new depth."""
    for field in range(len(node)):
        work.stack[depth, field] = node[field]
    return depth + (node.held_stop > node.held_start)


@inlined
def _choose_splits(job: Job, work: Workspace, node: Node, depth: int) -> int:
    """Push a split for each group of the node's coalitions that agree on one. The rest end here."""
    rows, first = work.train[node.train_start : node.train_stop], node.first
    total = rescale_target(job, work, rows) if len(rows) >= 2 * job.min_leaf else 0
    if total:
        _mark_live(job, work, work.coalitions[first : node.last])
        n_wanted, n_live = _list_columns(job, work, node.key)
        n_searched = 0
        while True:
            search_columns(job, work, rows, total, n_searched, n_wanted)
            n_searched = min(n_live, (n_wanted + N_LANES - 1) & -N_LANES)
            place, is_candidate = _best_place(job, work, n_searched)
            if not is_candidate and n_searched < n_live:
                n_wanted = n_live
                continue
            if place < 0:
                break
            column, last_left_bin = np.int64(work.columns[place]), ~work.splits[place] & BIN_MASK
            stop = first + _gather_holders(job, work.coalitions[first : node.last], column)
            split = Node(*node[:4], first, stop, node.key, column, last_left_bin)  # type: ignore[arg-type]
            depth = _push(work, depth, split)
            first = stop
            if first == node.last:
                return depth
            _mark_live(job, work, work.coalitions[first : node.last])
    _end_in_leaf(job, work, rows, work.held_out[node.held_start : node.held_stop], first, node.last)
    return depth


@inlined
def _mark_live(job: Job, work: Workspace, coalitions: NDArray[np.uint32]) -> None:
    for word in range(len(work.live)):
        bits = np.uint64(0)
        for coalition in coalitions:
            bits |= job.members[coalition, word]
        work.live[word] = bits


@inlined
def _has_bit(words: NDArray[np.uint64], column: int) -> bool:
    return words[np.uint64(column) >> np.uint64(6)] >> np.uint64(column & 63) & np.uint64(1) != 0


@inlined
def _list_columns(job: Job, work: Workspace, key: int) -> tuple[int, int]:
    """Draw for the live columns and list them, candidates first. Gives the counts of both."""
    columns, n_candidates, n_live = work.columns, 0, 0
    for word in range(len(work.live)):
        bits = work.live[word]
        while bits:
            column = 64 * word + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            draw = _hash(key, column) & _LAST_DRAW
            work.draws[np.uint64(column)] = draw
            n_candidates = sort_in(columns, n_candidates, n_live, column, draw < job.candidate_below)
            n_live += 1
    return n_candidates, n_live


@inlined
def _best_place(job: Job, work: Workspace, n_searched: int) -> tuple[int, bool]:
    """The place of the best-ranked live column that can split, or -1, and whether it is a candidate."""
    best_rank, best_place = 0, -1
    for place in range(n_searched):
        column, gain = np.uint32(work.columns[place]), np.int64(work.splits[place]) >> 8
        draw = np.int64(work.draws[column])
        rank = (gain * (draw < job.candidate_below) << 33) + _LAST_DRAW + 1 - draw
        rank *= (gain > 0) & _has_bit(work.live, column)
        best_place = place if rank > best_rank else best_place
        best_rank = max(rank, best_rank)
    return best_place, best_rank >> 33 > 0


@inlined
def sort_in(items: NDArray, n_front: int, n_seen: int, item: int, to_front: bool) -> int:
    """One step of a partition in place, with no branch to mispredict. Gives the new size of the front."""
    items[np.uint64(n_seen)] = items[np.uint64(n_front)]
    items[np.uint64(n_front)] = item
    return n_front + to_front


@inlined
def _gather_holders(job: Job, coalitions: NDArray[np.uint32], column: int) -> int:
    """Move the coalitions that hold `column` to the front, and give their number."""
    n_holders = 0
    for i in range(len(coalitions)):
        coalition = coalitions[i]
        n_holders = sort_in(coalitions, n_holders, i, coalition, _has_bit(job.members[coalition], column))
    return n_holders


@inlined
def _apply_split(job: Job, work: Workspace, node: Node, depth: int) -> int:
    """Part the node's rows and push its children. Held-out rows part midway between the two sides' bins."""
    column, last_left = np.uint64(node.column), node.last_left_bin
    n_left, first_right = _part_rows(job, work.train[node.train_start : node.train_stop], column, last_left)
    held_out = work.held_out[node.held_start : node.held_stop]
    n_held_left, _ = _part_rows(job, held_out, column, (last_left + first_right) >> 1)
    train_cut, held_cut = node.train_start + n_left, node.held_start + n_held_left
    key = _hash(node.key, -2 - node.column)
    right = (train_cut, node.train_stop, held_cut, node.held_stop, node.first, node.last, _hash(key, 1))
    left = (node.train_start, train_cut, node.held_start, held_cut, node.first, node.last, _hash(key, 0))
    return _push(work, _push(work, depth, Node(*right, NO_COLUMN, 0)), Node(*left, NO_COLUMN, 0))


@inlined
def _part_rows(job: Job, rows: NDArray[np.uint32], column: int, last_left: int) -> tuple[int, int]:
    """Move the rows up to bin `last_left` to the front. Gives their number, and the rest's lowest bin."""
    n_left, least_gap = 0, np.uint64(BIN_MASK)
    for i in range(len(rows)):
        row = rows[i]
        gap = np.int64(job.bins[row, column]) - last_left - 1
        n_left = sort_in(rows, n_left, i, row, gap < 0)
        least_gap = min(least_gap, np.uint64(gap))  # a negative gap wraps round to a huge one
    return n_left, last_left + 1 + np.int64(least_gap)  # type: ignore[return-value]


@inlined
def _end_in_leaf(
    job: Job, work: Workspace, rows: NDArray[np.uint32], held_out: NDArray[np.uint32], first: int, last: int
) -> None:
    total = 0
    for row in rows:
        total += job.target[row]
    value = np.int64(np.uint64(total) // np.uint64(len(rows)))
    for coalition in work.coalitions[first:last]:
        for row in held_out:
            work.sums[np.uint64(row - len(job.target)), coalition] += value
