"""Local wall-clock times to UTC, so that days of 23 and 25 hours lose and double nothing."""

from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Times: TypeAlias = NDArray[np.datetime64]

_DAY = np.timedelta64(1, "D")
_ZERO = np.timedelta64(0, "us")


def wall_to_utc(wall: Times, zone: ZoneInfo, series: NDArray[np.integer] | None = None) -> Times:
    """UTC times (microseconds, no zone attached) of wall-clock times given in the source's row order.

    `series` numbers each row's tag; leave it out where all rows are one sequence. NaT stays NaT.

    In the hour that a clock shows twice, a series' rows belong to the second pass from where its
    times step back. If they are sorted or shuffled, a time's second row does. A series may run
    newest first. A time in the skipped hour is read as from a clock that was put forward late. Where
    that would overtake the series' next rows, the clock is not in `zone`, and the result is NaT.
    """
    wall = wall.astype("datetime64[us]")
    local = pd.DatetimeIndex(wall).tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    utc = local.tz_convert(None).as_unit("us").to_numpy(copy=True)
    unsure = np.flatnonzero(np.isnat(utc) & ~np.isnat(wall))
    if not len(unsure):
        return utc
    series = np.zeros(len(wall), np.int8) if series is None else series
    by_series = np.argsort(series, kind="stable")
    sorted_series = series[by_series]
    for one in np.unique(series[unsure]):
        rows = by_series[np.searchsorted(sorted_series, one) : np.searchsorted(sorted_series, one, "right")]
        rows = rows[~np.isnat(wall[rows])]
        utc[rows] = _settle_series(wall[rows], utc[rows], zone)
    return utc


def _settle_series(wall: Times, utc: Times, zone: ZoneInfo) -> Times:
    steps = np.diff(wall)
    if np.count_nonzero(steps < _ZERO) > np.count_nonzero(steps > _ZERO) + 1:
        return _settle_series(wall[::-1], utc[::-1], zone)[::-1]
    unsure = np.flatnonzero(np.isnat(utc))
    while len(unsure):
        same_change = abs(wall[unsure] - wall[unsure[0]]) < _DAY
        rows, unsure = unsure[same_change], unsure[~same_change]
        shown = wall[rows[0]].item().replace(tzinfo=zone)
        before, after = (np.timedelta64(shown.replace(fold=fold).utcoffset()) for fold in (0, 1))
        if before > after:
            utc[rows] = wall[rows] - np.where(_in_second_pass(wall[rows]), after, before)
        else:
            later = wall[wall > wall[rows].max()]
            overtakes = wall[rows] - before >= later.min() - after if len(later) else False
            utc[rows] = np.where(overtakes, np.datetime64("NaT", "us"), wall[rows] - before)
    return utc


def _in_second_pass(wall: Times) -> NDArray[np.bool_]:
    steps = np.diff(wall)
    for turns in (np.flatnonzero(steps < _ZERO), np.flatnonzero(steps <= _ZERO)):
        if len(turns) == 1:
            return np.arange(len(wall)) > turns[0]
    return pd.Index(wall).duplicated()
