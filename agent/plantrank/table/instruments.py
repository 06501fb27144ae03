"""Instrument checks: which of a tag's long rests are faults, and in which it was only switched off."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import numpy as np
import pandas as pd

from plantrank.table.arrays import Flags, Integers, rows_since, stretches
from plantrank.table.dropouts import find_dropouts
from plantrank.table.rests import Rest, RestFinder, UsualRests, shortest_fault
from plantrank.table.signals import ABOUT_ZERO, Signals
from plantrank.table.table import Table
from plantrank.table.witnesses import Witnesses

Problem = Literal["frozen", "vanished", "bad", "out_of_range"]
_Verdict = Literal["healthy", "off", "failed", "unsure"]

_CLEAR = 0.5  # of a witness's support: it bears out under 1% of drops to zero planted on real tags
_RESPONSE = 2.5  # of the KPI: passed by 76% of planted switch-offs and 6% of drops; 2 by 86% and 20%
_FLAT = 3 / 4  # of a rest's rows repeat the one before: a live meter at zero flickers more


@dataclass(frozen=True)
class InstrumentFault:
    tag: str
    problem: Problem
    rows: slice  # positions in the table
    ongoing: bool
    value: float | None = None  # at which it froze
    certain: bool = True  # otherwise the process may have been steady, or switched off
    at_zero: bool = False
    dropout: bool = False  # one of a KPI's scattered zeros


@dataclass(frozen=True)
class SwitchedOff:
    tag: str
    rows: slice


class InstrumentChecks:
    """Only the `working` rows are judged, and only they teach."""

    def __init__(
        self, table: Table, signals: Signals, working: Flags, known: Mapping[str, UsualRests]
    ) -> None:
        self._table, self._all, self._signals = table, signals, signals.where(working)
        self._places = np.flatnonzero(working)
        self.habits: dict[str, UsualRests] = {}
        self._judged: set[str] = set()
        # By tag and the working row after a frozen value: its verdict, and where it ended in the table.
        self._jumps: dict[tuple[int, int], tuple[_Verdict, int]] = {}
        self.faults: list[InstrumentFault] = []
        self.switched_off: list[SwitchedOff] = []

        rests = list(self._rests(known))
        self._trusted = self._signals.values.copy()
        self._onsets = np.array([rest.rows.start for _, rest in rests if rest.kind != "gap"])
        for tag, rest in rests:
            self._trusted[tag, rest.rows] = np.nan
        self._measuring = np.array([self._measures(name) for name in signals.names])
        for tag, rest in rests:
            (self._judge_gap if rest.kind == "gap" else self._judge_still)(tag, rest)
        self._find_dropouts()
        self.faults.sort(key=lambda fault: fault.rows.start)

    def _rests(self, known: Mapping[str, UsualRests]) -> Iterator[tuple[int, Rest]]:
        finder = RestFinder(self._table)
        for tag, name in enumerate(self._signals.names):
            values, habit = self._signals.values[tag], known.get(name, {})
            rests, self.habits[name] = finder.gaps(values, habit)
            if self._may_freeze(name):
                stills, learnt = finder.stills(values, self._signals.at_zero[tag], habit)
                rests, self.habits[name] = rests + stills, self.habits[name] | learnt
                if finder.judges(habit, learnt):
                    self._judged.add(name)
            yield from ((tag, rest) for rest in rests)

    def _may_freeze(self, name: str) -> bool:
        facts = self._table.tags[name]
        return facts.check_frozen and facts.kind not in ("state", "lab")

    def _measures(self, name: str) -> bool:
        return name in self._judged or self._table.tags[name].kind == "lab"

    def _judge_gap(self, tag: int, rest: Rest) -> None:
        table, name, rows = self._table, self._signals.names[tag], self._in_table(tag, rest.rows)
        since = slice(max(rows.start - 1, 0), rows.stop)  # the sample that ended the last hold may lie there
        bad, outside, samples = (
            _total(counts, name, since)
            for counts in (table.bad_counts, table.out_of_range_counts, table.sample_counts)
        )
        if table.tags[name].inputs and not outside and 2 * samples >= rest.rows.stop - rest.rows.start:
            return  # with all of its inputs there, a formula lacks only its denominator
        problem: Problem = "out_of_range" if 2 * outside > bad else "bad" if bad else "vanished"
        self.faults.append(InstrumentFault(name, problem, rows, rest.rows.stop == len(self._places)))

    def _judge_still(self, tag: int, rest: Rest) -> None:
        name, values = self._signals.names[tag], self._signals.values[tag]
        rows = self._in_table(tag, rest.rows)
        readings = values[rest.rows][~np.isnan(values[rest.rows])]
        value = float(np.sort(readings)[len(readings) // 2])
        witnesses = Witnesses(
            self._table, self._trusted, self._places, self._measuring, tag, rest.rows, value
        )
        if (tag, rest.rows.start) in self._jumps:  # a failed tag stays so until it moves again
            verdict, first = self._jumps[tag, rest.rows.start]
            rows = slice(first, rows.stop)
        elif rest.kind == "zero":
            verdict = self._at_zero(witnesses, flat=bool(np.mean(np.diff(readings) == 0) >= _FLAT))
        elif value in (np.nanmin(values), np.nanmax(values)) and self._saturated(witnesses):
            verdict = "healthy"
        else:
            never_rests = rest.restless and not witnesses.has_parked_here()
            verdict = "failed" if never_rests or witnesses.support() <= -_CLEAR else "unsure"
        if verdict == "off":
            self.switched_off.append(SwitchedOff(name, rows))
        elif verdict != "healthy":
            self._jumps |= {(tag, rest.rows.stop + mixed): (verdict, rows.stop) for mixed in (0, 1)}
            after = values[rest.rows.stop :]  # a few empty rows at the end are no recovery
            ongoing = len(after) < shortest_fault(self._table) and bool(np.isnan(after).all())
            certain, at_zero = verdict == "failed", rest.kind == "zero"
            self.faults.append(InstrumentFault(name, "frozen", rows, ongoing, value, certain, at_zero))

    def _at_zero(self, witnesses: Witnesses, flat: bool) -> _Verdict:
        """Off if the KPI or a linked tag responds, failed if that carries on, and else it may be either."""
        if not flat:  # the meter is alive
            return "healthy" if witnesses.comes_near() else "off"
        tag, kpi, support = witnesses.tag, self._signals.kpi, witnesses.support()
        if witnesses.switched_with() or (tag != kpi and witnesses.kpi_response(kpi) >= _RESPONSE):
            return "off"
        if support <= -_CLEAR:
            return "unsure" if tag == kpi else "failed"  # nothing downstream can speak for the KPI
        values = self._signals.values[tag]
        floor = min(-np.nanmin(values), np.nanmax(values)) <= ABOUT_ZERO * np.nanmax(np.abs(values))
        if floor and self._saturated(witnesses):
            return "healthy"
        return "off" if support >= _CLEAR else "unsure"

    def _saturated(self, witnesses: Witnesses) -> bool:
        """The tag often comes near this limit, and is not one of many that came to rest at once."""
        n_together = int(np.count_nonzero(np.abs(self._onsets - witnesses.rows.start) <= 1))
        seen_arriving = witnesses.rows.start > 0
        return seen_arriving and not are_many(n_together, len(self._judged)) and witnesses.comes_near()

    def _find_dropouts(self) -> None:
        table, name = self._table, self._table.target
        kpi = self._trusted[self._signals.kpi]
        if not (self._may_freeze(name) and np.any(kpi == 0)):
            return
        others = [tag != name and tag not in table.tags[name].inputs for tag in self._signals.names]
        zeros = find_dropouts(kpi, self._trusted[others], table.rows_in(timedelta(days=28)))
        for first, stop in zip(*stretches(zeros), strict=True):
            rows = slice(int(self._places[first]), int(self._places[stop - 1]) + 1)
            ongoing = bool(stop == len(zeros))
            self.faults.append(
                InstrumentFault(name, "frozen", rows, ongoing, 0.0, certain=False, at_zero=True, dropout=True)
            )

    def _in_table(self, tag: int, rows: slice) -> slice:
        """It begins where the tag last changed, even in a stop, so that every KPI sees the same beginning."""
        start, values = int(self._places[rows.start]), self._all.values[tag]
        stopped = values[self._places[rows.start - 1] + 1 if rows.start else 0 : start]
        same: Flags = np.isnan(stopped) if np.isnan(values[start]) else stopped == values[start]
        n_same: Integers = rows_since(~same)
        return slice(start - int(n_same[-1:].sum()), int(self._places[rows.stop - 1]) + 1)


def are_many(n_failed: int, n_tags: int) -> bool:
    """Enough to have a cause in common. Three may be one measurement, made with redundant sensors."""
    return n_failed >= max(4, n_tags / 4)


def _total(counts: pd.DataFrame | None, tag: str, rows: slice) -> int:
    return 0 if counts is None else int(counts[tag].to_numpy()[rows].sum())
