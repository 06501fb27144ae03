"""Instrument checks: stretches in which a tag froze, vanished, went bad or left its range.

A stretch is a fault once it has lasted much longer than any earlier healthy one of its kind. Only running
rows count, and only earlier rows teach, so a verdict stands as the table grows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import numpy as np
import pandas as pd

from plantrank.table.arrays import Flags, Floats, Integers, stretches
from plantrank.table.table import Table

Problem = Literal["frozen", "vanished", "bad", "out_of_range"]

SHORTEST_FAULT = timedelta(hours=3)
FEWEST_ROWS = 6
BEYOND_HABIT = 4  # times the longest earlier healthy stretch
BEYOND_REST = 20  # the same, for a tag that has often rested at this value
LEARNING_TIME = timedelta(days=2)
LEARNING_VALUES = 100
# Nights and weekends are habits too. So in its first week, only what outlasts a weekend is a fault.
WEEK = timedelta(days=7)
LONG_WEEKEND = timedelta(days=3)


@dataclass(frozen=True)
class InstrumentFault:
    tag: str
    problem: Problem
    rows: slice  # positions in the table
    ongoing: bool


def shortest_fault(table: Table) -> int:
    return max(FEWEST_ROWS, table.rows_in(SHORTEST_FAULT))


def find_faults(table: Table) -> list[InstrumentFault]:
    """In order of their first rows."""
    running = np.flatnonzero(table.running)
    faults: list[InstrumentFault] = []
    for tag, facts in table.tags.items():
        column = table.frame[tag]
        known = column.notna().to_numpy()[running]
        faults += _missing(table, tag, running, known)
        if facts.check_frozen and facts.kind not in ("state", "lab"):
            faults += _frozen(table, tag, running[known], column.to_numpy()[running[known]])
    return sorted(faults, key=lambda fault: fault.rows.start)


def _too_long(lengths: Integers, floors: Floats, factor: Floats | float = BEYOND_HABIT) -> Flags:
    """Which stretches reach their floor, and `factor` times the longest earlier one that did not."""
    limits = np.broadcast_to(factor, len(lengths))
    suspect = lengths >= floors
    longest_short = np.maximum.accumulate(np.where(suspect, 0, lengths))
    faulty = np.zeros(len(lengths), dtype=bool)
    longest = 0
    for position in np.flatnonzero(suspect & (lengths >= limits * longest_short)):
        faulty[position] = lengths[position] >= limits[position] * longest
        longest = longest if faulty[position] else max(longest, lengths[position])
    return faulty


def _floors(table: Table, age: Integers, n_seen: Integers, weekly: Flags) -> Floats:
    """The shortest fault for stretches that begin `age` rows and `n_seen` values into a tag's life."""
    floors = np.full(len(age), float(shortest_fault(table)))
    floors[weekly & (age < table.rows_in(WEEK))] = max(FEWEST_ROWS, table.rows_in(LONG_WEEKEND))
    floors[(age < table.rows_in(LEARNING_TIME)) | (n_seen < LEARNING_VALUES)] = np.inf
    return floors


def _missing(table: Table, tag: str, rows: Integers, known: Flags) -> Iterator[InstrumentFault]:
    starts, stops = stretches(~known)
    starts, stops = starts[starts > 0], stops[starts > 0]  # dead from the start: no fault, and no habit
    if not len(starts):
        return
    # The sample that ended the last hold may lie in the row before.
    bounds = np.ravel([rows[starts - 1], rows[stops - 1] + 1], "F")
    bad = _sums(table.bad_counts, tag, bounds)
    outside = _sums(table.out_of_range_counts, tag, bounds)
    age = rows[starts] - rows[np.argmax(known)]
    faulty = _too_long(stops - starts, _floors(table, age, np.cumsum(known)[starts], weekly=bad == 0))
    if table.tags[tag].inputs:  # with all of its inputs there, a formula lacks only its denominator
        faulty &= (outside > 0) | (2 * _sums(table.sample_counts, tag, bounds) < stops - starts)
    for position in np.flatnonzero(faulty):
        problem: Problem = "bad" if bad[position] else "vanished"
        problem = "out_of_range" if 2 * outside[position] > bad[position] else problem
        yield _fault(tag, problem, rows, starts[position], stops[position])


def _sums(counts: pd.DataFrame | None, tag: str, bounds: Integers) -> Integers:
    if counts is None:
        return np.zeros(len(bounds) // 2, dtype=np.int64)
    return np.add.reduceat(np.append(counts[tag].to_numpy(), 0), bounds)[::2]


def _frozen(table: Table, tag: str, rows: Integers, values: Floats) -> Iterator[InstrumentFault]:
    starts, stops = stretches(values[1:] == values[:-1])
    lengths = stops + 1 - starts
    alive = rows[stops[0]] if len(starts) and starts[0] == 0 else rows[:1]
    if lengths[starts > 0].max(initial=0) < shortest_fault(table):
        return
    n_changes = starts - (np.cumsum(lengths - 1) - (lengths - 1))
    levels = values[starts]
    floors = _floors(table, rows[starts] - alive, n_changes, weekly=levels == 0)
    faulty = np.zeros(len(starts), dtype=bool)
    for group in (levels == 0, levels != 0):
        group &= starts > 0
        faulty[group] = _too_long(lengths[group], floors[group])
    for position in np.flatnonzero(faulty):
        yield _fault(tag, "frozen", rows, starts[position], stops[position] + 1)


def _fault(tag: str, problem: Problem, rows: Integers, start: int, stop: int) -> InstrumentFault:
    span = slice(int(rows[start]), int(rows[stop - 1]) + 1)
    return InstrumentFault(tag, problem, span, ongoing=bool(stop == len(rows)))
