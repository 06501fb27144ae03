"""Where rows begin: multiples of the interval on the plant's wall clock."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from plantrank.config.clock import Clock
from plantrank.table.arrays import Integers
from plantrank.table.spans import DAY, HOUR, MICROSECOND, micros

_USUAL_INTERVALS = [
    *(timedelta(seconds=count) for count in (1, 2, 5, 10, 15, 30)),
    *(timedelta(minutes=count) for count in (1, 2, 3, 5, 6, 10, 15, 20, 30)),
    *(timedelta(hours=count) for count in (1, 2, 3, 4, 6, 8, 12, 24, 168)),
]
_MOST_PICKED_ROWS = 200_000
_SPACING_TOLERANCE = 0.9


def row_starts(clock: Clock, interval: timedelta, start: datetime, end: datetime) -> Integers:
    """The start of every row that starts in [start, end)."""
    step = interval // MICROSECOND
    first = _wall(clock.floor(start, max(interval, timedelta(days=1))), clock)
    last = _wall(end, clock) + 2 * HOUR  # the wall clock may just have gone back
    if step < DAY:
        wall = (np.arange(first, last, DAY)[:, None] + np.arange(0, DAY, step)).ravel()
    else:
        wall = np.arange(first, last, step)
    # When clocks go back, short rows are repeated with the hour; a longer row grows by it.
    passes = (True, False) if step <= HOUR else (True,)
    starts = np.sort(np.concatenate([_utc(wall, clock, summer) for summer in passes]), kind="stable")
    distinct = np.diff(starts, prepend=starts[:1] - 1) > 0
    return starts[distinct & (starts >= micros(start)) & (starts < micros(end))]


def time_index(starts: Integers) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(starts.astype("datetime64[us]"), tz="UTC", name="time")


def pick_interval(spacing: timedelta, extent: timedelta) -> timedelta:
    """The shortest usual interval that gives each row a sample, and the table a workable size."""
    shortest = max(spacing * _SPACING_TOLERANCE, extent / _MOST_PICKED_ROWS)
    return next((interval for interval in _USUAL_INTERVALS if interval >= shortest), _USUAL_INTERVALS[-1])


def _wall(time: datetime, clock: Clock) -> int:
    return micros(time) + (time.astimezone(clock.zone).utcoffset() or timedelta(0)) // MICROSECOND


def _utc(wall: Integers, clock: Clock, summer: bool) -> Integers:
    times = pd.DatetimeIndex(wall.astype("datetime64[us]"))
    local = times.tz_localize(clock.zone, ambiguous=np.full(len(wall), summer), nonexistent="shift_forward")
    return local.as_unit("us").asi8
