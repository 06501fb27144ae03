"""Array types and small operations that the table's modules share."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]


def stretches(flags: Flags) -> tuple[Integers, Integers]:
    """Where each unbroken stretch of True starts, and where it stops (exclusive)."""
    bounds = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return bounds[::2], bounds[1::2]


def spanned(n_rows: int, spans: Iterable[slice]) -> Flags:
    flags = np.zeros(n_rows, dtype=bool)
    for rows in spans:
        flags[rows] = True
    return flags


def rows_since(flags: Flags) -> Integers:
    """For each row, how many rows ago the flag was last set: 0 where it is, and from row -1 if never."""
    rows = np.arange(len(flags))
    return rows - np.maximum.accumulate(np.where(flags, rows, -1))


def working_level(values: Floats) -> float:
    """A tag's size while the plant works, even if it stands still for most of the time."""
    sizes = np.abs(values[np.isfinite(values)])
    return float(np.quantile(sizes, 0.9)) if len(sizes) else np.nan


def only_rises(values: Floats) -> bool:
    """Whether a tag is a counter: it often rises, and falls no more than a weekly reset would."""
    steps = np.diff(values[~np.isnan(values)])
    rises = np.count_nonzero(steps > 0)
    return bool(rises > 0.1 * len(steps) and rises > 150 * np.count_nonzero(steps < 0))
