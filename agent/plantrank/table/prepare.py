"""Finds a table's stops and instrument faults, and keeps both from the models."""

from dataclasses import dataclass, field, replace

from pydantic import BaseModel

from plantrank.table.arrays import spanned
from plantrank.table.instruments import InstrumentFault, find_faults
from plantrank.table.stops import find_stops
from plantrank.table.table import Table


class Habits(BaseModel):
    """What a plant does as a matter of course. Learn it from the baseline, and give it to every window."""

    idles: bool = False  # it stands still so often that those rows are part of its work


@dataclass(frozen=True)
class Prepared:
    table: Table  # `running` has the found stops, and faulty stretches are NaN
    faults: tuple[InstrumentFault, ...]
    habits: Habits = field(default_factory=Habits)


def prepare(table: Table, habits: Habits | None = None) -> Prepared:
    """Give it all the history there is, up to a year: what is normal is learnt from the earlier rows."""
    if not table.filtered:
        table = replace(table, running=table.running & ~find_stops(table))
    faults = find_faults(table)
    own = tuple(f for f in faults if not _inherited(table, f, faults))
    return Prepared(_masked(table, faults), own, habits or Habits())


def _masked(table: Table, faults: list[InstrumentFault]) -> Table:
    """A faulty input spoils the formulas that are made from it too."""
    frame = table.frame.copy(deep=False)
    for tag, facts in table.tags.items():
        if spans := [fault.rows for fault in faults if fault.tag == tag or fault.tag in facts.inputs]:
            frame[tag] = frame[tag].mask(spanned(len(frame), spans))
    return replace(table, frame=frame)


def _inherited(table: Table, fault: InstrumentFault, faults: list[InstrumentFault]) -> bool:
    """Whether this is a formula's fault that one of its inputs accounts for."""
    inputs = table.tags[fault.tag].inputs
    return bool(inputs) and any(
        other.tag in inputs and other.rows.start < fault.rows.stop and fault.rows.start < other.rows.stop
        for other in faults
    )
