"""The aligned table: a row per interval, a column per tag."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantrank.config.tags import Role, TagKind


@dataclass(frozen=True)
class TagFacts:
    """What is known of a column, from its settings, its source and its samples."""

    label: str
    kind: TagKind = "number"
    unit: str | None = None
    role: Role | None = None
    hold: timedelta | None = None  # the longest that a sample is held; None: until the next
    inputs: tuple[str, ...] = ()  # of a formula
    notes: tuple[str, ...] = ()  # for the user: a repeated sentinel, for example


@dataclass(frozen=True)
class Table:
    """`frame` has the target and the KPI's tags: float columns, and categorical ones for states.

    Its index is each row's start in UTC, with no row skipped; or a RangeIndex for data with no times.
    """

    frame: pd.DataFrame
    target: str
    tags: dict[str, TagFacts]
    running: NDArray[np.bool_]  # per row; False while the plant is stopped or settling
    interval: timedelta | None = None  # None for data with no times
    # Per row and tag, shaped like `frame`. None where the table was not made from samples.
    sample_counts: pd.DataFrame | None = None
    bad_counts: pd.DataFrame | None = None
    notes: tuple[str, ...] = field(default=())  # for the user: a broken file, for example

    def between(self, start: datetime, end: datetime) -> "Table":
        """The rows that start in [start, end)."""
        rows = slice(*self.frame.index.searchsorted([start, end]))
        return replace(
            self,
            frame=self.frame.iloc[rows],
            running=self.running[rows],
            sample_counts=None if self.sample_counts is None else self.sample_counts.iloc[rows],
            bad_counts=None if self.bad_counts is None else self.bad_counts.iloc[rows],
        )
