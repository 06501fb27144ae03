"""The aligned table: a row per interval, a column per tag."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantrank.config.tags import Role, TagKind
from plantrank.errors import DataError
from plantrank.table.arrays import stretches
from plantrank_reports.result import Period

MAX_TAGS = 5_000
MAX_ROWS = 10_000_000
MAX_CELLS = 200_000_000
MAX_STATES = 1_000  # a tag with more is free text, and its column stays empty

COUNT_FIELDS = ("sample_counts", "bad_counts", "out_of_range_counts")


def check_size(n_rows: int, n_tags: int) -> None:
    if n_tags > MAX_TAGS:
        raise DataError(f"{n_tags:,} tags are too many for one table; choose at most {MAX_TAGS:,}")
    if n_rows > MAX_ROWS or n_rows * n_tags > MAX_CELLS:
        raise DataError(
            f"a table of {n_rows:,} rows and {n_tags:,} tags is too large (the limits are {MAX_ROWS:,} rows "
            f"and {MAX_CELLS:,} cells); use a longer interval, a shorter period or fewer tags"
        )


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
    regular: bool = False  # sampled at a steady rate, so not held across a gap
    delay: timedelta | None = None  # as configured
    check_frozen: bool = True
    free_text: bool = False  # it has over MAX_STATES states
    source: str | None = None  # its name in the config


@dataclass(frozen=True)
class Seam:
    """What `join_tables` must know of a source's tag, so that a hold that ran out does not start again."""

    first_sample: int  # rows before its first sample in this table
    lapse: int  # the first row after the hold of its last sample; the number of rows if there is none
    columns: tuple[str, ...]  # that are made from it
    in_filter: bool  # the running filter is made from it

    def within(self, rows: range) -> "Seam":
        first_sample, lapse = (
            min(max(row - rows.start, 0), len(rows)) for row in (self.first_sample, self.lapse)
        )
        return replace(self, first_sample=first_sample, lapse=lapse)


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
    notes: tuple[str, ...] = ()  # for the user: a broken file, for example
    out_of_range_counts: pd.DataFrame | None = None  # those of the bad samples that broke `min` or `max`
    filtered: bool = False  # `running` comes from a configured filter, so no stops are looked for
    seams: dict[str, Seam] = field(default_factory=dict)  # by raw tag

    def between(self, start: datetime, end: datetime) -> "Table":
        """The rows that start in [start, end)."""
        return self.part(slice(self.frame.index.searchsorted(start), self.frame.index.searchsorted(end)))

    def part(self, rows: slice) -> "Table":
        """The rows at these positions."""
        frames = self._each_frame(lambda frame: frame.iloc[rows])
        seams = {tag: seam.within(range(len(self.frame))[rows]) for tag, seam in self.seams.items()}
        return replace(self, running=self.running[rows], seams=seams, **frames)

    def period(self, rows: slice) -> Period:
        """The time that these rows cover."""
        first, last = (self.frame.index[row].to_pydatetime() for row in (rows.start, rows.stop - 1))
        return Period(start=first, end=last + self.interval)

    def source_was_silent(self, tag: str, rows: slice) -> bool:
        """Whether `tag` shares the target's source, and that gave no sample at all for most of these rows."""
        source = self.tags[self.target].source
        if source is None or source != self.tags[tag].source or self.sample_counts is None:
            return False
        own = [name for name, facts in self.tags.items() if facts.source == source]
        heard = self.sample_counts.iloc[rows][own].to_numpy().any(axis=1)
        starts, stops = stretches(~heard)
        return bool(2 * (stops - starts).max(initial=0) > len(heard))

    def without(self, names: Collection[str]) -> "Table":
        if not names:
            return self
        tags = {tag: facts for tag, facts in self.tags.items() if tag not in names}
        return replace(self, tags=tags, **self._each_frame(lambda frame: frame.drop(columns=list(names))))

    def _each_frame(self, change: Callable[[pd.DataFrame], pd.DataFrame]) -> dict[str, Any]:
        frames = {name: getattr(self, name) for name in ("frame", *COUNT_FIELDS)}
        return {name: change(frame) for name, frame in frames.items() if frame is not None}

    def rows_in(self, duration: timedelta) -> int:
        """How many rows last at least this long. Rows with no times count as a quarter of an hour each."""
        return -(-duration // (self.interval or timedelta(minutes=15)))
