"""Finds where a tag kept one value, or had none, for far longer than it does in an ordinary week."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, TypeAlias

import numpy as np

from plantrank.table.arrays import Flags, Floats, Integers, stretches
from plantrank.table.table import Table

RestKind: TypeAlias = Literal["gap", "zero", "still"]
UsualRests: TypeAlias = dict[RestKind, timedelta]  # a tag's longest of each kind in an ordinary week

SHORTEST_FAULT = timedelta(hours=3)  # the wastewater analysers' shortest outages last just longer
FEWEST_ROWS = 6  # the turbine's healthy tags often repeat an hourly value three or four times
FEWEST_UNTIMED_ROWS = 30  # they may be seconds apart
BEYOND_HABIT = 5  # at 3, a simulated setpoint that changes twice a day fails every fourth year

_WEEK = timedelta(days=7)
_FEWEST_WEEK_ROWS = 100  # the longest rest among fewer rows says little
_FEWEST_VALUES = 50  # or changes: fewer show no habit, which spares most setpoints
_SETPOINT = timedelta(days=2)  # a tag that rests longer than this every week is moved by hand
_NIGHT = timedelta(hours=6)  # a tag that rests this long may also rest for a long weekend
_LONG_WEEKEND = timedelta(days=3)


@dataclass(frozen=True)
class Rest:
    kind: RestKind
    rows: slice  # among the rows given
    restless: bool  # as a rule, the tag changes with nearly every row


def row_time(table: Table) -> timedelta:
    """How long a row lasts, or is taken to last in data with no times."""
    return table.interval or _WEEK / table.rows_in(_WEEK)


def shortest_fault(table: Table) -> int:
    return max(FEWEST_ROWS, table.rows_in(SHORTEST_FAULT)) if table.interval else FEWEST_UNTIMED_ROWS


class RestFinder:
    """Each tag is held to the laxer of its `known` habit and the one that these rows show."""

    def __init__(self, table: Table) -> None:
        self._row = row_time(table)
        self._shortest = shortest_fault(table)
        self._week = max(table.rows_in(_WEEK), _FEWEST_WEEK_ROWS)

    def gaps(self, values: Floats, known: UsualRests) -> tuple[list[Rest], UsualRests]:
        """A tag that has had no value yet has not failed."""
        present = ~np.isnan(values)
        starts, stops = stretches(~present)
        starts, stops = starts[starts > 0], stops[starts > 0]
        learnt: UsualRests = {}
        if np.count_nonzero(present) >= _FEWEST_VALUES:
            learnt["gap"] = self._usual(np.flatnonzero(present), starts, stops, len(values))
        long = stops - starts >= self._too_long("gap", known, learnt)
        return [Rest("gap", rows, False) for rows in _slices(starts[long], stops[long])], learnt

    def stills(self, values: Floats, at_zero: Flags, known: UsualRests) -> tuple[list[Rest], UsualRests]:
        """Resting at zero, as at night, says nothing of how long a tag may stand anywhere else."""
        places = np.flatnonzero(~np.isnan(values))
        values, at_zero = values[places], at_zero[places]
        same = values[1:] == values[:-1]
        changes = np.flatnonzero(~same) + 1
        firsts, lasts = stretches(same)
        elsewhere = values[firsts] != 0
        found: dict[RestKind, tuple[Integers, Integers]] = {
            "still": (firsts[elsewhere], lasts[elsewhere] + 1),
            "zero": stretches(at_zero),
        }
        learnt: UsualRests = {}
        if len(changes) >= _FEWEST_VALUES and not _is_switch(values):
            still, zero = (self._usual(changes, *bounds, len(values)) for bounds in found.values())
            learnt = {"still": still, "zero": max(zero, still)}
        rests: list[Rest] = []
        restless = self._too_long("still", known, learnt) <= 2 * self._shortest
        for kind, (starts, stops) in found.items() if self.judges(known, learnt) else ():
            long = stops - starts >= self._too_long(kind, known, learnt)
            long &= at_zero[starts] == (kind == "zero")
            rests += [
                Rest(kind, rows, restless)
                for rows in _slices(places[starts[long]], places[stops[long] - 1] + 1)
            ]
        return sorted(rests, key=lambda rest: rest.rows.start), learnt

    def judges(self, known: UsualRests, learnt: UsualRests) -> bool:
        """Whether standing still says anything of this tag. It does not of a switch or a setpoint."""
        usual = _laxer("still", known, learnt)
        return usual is not None and usual <= max(_SETPOINT, FEWEST_ROWS * self._row)

    def _usual(self, alive: Integers, starts: Integers, stops: Integers, n_rows: int) -> timedelta:
        if not len(starts):
            return timedelta(0)
        whole = (starts > 0) & (stops < n_rows)
        weekly = _weekly_longest(alive, starts[whole], (stops - starts)[whole], self._week)
        return max(weekly, _half_its_time(stops - starts, n_rows)) * self._row

    def _too_long(self, kind: RestKind, known: UsualRests, learnt: UsualRests) -> float:
        usual = _laxer(kind, known, learnt)
        if usual is None:
            return np.inf
        weekend = _LONG_WEEKEND if usual >= _NIGHT else timedelta(0)
        return max(self._shortest, max(BEYOND_HABIT * usual, weekend) / self._row)


def _laxer(kind: RestKind, *habits: UsualRests) -> timedelta | None:
    return max((habit[kind] for habit in habits if kind in habit), default=None)


def _weekly_longest(alive: Integers, starts: Integers, lengths: Integers, week: int) -> int:
    """The length that a tag's rests reach in two weeks of three, of those in which it was `alive`.

    So faults teach nothing unless they come nearly every week, and a long one counts once.
    """
    span = int(alive[-1] - alive[0]) + 1
    week = max(1, min(week, span // 2))
    longest = np.zeros(span // week, dtype=np.int64)
    np.maximum.at(longest, np.minimum((starts - alive[0]) // week, len(longest) - 1), lengths)
    n_before = np.searchsorted(alive, alive[0] + week * np.arange(len(longest)))
    longest = np.sort(longest[np.diff(n_before, append=len(alive)) > 0])
    return int(longest[(len(longest) - 1) // 3])


def _half_its_time(lengths: Integers, n_rows: int) -> int:
    """Its longest rest aside, the tag spends half of its time in rests of this length or more."""
    if 2 * lengths.sum() < n_rows:
        return 0
    lengths = np.sort(lengths)[::-1]
    enough = 2 * np.cumsum(lengths[1:]) >= n_rows - lengths[0]
    return int(lengths[1:][enough].max(initial=0))


def _is_switch(values: Floats) -> bool:
    """A tag with two values is a state, whatever its type. The rows in which it switches hold a mean."""
    lowest, highest = values == values.min(), values == values.max()
    return bool(min(lowest.mean(), highest.mean()) > 0.01 and np.mean(lowest | highest) > 0.8)


def _slices(starts: Integers, stops: Integers) -> Iterator[slice]:
    return map(slice, starts.tolist(), stops.tolist())
