"""Why a window has no ranking, and which other interval or window would give one."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from plantrank.analysis.players import KpiRows
from plantrank.model.filters import moving_mean
from plantrank.model.problem import Floats, is_state
from plantrank.table.rows import MIN_ROWS
from plantrank.table.table import COUNT_FIELDS, Table
from plantrank_connectors.durations import parse_duration
from plantrank_reports.formats import count, percent
from plantrank_reports.result import Diagnosis

_OUTLIERS, _THEIR_SHARE = 0.01, 0.5  # of the rows; of the variance
_REPEATS = 0.5  # of the rows
_PERSISTS = 0.95  # the R² of the last value as a guess of the next
_DAILY = 0.15
_FEW_VALUES = 40
_INTERVALS = tuple(map(parse_duration, ("1min", "5min", "15min", "1h", "4h", "12h", "1d", "7d")))


def independent_values(y: Floats, residual: Floats, moving_mean_rows: int | None) -> int:
    """As many independent rows would pin a relation down as well as these do."""
    both = np.array([y, residual])
    both = (both - moving_mean(both, moving_mean_rows) if moving_mean_rows else both)[:, ~np.isnan(y)]
    n_rows = both.shape[1]
    sums = np.fft.irfft(np.abs(np.fft.rfft(both - both.mean(axis=1, keepdims=True), 2 * n_rows)) ** 2)
    likeness = (sums[:, 1 : n_rows // 4 + 1] / np.maximum(sums[:, :1], np.finfo(float).tiny)).prod(axis=0)
    return round(n_rows / max(1.0, 1 + 2 * likeness.sum()))


def diagnose(rows: KpiRows, independent: int) -> list[Diagnosis]:
    return [Diagnosis(message=message) for message in _troubles(rows, independent)]


def _troubles(rows: KpiRows, independent: int) -> Iterator[str]:
    y, kpi = rows.signals.y[rows.known], rows.label(rows.table.target)
    squares, n_outliers = np.sort((y - y.mean()) ** 2), max(1, round(_OUTLIERS * len(y)))
    if not rows.state and (share := squares[-n_outliers:].sum() / squares.sum()) >= _THEIR_SHARE:
        yield (
            f"{count(n_outliers, 'extreme value')} of {kpi} hold {percent(share)} of its variation. "
            "If they are faults or stops, give it a min and a max, or a running filter."
        )
    steps = np.diff(y)
    if (repeats := float(np.mean(steps == 0))) >= _REPEATS:
        yield (
            f"{kpi} repeats its last value in {percent(repeats)} of the "
            "rows, so there are few moves to explain."
        )
    elif (persists := 1 - steps.var() / y.var()) >= _PERSISTS:
        yield f"{kpi} moves slowly: its last value alone predicts {percent(persists)} of its variation."
    if rows.signals.shows_days and (daily := _daily_share(rows)) >= _DAILY:
        yield (
            f"The time of day explains {percent(daily)} of how {kpi} moves within days. Tags with a daily "
            "cycle resemble that, but none is shown to explain more."
        )
    if independent < _FEW_VALUES:
        yield (
            f"Its {len(y):,} rows are worth only about {count(independent, 'independent value')}: too few to "
            "tell a driver from a tag that drifts along by chance."
        )
    if gappy := [tag for tag, why in rows.left_out.items() if "value" in why and tag in rows.table.tags]:
        yield f"{count(len(gappy), 'tag')} had too few values to be tried; the data health table lists them."


def _daily_share(rows: KpiRows) -> float:
    y = rows.signals.y
    within = (y - moving_mean(y, rows.day_rows(len(y))))[rows.known]
    cycle = rows.signals.cycle(True)[:, rows.known]
    return float(
        np.var(np.linalg.lstsq(cycle.T, within)[0] @ cycle) / max(within.var(), np.finfo(float).tiny)
    )


def coarser_tables(table: Table) -> Iterator[Table]:
    """The same data in rows of the next two longer intervals, where that leaves enough of them."""
    interval = table.interval or timedelta.max
    longer = [one for one in _INTERVALS if one > interval and one >= 3 * interval and not one % interval]
    for length in longer[:2]:
        size = length // interval
        if len(table.frame) // size >= 2 * MIN_ROWS:
            yield _coarser(table.part(slice(len(table.frame) % size, None)), size, length)


def _coarser(table: Table, size: int, interval: timedelta) -> Table:
    groups = table.frame.where(pd.Series(table.running, table.frame.index), axis=0).groupby(
        np.arange(len(table.frame)) // size
    )
    columns = {
        tag: groups[tag].first() if is_state(table.frame[tag]) else groups[tag].mean() for tag in table.frame
    }
    frame = pd.DataFrame(columns).set_axis(table.frame.index[::size])
    no_counts: dict[str, Any] = dict.fromkeys(COUNT_FIELDS)
    running = table.running.reshape(-1, size).mean(axis=1) > 0.5
    return replace(table, frame=frame, running=running, interval=interval, seams={}, **no_counts)
