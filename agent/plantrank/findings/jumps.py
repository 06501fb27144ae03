"""A tag that jumped as it never does, like a setpoint that was moved.

Daily means would hide that for days.
"""

from datetime import datetime

import numpy as np

from plantrank.analysis.reading import Reading
from plantrank.model.filters import moving_mean

_SIDES = (1, 2, 4, 8)  # rows on each side of the jump
_BEYOND_RECORD = 1.15  # times the largest earlier jump
_UNUSUAL = 4.5  # standard deviations


def tag_jump(reading: Reading, tag: str, n_days: int) -> list[datetime]:
    """When the effect arrived of each such jump in the last days."""
    assert reading.structure
    lag = reading.structure.lag_of(tag)
    if lag is None or lag.column.state is not None:
        return []
    values, first = reading.rows.signals.raw(lag.column), int(reading.days.starts[-n_days]) - round(lag.delay)
    found = []
    for side in _SIDES:
        means = np.where(np.isnan(values), np.nan, moving_mean(values, side))
        jumps = np.abs(means[side:] - means[:-side])
        earlier, lately = jumps[: max(first - side, 0)], jumps[max(first - side, 0) :]
        if np.isnan(earlier).all() or np.isnan(lately).all():
            continue
        least = max(_BEYOND_RECORD * np.nanmax(earlier), _UNUSUAL * np.sqrt(np.nanmean(earlier**2)))
        if np.nanmax(lately) > least:
            found.append(
                min(
                    len(earlier) + int(np.nanargmax(lately)) + (side + 1) // 2 + lag.dead_time,
                    len(values) - 1,
                )
            )
    last = np.flatnonzero(reading.rows.known)[-1]
    return [
        reading.rows.times[row].to_pydatetime()
        for row in found[:1]
        if last - row >= reading.days.counts[-1] / 2
    ]
