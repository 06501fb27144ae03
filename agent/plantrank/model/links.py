"""Linked tags: those that move together too closely for the data to tell their effects apart."""

import numpy as np
import pandas as pd

from plantrank.model.problem import Floats

LINKED = 0.9  # the least correlation between any two tags of a linked set
_MOVE_TOGETHER = 0.3  # the least correlation of their steps: any two slow tags can drift together by chance
_ROWS, _TAIL = 5000, 0.1


def link_strengths(numbers: pd.DataFrame) -> pd.DataFrame:
    """Each pair's correlation, or 0 where the two only drift together. Rows are in time order."""
    every = -(-max(len(numbers), 1) // _ROWS)
    sample, steps = numbers.iloc[::every], numbers.diff().iloc[::every]
    # On ranks or without the extremes, so that a dropout which two instruments share does not link them.
    # Ranks alone would miss a pump's flow and its state.
    trimmed = sample.clip(*(sample.quantile(level) for level in (_TAIL, 1 - _TAIL)), axis=1)
    ranks, values, moves = (
        np.nan_to_num(np.abs(correlations(frame.to_numpy(float), 20)))
        for frame in (sample.rank(), trimmed, steps.rank())
    )
    levels = np.maximum(ranks, values)
    return pd.DataFrame(np.where(moves > _MOVE_TOGETHER, levels, 0.0), numbers.columns, numbers.columns)


def linked_sets(strengths: pd.DataFrame) -> list[list[str]]:
    """Largest first. Every pair in a set is linked, so a chain of neighbours joins no unrelated tags."""
    weakest = np.where(np.eye(len(strengths), dtype=bool), 0.0, strengths.to_numpy())  # between two sets
    members = [[idx] for idx in range(len(strengths))]
    while weakest.max(initial=0) >= LINKED:
        one, other = sorted(divmod(int(weakest.argmax()), len(weakest)))
        members[one], members[other] = sorted(members[one] + members[other]), []
        weakest[one] = weakest[:, one] = np.minimum(weakest[one], weakest[other])
        weakest[other] = weakest[:, other] = 0
    sets = [list(strengths.index[places]) for places in members]
    return sorted((tags for tags in sets if len(tags) > 1), key=len, reverse=True)


def correlations(x: Floats, least_rows: int) -> Floats:
    """Of each two columns, over the rows that both have. NaN with fewer, or where one never changes."""
    known = np.isfinite(x) * 1.0
    with np.errstate(all="ignore"):
        centred = np.nan_to_num(x - np.nansum(x, axis=0) / known.sum(axis=0))
        counts, sums = known.T @ known, centred.T @ known
        spreads = (centred**2).T @ known - sums**2 / counts
        spreads[spreads <= 1e-12 * (centred**2).sum(axis=0)[:, None]] = np.nan
        result = (centred.T @ centred - sums * sums.T / counts) / np.sqrt(spreads * spreads.T)
    return np.where(counts >= least_rows, result.clip(-1, 1), np.nan)
