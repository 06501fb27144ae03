"""Whether 01/02/2024 is in January or February: what a file, or a whole source, shows."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.layout.fields import first_called
from plantrank_connectors.files.layout.sections import Section
from plantrank_connectors.spelling.dates import ORDERS, DateOrder
from plantrank_connectors.spelling.numbers import read_cells
from plantrank_connectors.spelling.stamps import SERIAL_ORIGIN, Stamps
from plantrank_connectors.spelling.text import Flags, quote
from plantrank_connectors.wall_clock import Times

TimesByOrder: TypeAlias = Mapping[DateOrder, Times]  # the same cells, in file order, as each order reads them

_WINCC_UNITS_A_DAY = 1e6
_CLEAR_LEAD = 5  # how many times more even the winner's spacing must be
_OVERNIGHT = np.timedelta64(12, "h")
_DAYS_FOR_SPACING = 3
_DAYS_FOR_SEQUENCE = 4


def possible_readings(columns: Sequence[Stamps], given: DateOrder | None) -> TimesByOrder:
    """The orders that can read every date whose order is open. Empty if the file has no such date."""
    chosen = [stamps.open & stamps.readable() for stamps in columns]
    pairs = list(zip(columns, chosen, strict=True))
    if not any(rows.any() for rows in chosen):
        return {}
    orders = [given] if given else ORDERS
    readings = {
        order: np.concatenate([stamps.walls[order][rows] for stamps, rows in pairs]) for order in orders
    }
    if possible := {order: times for order, times in readings.items() if not np.isnat(times).any()}:
        return possible

    def first_misfit(order: DateOrder) -> str:
        misfits = (stamps.cells.filter(rows & np.isnat(stamps.walls[order])) for stamps, rows in pairs)
        return quote(next(cells for cells in misfits if len(cells))[0])

    if given:
        raise SourceError(f'the date {first_misfit(given)} does not fit date_order = "{given}"')
    raise SourceError(
        f"the dates are not all in one order: {first_misfit('dmy')} is not day first, and "
        f"{first_misfit('mdy')} is not month first. Export the file again with one date format"
    )


def all_agree(readings: TimesByOrder) -> bool:
    first, *others = readings.values()
    return all(np.array_equal(first, other) for other in others)


def own_order(readings: TimesByOrder) -> DateOrder | None:
    """The order that one file shows without help."""
    if len(readings) == 1:
        return next(iter(readings))
    return (by_spacing(readings) or _by_sequence(readings)) if readings else None


def by_spacing(readings: TimesByOrder) -> DateOrder | None:
    """Read in the wrong order, an unbroken record jumps by a month at each midnight."""
    times = {order: np.unique(reading) for order, reading in readings.items()}
    gaps = {order: np.diff(distinct) for order, distinct in times.items()}
    if len(gaps) < 2 or not all(len(steps) for steps in gaps.values()):
        return None
    unevenness = {order: steps.max() / np.median(steps) for order, steps in gaps.items()}
    best, second = sorted(unevenness, key=unevenness.__getitem__)[:2]
    n_days = len(np.unique(times[best].astype("datetime64[D]")))
    # Two visits a day apart look the same as two a month apart.
    convincing = n_days >= _DAYS_FOR_SPACING or gaps[best].max() <= _OVERNIGHT
    return best if convincing and unevenness[best] * _CLEAR_LEAD <= unevenness[second] else None


def _by_sequence(readings: TimesByOrder) -> DateOrder | None:
    """The only order in which the days run one way."""
    one_way = []
    for order, times in readings.items():
        days, first_rows = np.unique(times.astype("datetime64[D]"), return_index=True)
        steps = np.diff(first_rows)
        if len(days) >= _DAYS_FOR_SEQUENCE and ((steps > 0).all() or (steps < 0).all()):
            one_way.append(order)
    return one_way[0] if len(one_way) == 1 else None


def ask_wincc_clock(readings: TimesByOrder, section: Section, stamps: Stamps, kept: Flags) -> TimesByOrder:
    """WinCC writes each time again in Time_ms, as a count of days, which tells the date order."""
    clock = first_called(section.others, ["timems"])
    if clock is None or len(readings) < 2:
        return readings
    row = int(np.argmax(kept))
    days = (read_cells(clock.column[row : row + 1]).value[0].as_py() or 0) / _WINCC_UNITS_A_DAY
    return {
        order: times
        for order, times in readings.items()
        if abs((stamps.walls[order][stamps.codes[row]] - SERIAL_ORIGIN) / np.timedelta64(1, "D") - days) < 0.5
    } or readings
