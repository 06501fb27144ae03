"""Finds where the whole plant stood still, for a KPI that has no running filter."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from plantrank.table.arrays import Flags, Floats, rows_since, spanned, stretches
from plantrank.table.signals import Signals, quantiles
from plantrank.table.table import Table

SHORTEST_STOP = timedelta(hours=1)
_MANY = 1 / 4  # of the tags: a stop leaves temperatures, levels and the weather above zero

_MOSTLY_OFF = 1 / 4  # of the KPI's working rows: the water network's duty pumps are off for 25 to 50%
_SETPOINT = 1 / 50  # of the rows: a tag that changes in fewer has no say
_FAR = 7  # times the way from the median to a quartile: five standard deviations, unstretched by start-ups
# Nightly idling takes a third of the time, and three hours in four days a thirtieth: both are far from this.
_IDLING_SHARE = 1 / 10
_ENOUGH_CARRY_ON = 8  # more than a weather station has; nine or ten outlive the wastewater analysers
_FORTNIGHT = timedelta(days=14)  # the wastewater analysers' run of outages was over in 12 days


@dataclass(frozen=True)
class Standstills:
    sure: list[slice]
    doubtful: list[slice]  # instruments that fail together look the same
    kpi_at_zero: Flags

    def are_idling(self, table: Table) -> bool:
        """The plant or its KPI comes to rest on most days, and for a tenth of the time."""
        n_rows, day = len(table.frame), table.rows_in(timedelta(days=1))
        resting = self.kpi_at_zero | spanned(n_rows, self.sure + self.doubtful)
        days = {rows.start // day for rows in _spells(resting, table)}
        return len(days) > max(3, n_rows / day / 2) and bool(resting.mean() >= _IDLING_SHARE)

    def are_routine(self, table: Table) -> bool:
        """They come at least every other week, and have done so for a fortnight."""
        starts, fortnight = [rows.start for rows in self.sure + self.doubtful], table.rows_in(_FORTNIGHT)
        return len(starts) >= max(3, len(table.frame) / fortnight) and max(starts) - min(starts) >= fortnight


def find_standstills(table: Table, signals: Signals) -> Standstills:
    """A quarter of the tags are at zero, or two and the KPI, and the KPI does not carry on as usual."""
    values, kpi, n_rows = signals.values, signals.kpi, len(table.frame)
    moving = np.count_nonzero(np.abs(np.diff(values)) > 0, axis=1) > _SETPOINT * n_rows
    moving &= [table.tags[name].kind in ("number", "counter") for name in signals.names]
    at_zero = _held_through_gaps(signals) & moving[:, None]
    working = ~at_zero[kpi]
    flows = moving & (np.count_nonzero(at_zero & working, axis=1) <= _MOSTLY_OFF * working.sum())
    flows[kpi] = False
    n_at_zero, n_flows = at_zero[flows].sum(axis=0), int(flows.sum())
    down = (n_at_zero >= (2 if n_flows > 1 else 1)) & (at_zero[kpi] | (n_at_zero >= _MANY * n_flows))
    if not down.any():
        return Standstills([], [], at_zero[kpi])
    low, middle, high = quantiles(values[:, ~down], 0.25, 0.5, 0.75)
    low, high = middle - _FAR * (middle - low), middle + _FAR * (high - middle)
    if moving[kpi]:
        usual = (values[kpi] >= low[kpi]) & (values[kpi] <= high[kpi])
        down &= at_zero[kpi] | ~usual | (np.diff(values[kpi], prepend=np.nan) == 0)
    found = Standstills([], [], at_zero[kpi])
    for rows in _spells(down, table):
        late = slice((rows.start + rows.stop - 1) // 2, rows.stop)  # by then the plant has had time to cool
        doubtful = _may_be_instruments(values[flows, late], at_zero[flows, late], low[flows])
        (found.doubtful if doubtful else found.sure).append(rows)
    return found


def _held_through_gaps(signals: Signals) -> Flags:
    """A tag that falls silent at zero is still there."""
    at_zero, missing = signals.at_zero.copy(), np.isnan(signals.values)
    for tag in np.flatnonzero(missing.any(axis=1) & at_zero.any(axis=1)):
        at_zero[tag] = at_zero[tag, np.maximum(np.arange(missing.shape[1]) - rows_since(~missing[tag]), 0)]
    return at_zero


def _spells(flags: Flags, table: Table) -> list[slice]:
    """The stretches that are long enough for a stop, joined where less than that lies between them."""
    shortest = max(2, table.rows_in(SHORTEST_STOP))
    starts, stops = stretches(flags)
    starts, stops = starts[stops - starts >= shortest], stops[stops - starts >= shortest]
    apart = starts[1:] - stops[:-1] >= shortest
    return list(map(slice, [*starts[:1], *starts[1:][apart]], [*stops[:-1][apart], *stops[-1:]]))


def _may_be_instruments(values: Floats, at_zero: Flags, low: Floats) -> bool:
    """The zeros are flat, as many tags or eight carry on, and none of those cools down or empties."""
    zeros = at_zero.mean(axis=1) > 0.5
    steps = np.diff(values[zeros])[at_zero[zeros, 1:] & at_zero[zeros, :-1]]
    flat = 4 * np.count_nonzero(np.abs(steps) > 0) <= len(steps)
    (middle,) = quantiles(values[~zeros], 0.5)
    enough = np.sum(middle >= low[~zeros]) >= min(zeros.sum(), _ENOUGH_CARRY_ON)
    return bool(flat and enough and not np.any(middle < low[~zeros]))
