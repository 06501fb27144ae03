"""Finds a table's stops and instrument faults, and keeps both from the models."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from pydantic import BaseModel

from plantrank.table.arrays import spanned
from plantrank.table.instruments import InstrumentChecks, InstrumentFault, SwitchedOff
from plantrank.table.rests import UsualRests
from plantrank.table.signals import signals_of
from plantrank.table.stops import find_standstills
from plantrank.table.table import Table


class Habits(BaseModel):
    """What a plant does as a matter of course. Learn it from the baseline, and give it to every window."""

    idles: bool = False  # it stands still so often that those rows are part of its work
    stops_routinely: bool = False  # so zeros that could also be failed instruments are stops
    rests: dict[str, UsualRests] = {}  # by tag


@dataclass(frozen=True)
class Prepared:
    table: Table  # `running` has the found stops, and faulty stretches are NaN
    faults: tuple[InstrumentFault, ...]  # in order of their first rows
    habits: Habits = field(default_factory=Habits)
    switched_off: tuple[SwitchedOff, ...] = ()  # their rows stay


def prepare(table: Table, habits: Habits | None = None) -> Prepared:
    """Without `habits` they are learnt from the table, so give it all the history there is, up to a year."""
    signals, plant, working = signals_of(table), habits or Habits(), table.running
    if not table.filtered:
        found = find_standstills(table, signals)
        plant = habits or Habits(idles=found.are_idling(table), stops_routinely=found.are_routine(table))
        stops = found.sure + (found.doubtful if plant.idles or plant.stops_routinely else [])
        working = working & ~spanned(len(working), stops)
        table = table if plant.idles else replace(table, running=working)
    checks = InstrumentChecks(table, signals, working, plant.rests)
    causes: list[InstrumentFault | SwitchedOff] = [*checks.faults, *checks.switched_off]
    faults = [fault for fault in checks.faults if not _inherited(table, fault, causes)]
    habits = habits or plant.model_copy(update={"rests": checks.habits})
    return Prepared(_masked(table, faults), tuple(faults), habits, tuple(checks.switched_off))


def _masked(table: Table, faults: list[InstrumentFault]) -> Table:
    """A faulty input spoils the formulas that are made from it too."""
    frame = table.frame.copy(deep=False)
    for tag, facts in table.tags.items():
        if spans := [fault.rows for fault in faults if fault.tag == tag or fault.tag in facts.inputs]:
            frame[tag] = frame[tag].mask(spanned(len(frame), spans), np.nan)
    return replace(table, frame=frame)


def _inherited(table: Table, fault: InstrumentFault, causes: Sequence[InstrumentFault | SwitchedOff]) -> bool:
    """Whether this is a formula's fault that one of its inputs accounts for."""
    inputs = table.tags[fault.tag].inputs
    return bool(inputs) and any(
        other.tag in inputs and other.rows.start < fault.rows.stop and fault.rows.start < other.rows.stop
        for other in causes
    )
