"""Finds plain whole-plant stops, for a KPI that has no running filter.

In a stop, many flows are at about zero together and the KPI does not carry on as usual. A plant that does
this every few days is idling, and instruments that drop to zero while nothing else reacts have failed.
"""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

from plantrank.table.arrays import Flags, Floats, rows_since, spanned, stretches, working_level
from plantrank.table.table import Table

SHORTEST_STOP = timedelta(hours=1)
ABOUT_ZERO = 0.05  # of a tag's working level
SHARE_AT_ZERO = 1 / 4  # of the tags that move; two are enough when the KPI is at zero too
IDLING_PERIOD = timedelta(days=4)  # a plant that stops more often than this is idling
IDLING_SPELLS = 4

_SIGNED_ZERO = 0.01  # for a tag that passes through zero as it works
_MOSTLY_OFF = 1 / 4  # a tag at zero in more of the KPI's working rows than this tells nothing of stops
_SURVEY_ROWS = 2000


@dataclass(frozen=True)
class _Tag:
    values: Floats

    @cached_property
    def at_zero(self) -> Flags:
        """A tag that falls silent at zero is still there."""
        survey = _survey(self.values)
        level = working_level(survey)
        signed = min(np.mean(survey > level / 5), np.mean(survey < -level / 5)) > 0.05
        latest = self.values
        if (missing := np.isnan(latest)).any():
            latest = latest[np.maximum(np.arange(len(latest)) - rows_since(~missing), 0)]
        return np.abs(latest) <= level * (_SIGNED_ZERO if signed else ABOUT_ZERO)

    def usual_range(self, working: Flags) -> tuple[float, float]:
        """About five standard deviations each way, from the quartiles, which start-ups do not stretch."""
        survey = _survey(self.values[working])
        if not len(survey):
            return -np.inf, np.inf
        low, middle, high = np.quantile(survey, [0.25, 0.5, 0.75])
        return middle - 7 * (middle - low), middle + 7 * (high - middle)


def find_stops(table: Table) -> Flags:
    """The rows in which the plant stood still."""
    n_rows = len(table.frame)
    tags = {
        name: _Tag(table.frame[name].to_numpy())
        for name, facts in table.tags.items()
        if facts.kind in ("number", "counter") and _moves(table.frame[name].to_numpy())
    }
    kpi = tags.pop(table.target, None)
    kpi_at_zero = kpi.at_zero if kpi else np.zeros(n_rows, dtype=bool)
    flows = [tag for tag in tags.values() if _mostly_on(tag, ~kpi_at_zero)]
    if not flows:
        return np.zeros(n_rows, dtype=bool)
    n_at_zero = np.sum([flow.at_zero for flow in flows], axis=0)
    low = (n_at_zero >= min(2, len(flows))) & (kpi_at_zero | (n_at_zero >= SHARE_AT_ZERO * len(flows)))
    down = low & _not_carrying_on(kpi, working=~low) if kpi else low
    shortest = max(2, table.rows_in(SHORTEST_STOP))
    any_at_zero = np.any([tag.at_zero for tag in tags.values()], axis=0)
    n_spells = len(_spells(down | (kpi_at_zero & any_at_zero), shortest))
    if n_spells >= max(IDLING_SPELLS, n_rows / table.rows_in(IDLING_PERIOD)):
        return np.zeros(n_rows, dtype=bool)
    spells = _spells(down, shortest)
    lowest = [flow.usual_range(~low)[0] for flow in flows] if spells else []
    return spanned(n_rows, [rows for rows in spells if not _only_instruments(flows, lowest, rows)])


def _survey(values: Floats) -> Floats:
    """Enough of the known values for a quantile, spread evenly."""
    known = values[~np.isnan(values)]
    return known[np.linspace(0, len(known) - 1, min(len(known), _SURVEY_ROWS)).astype(np.int64)]


def _moves(values: Floats) -> bool:
    """Dead tags and setpoints have no say."""
    return bool(np.count_nonzero(np.abs(np.diff(values)) > 0) > len(values) / 50)


def _mostly_on(tag: _Tag, working: Flags) -> bool:
    return bool(np.count_nonzero(tag.at_zero & working) <= _MOSTLY_OFF * np.count_nonzero(working))


def _not_carrying_on(kpi: _Tag, working: Flags) -> Flags:
    """The KPI is at zero, missing, far from its usual values, or standing still."""
    low, high = kpi.usual_range(working)
    still = np.diff(kpi.values, prepend=np.nan) == 0
    return kpi.at_zero | still | ~((kpi.values >= low) & (kpi.values <= high))


def _spells(flags: Flags, shortest: int) -> list[slice]:
    """The stretches of at least `shortest` rows, joined where less than that lies between them."""
    starts, stops = stretches(flags)
    starts, stops = starts[stops - starts >= shortest], stops[stops - starts >= shortest]
    apart = starts[1:] - stops[:-1] >= shortest
    return list(map(slice, [*starts[:1], *starts[1:][apart]], [*stops[:-1][apart], *stops[-1:]]))


def _only_instruments(tags: list[_Tag], lowest: list[float], spell: slice) -> bool:
    """Whether some tags read a flat zero while as many others carry on, and not one cools down or empties."""
    late = slice((spell.start + spell.stop) // 2, spell.stop)
    n_flat = n_noisy = n_carrying_on = 0
    for tag, low in zip(tags, lowest, strict=True):
        values = tag.values[late][~np.isnan(tag.values[late])]
        if not len(values):
            continue
        if tag.at_zero[late].mean() > 0.5:
            flat = int(np.count_nonzero(np.diff(values))) <= len(values) / 4
            n_flat, n_noisy = n_flat + flat, n_noisy + (not flat)
        elif np.median(values) >= low:
            n_carrying_on += 1
        else:
            return False
    return n_flat > n_noisy and n_carrying_on >= n_flat
