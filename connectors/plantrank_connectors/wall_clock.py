"""Local wall-clock times to UTC, so that days of 23 and 25 hours double nothing and misplace nothing."""

from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Times: TypeAlias = NDArray[np.datetime64]

_DAY = np.timedelta64(1, "D")
_LONE = np.timedelta64(3, "h")  # from the series' other rows, as a setpoint's change is
_NO_TIME = np.datetime64("NaT", "us")


def wall_to_utc(
    wall: Times, zone: ZoneInfo, series: NDArray[np.integer] | None = None, *, is_export: bool = False
) -> Times:
    """UTC times (microseconds, no zone attached) of wall-clock times given in the source's row order.

    `series` numbers each row's tag; leave it out where all rows are one sequence. A series may run
    newest first. The result is NaT where the rows do not tell the time.

    In the hour that a clock shows twice, a series' second pass starts where its times step back, or
    else holds a time's second row. A row with none near it counts from the second, when it surely holds.
    `is_export`: the rows are a stretch of the record, which may begin or end within that hour.

    A time in the skipped hour is read as from a clock that was put forward late. Where that would
    overtake the series' next rows, the clock is not in `zone`.
    """
    wall = wall.astype("datetime64[us]")
    if len(wall) == 1 and not np.isnat(wall[0]) and len(offsets := set(_offsets(wall[0], zone))) == 1:
        return wall - offsets.pop()  # one-row files come by the thousand, and pandas is slow to start
    local = pd.DatetimeIndex(wall).tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    utc = local.tz_convert(None).as_unit("us").to_numpy(copy=True)
    unsure = np.flatnonzero(np.isnat(utc) & ~np.isnat(wall))
    if not len(unsure):
        return utc
    series = np.zeros(len(wall), np.int8) if series is None else series
    while len(unsure):
        first = wall[unsure[0]]
        near = np.flatnonzero(abs(wall - first) < _DAY)
        utc[near] = _around_change(wall[near], utc[near], series[near], _offsets(first, zone), is_export)
        unsure = np.setdiff1d(unsure, near)
    return utc


def in_second_pass(wall: Times, zone: ZoneInfo) -> Times:
    """The later of the two UTC times that each stands for, and NaT for one that the clock skips."""
    offsets = np.array([_offsets(time, zone) for time in wall], "timedelta64[us]").reshape(-1, 2)
    return np.where(offsets[:, 0] < offsets[:, 1], _NO_TIME, wall - offsets[:, 1])


def _offsets(wall: np.datetime64, zone: ZoneInfo) -> list[np.timedelta64]:
    """From UTC, before and after the change of clocks at that time."""
    shown: Any = wall.item()
    return [np.timedelta64(shown.replace(tzinfo=zone, fold=fold).utcoffset()) for fold in (0, 1)]


def _around_change(
    wall: Times, utc: Times, series: NDArray[np.integer], offsets: list[np.timedelta64], is_export: bool
) -> Times:
    before, after = offsets
    unsure = np.isnat(utc)
    groups = [_oldest_first(np.flatnonzero(series == one), wall) for one in np.unique(series[unsure])]
    runs = [rows[unsure[rows]] for rows in groups]
    if before < after:
        for rows, run in zip(groups, runs, strict=True):
            later = wall[rows][wall[rows] > wall[run].max()]
            overtakes = wall[run] - before >= later.min() - after if len(later) else False
            utc[run] = np.where(overtakes, _NO_TIME, wall[run] - before)
        return utc
    leads_in, leads_out = (wall < wall[unsure].min()).any(), (wall > wall[unsure].max()).any()
    turns = any((wall[run][1:] <= wall[run][:-1]).any() for run in runs)
    if not is_export or turns or (leads_in and leads_out):
        for rows, run in zip(groups, runs, strict=True):
            is_lone = np.count_nonzero(abs(wall[rows] - wall[run[0]]) < _LONE) == 1
            passes = 1 if is_lone else _passes(wall[run])
            utc[run] = wall[run] - np.array([before, after, None], "timedelta64[us]")[passes]
    elif leads_in or leads_out:
        utc[unsure] = wall[unsure] - (before if leads_in else after)
    return utc


def _oldest_first(rows: NDArray[np.intp], wall: Times) -> NDArray[np.intp]:
    steps = np.sign(np.diff(wall[rows].view(np.int64)))
    return rows[::-1] if steps.sum() < -1 else rows


def _passes(wall: Times) -> NDArray[np.integer]:
    """For one series' rows in the repeated hour: 0 for the first pass, 1 for the second, 2 if untold."""
    if len(turns := np.flatnonzero(wall[1:] < wall[:-1])) == 1:
        return (np.arange(len(wall)) > turns[0]).astype(int)
    times = pd.Index(wall)
    return np.where(times.duplicated(keep=False), times.duplicated(), 2)
