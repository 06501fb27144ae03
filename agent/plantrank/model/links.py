"""Linked tags: those that move together too closely for the data to tell their effects apart."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

LINKED = 0.9  # the least rank correlation between any two tags of a linked set
_MOVE_TOGETHER = 0.3  # the least correlation of their steps: any two slow tags can drift together by chance
_ROWS = 5000


def link_strengths(numbers: pd.DataFrame) -> pd.DataFrame:
    """Each pair's correlation, or 0 where the two only drift together. Rows are in time order."""
    every = -(-max(len(numbers), 1) // _ROWS)
    # On ranks, so that a dropout which two instruments share does not link them.
    levels, moves = (_correlations(frame.iloc[::every].rank()) for frame in (numbers, numbers.diff()))
    return pd.DataFrame(np.where(moves > _MOVE_TOGETHER, levels, 0.0), numbers.columns, numbers.columns)


def linked_sets(strengths: pd.DataFrame) -> list[list[str]]:
    """Largest first. Every pair in a set is linked, so a chain of neighbours joins no unrelated tags."""
    if len(strengths) < 2:
        return []
    distances = squareform((1 - strengths.to_numpy()).clip(0), checks=False)
    labels = fcluster(linkage(distances, "complete"), 1 - LINKED, "distance")
    sets = [list(strengths.index[labels == label]) for label in dict.fromkeys(labels)]
    return sorted((tags for tags in sets if len(tags) > 1), key=len, reverse=True)


def _correlations(frame: pd.DataFrame) -> np.ndarray:
    return np.nan_to_num(frame.corr(min_periods=20).abs().to_numpy())
