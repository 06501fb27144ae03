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
from plantrank.table.spans import FOREVER
from plantrank.table.table import Table

Problem = Literal["frozen", "vanished", "bad", "out_of_range"]

SHORTEST_FAULT = timedelta(hours=3)
FEWEST_ROWS = 6
FEWEST_UNTIMED_ROWS = 30  # they may be seconds apart
BEYOND_HABIT = 4  # times the longest earlier healthy stretch
LEARNING_TIME = timedelta(days=2)
LEARNING_VALUES = 50
WEEK = timedelta(days=7)
NIGHT = timedelta(hours=6)  # a tag that has rested this long may also rest for a weekend
LONG_WEEKEND = timedelta(days=3)

_JUMP = 4  # times a tag's usual step
_STEP_ROWS = 4  # a jump may take a few: rows average both sides of it, and failing sensors flicker
_ZERO_OFFSET = 0.02  # of its range: how far below zero a flow meter may read
_FAMILIAR_EVERY = 200  # rows: a tag that stands at one value this often has a coarse scale


@dataclass(frozen=True)
class InstrumentFault:
    tag: str
    problem: Problem
    rows: slice  # positions in the table
    ongoing: bool


@dataclass(frozen=True)
class _Stretches:
    """One tag's stretches of one kind, in time order."""

    first: Integers  # positions among the running rows
    stop: Integers
    length: Integers
    floor: Floats  # the shortest that could be a fault
    excused: Flags  # healthy at any length, unless the tag has just failed
    gentle: Flags  # reached as a healthy tag would reach it

    def faulty(self, among: Flags, table: Table) -> Iterator[int]:
        """A tag that has failed is on probation for a week: what it does then teaches nothing.

        A gentle stretch does not prolong that, or one mistake would condemn a tag that often saturates.
        """
        night, weekend, week = map(table.rows_in, (NIGHT, LONG_WEEKEND, WEEK))
        chosen = np.flatnonzero(among)
        length = self.length[chosen]
        long_enough = length >= self.floor[chosen]
        habit, taught_to, probation_end = 0, 0, -1
        for position in np.flatnonzero(long_enough).tolist():
            if length[position] <= habit:
                continue
            stretch = chosen[position]
            on_probation = self.first[stretch] < probation_end
            if not on_probation:
                habit, taught_to = length[taught_to:position].max(initial=habit), position
            limit = max(BEYOND_HABIT * habit, weekend if habit >= night else 0)
            if length[position] >= limit and (on_probation or not self.excused[stretch]):
                if not (on_probation and self.gentle[stretch]):
                    probation_end = self.stop[stretch] + week
                taught_to = max(position + 1, int(np.searchsorted(self.first[chosen], probation_end)))
                yield stretch


def find_faults(table: Table) -> list[InstrumentFault]:
    """In order of their first rows."""
    running = np.flatnonzero(table.running)
    faults: list[InstrumentFault] = []
    for tag, facts in table.tags.items():
        known = table.frame[tag].notna().to_numpy()[running]
        faults += _missing(table, tag, running, known)
        if facts.check_frozen and facts.kind not in ("state", "lab"):
            faults += _frozen(table, tag, running, known)
    return sorted(faults, key=lambda fault: fault.rows.start)


def _shortest_fault(table: Table) -> int:
    return max(FEWEST_ROWS, table.rows_in(SHORTEST_FAULT)) if table.interval else FEWEST_UNTIMED_ROWS


def _floors(table: Table, age: Integers, n_seen: Integers, likely: Flags) -> Floats:
    """The shortest fault for stretches that begin `age` rows and `n_seen` values into a tag's life.

    Those that are `likely` in a healthy tag must outlast a long weekend.
    """
    floors = np.maximum(np.where(likely, table.rows_in(LONG_WEEKEND), 0.0), _shortest_fault(table))
    floors[(age < table.rows_in(LEARNING_TIME)) | (n_seen < LEARNING_VALUES)] = np.inf
    return floors


def _missing(table: Table, tag: str, running: Integers, known: Flags) -> Iterator[InstrumentFault]:
    starts, stops = stretches(~known)
    starts, stops = starts[starts > 0], stops[starts > 0]  # dead from the start: no fault, and no habit
    if not len(starts):
        return
    # The sample that ended the last hold may lie in the row before.
    bounds = np.ravel([running[starts - 1], running[stops - 1] + 1], "F")
    bad, outside = (_sums(counts, tag, bounds) for counts in (table.bad_counts, table.out_of_range_counts))
    age = running[starts] - running[np.argmax(known)]
    first_weekend = (bad == 0) & (age < table.rows_in(WEEK))
    floors = _floors(table, age, np.cumsum(known, dtype=np.int64)[starts], first_weekend)
    never = np.zeros(len(starts), dtype=bool)
    gaps = _Stretches(starts, stops, stops - starts, floors, excused=never, gentle=never)
    judged = np.ones(len(starts), dtype=bool)
    if table.tags[tag].inputs:  # with all of its inputs there, a formula lacks only its denominator
        judged = (outside > 0) | (2 * _sums(table.sample_counts, tag, bounds) < gaps.length)
    for gap in gaps.faulty(judged, table):
        problem: Problem = (
            "out_of_range" if 2 * outside[gap] > bad[gap] else "bad" if bad[gap] else "vanished"
        )
        yield _fault(tag, problem, running, starts[gap], stops[gap])


def _sums(counts: pd.DataFrame | None, tag: str, bounds: Integers) -> Integers:
    if counts is None:
        return np.zeros(len(bounds) // 2, dtype=np.int64)
    return np.add.reduceat(np.append(counts[tag].to_numpy(), 0), bounds)[::2]


def _frozen(table: Table, tag: str, running: Integers, known: Flags) -> Iterator[InstrumentFault]:
    positions = np.flatnonzero(known)
    values = table.frame[tag].to_numpy()[running[positions]]
    starts, lasts = stretches(values[1:] == values[:-1])
    lengths = lasts + 1 - starts
    if lengths[starts > 0].max(initial=0) < _shortest_fault(table):
        return
    born = lasts[0] if starts[0] == 0 else 0  # still from the start: no fault, and no habit
    age = starts - born  # in rows with a value: a gap teaches nothing
    n_changes = starts - (np.cumsum(lengths - 1) - (lengths - 1))
    at_limit = _at_limit(values, starts)
    likely = np.where(at_limit, age < table.rows_in(WEEK), _familiar(values, starts))
    floors = _floors(table, age, n_changes, likely)
    smooth = _reached_smoothly(values, starts)
    saturated = _saturated(table, smooth, starts, lengths, at_limit)
    stills = _Stretches(
        positions[starts], positions[lasts] + 1, lengths, floors, saturated, at_limit & smooth
    )
    # Resting at a limit, as at night, says nothing of how long the tag may stand anywhere else.
    for alike in (at_limit, ~at_limit):
        for still in stills.faulty(alike & (starts > 0), table):
            stop = stills.stop[still]
            if stop > positions[-1] and len(running) - stop < _shortest_fault(table):
                stop = len(running)  # a few empty rows at the end are no recovery
            yield _fault(tag, "frozen", running, stills.first[still], stop)


def _at_limit(values: Floats, starts: Integers) -> Flags:
    """Whether each of these values is the highest or lowest so far, or the zero of a tag with one sign."""
    level = values[starts]
    low, high = np.minimum.accumulate(values)[starts], np.maximum.accumulate(values)[starts]
    one_signed = np.minimum(-low, high) <= _ZERO_OFFSET * (high - low)
    return (level == low) | (level == high) | ((level == 0) & one_signed)


def _familiar(values: Floats, starts: Integers) -> Flags:
    """Whether the tag has often stood at each of these values before."""
    levels = pd.Series(values[starts])
    return levels.groupby(levels).cumcount().to_numpy() >= np.maximum(starts / _FAMILIAR_EVERY, 5)


def _saturated(table: Table, smooth: Flags, starts: Integers, lengths: Integers, at_limit: Flags) -> Flags:
    """Which stretches are the process resting at a limit.

    A flickering sensor can seem to arrive smoothly, so the first long rest must follow a week with no jump.
    """
    latest_jump = np.maximum.accumulate(np.where(at_limit & ~smooth, starts, -FOREVER))
    calm = at_limit & (starts - latest_jump > table.rows_in(WEEK))
    return at_limit & smooth & np.logical_or.accumulate(calm & (lengths >= _shortest_fault(table)))


def _reached_smoothly(values: Floats, starts: Integers) -> Flags:
    """A process runs into a limit by its usual steps; a failing sensor jumps there."""
    padded = np.append(np.full(_STEP_ROWS, values[0]), values)
    steps = np.max([np.abs(values - padded[lag : lag + len(values)]) for lag in range(_STEP_ROWS)], axis=0)
    moved = steps > 0
    # The geometric mean, which a few spikes hardly raise.
    logs = np.cumsum(np.log(steps, out=np.zeros(len(steps)), where=moved))
    usual = np.exp(logs[starts] / np.maximum(np.cumsum(moved)[starts], 1))
    return steps[starts] <= _JUMP * usual


def _fault(tag: str, problem: Problem, running: Integers, start: int, stop: int) -> InstrumentFault:
    rows = slice(int(running[start]), int(running[stop - 1]) + 1)
    return InstrumentFault(tag, problem, rows, ongoing=bool(stop == len(running)))
