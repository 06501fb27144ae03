"""What is learnt from the baseline. It is data, and is kept until the baseline changes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from plantrank.analysis.account import Summary, summarise
from plantrank.analysis.days import Wander
from plantrank.analysis.performance import steps_of, usual_range
from plantrank.analysis.players import KpiRows, kpi_rows
from plantrank.analysis.reading import Reading
from plantrank.analysis.suspects import copies_of_target
from plantrank.config.kpi import KpiSettings
from plantrank.findings.baseline import merged
from plantrank.findings.leaning import SlopeHabit, same_directions, slope_habits
from plantrank.model.problem import Flags
from plantrank.model.response import Fitted, ResponseModel, fit_response
from plantrank.model.stored import Stored
from plantrank.model.structure import Structure, learn_structure
from plantrank.table.arrays import only_rises, spanned, stretches
from plantrank.table.rows import MIN_ROWS
from plantrank.table.table import COUNT_FIELDS, Table
from plantrank_reports.result import Period

_COVERED = 0.5  # of the rows, for a tag to be in the model
_ODD = 5.0  # robust standard deviations of the daily residual
_ODD_MATTERS = 0.3  # of the KPI's standard deviation
_MOST_ODD = 0.3  # of the days: any more are another way of running, and not a mishap


class Reference(Stored):
    periods: list[Period]
    left_out: list[Period]  # of its own accord
    state: str | None  # of a categorical KPI
    unused: dict[str, str]  # tags that the model may not use, and why
    structure: Structure
    model: ResponseModel
    skill: float  # held-out R²
    residual_spread: float  # of the rows
    residual_wander: Wander  # of the held-out days
    slopes: dict[str, SlopeHabit]
    # By tag: in so many of so many windows, it acted as the model says.
    directions: dict[str, tuple[int, int]]
    usual: Summary
    usual_range: tuple[float, float] | None  # of the KPI's steps

    @property
    def n_days(self) -> int:
        return self.usual.n_days


def within(table: Table, periods: Sequence[Period]) -> Table:
    """The KPI counts only in these periods."""
    return _counting(table, _inside(table, periods))


def outside(table: Table, periods: Sequence[Period]) -> Table:
    return _counting(table, ~_inside(table, periods)) if periods else table


def _inside(table: Table, periods: Sequence[Period]) -> Flags:
    times = table.frame.index
    return spanned(len(times), [slice(*times.searchsorted([one.start, one.end])) for one in periods])


def _counting(table: Table, rows: Flags) -> Table:
    no_counts: dict[str, Any] = dict.fromkeys(COUNT_FIELDS)  # a year of them is large, and of no use here
    frame = table.frame.copy(deep=False)
    frame[table.target] = frame[table.target].where(rows)
    return replace(table, frame=frame, **no_counts)


def learn_reference(
    table: Table,
    periods: list[Period],
    settings: KpiSettings,
    day: timedelta,
    dead: Collection[str] = (),
    *,
    cleaned: bool = True,
) -> Reference | None:
    """`dead` are tags that give no values at present. None where there is too little to learn from."""
    rows, unused = _rows(within(table, periods), settings, dead)
    if rows.known.sum() < MIN_ROWS or not np.ptp(rows.signals.y[rows.known]):
        return None
    window_rows = _window_rows(settings) // rows.rows.stride
    structure, fitted = learn_structure(rows.signals, window_rows, rows.day_rows(window_rows))
    reading = Reading.of(
        rows.without(dict.fromkeys(structure.followers, "")),
        day,
        periods[-1].end,
        structure,
        fitted.model,
    )
    odd = _odd_days(reading, fitted) & cleaned
    left_out = merged(
        [reading.days.period(first, stop - 1) for first, stop in zip(*stretches(odd), strict=True)]
    )
    signals = replace(reading.rows.signals, y=np.where(reading.days.rows(odd), np.nan, reading.y))
    fitted = fit_response(signals, structure.lags + structure.echoes, levels=True)
    reading = Reading.of(
        replace(reading.rows, signals=signals), day, periods[-1].end, structure, fitted.model
    )
    known, residual = reading.rows.known, reading.y - fitted.held_out
    steps = steps_of(reading, settings.step)
    return Reference(
        periods=periods,
        left_out=left_out,
        state=rows.state,
        unused=unused | dict.fromkeys(structure.followers, "it follows the KPI"),
        structure=structure.model_copy(update={"stride": rows.rows.stride}),
        model=fitted.model,
        skill=1 - residual[known].var() / reading.y[known].var(),
        residual_spread=residual[known].std(),
        residual_wander=Wander.of(reading.days.means(residual)),
        slopes=slope_habits(reading),
        directions=same_directions(reading, window_rows),
        usual=summarise(reading, known, Period(start=periods[0].start, end=periods[-1].end)),
        usual_range=usual_range(steps.means(reading.y)),
    )


def read(
    table: Table,
    first: int,
    settings: KpiSettings,
    reference: Reference | None,
    day: timedelta,
    end: datetime,
) -> Reading:
    """Later rows, from `first` on, as the baseline's model sees them."""
    if reference is None:
        return Reading.of(kpi_rows(table, settings, first, keep_all=True), day, end)
    structure, window_rows = reference.structure, _window_rows(settings)
    rows = kpi_rows(
        table,
        settings,
        first,
        window_rows=window_rows,
        state=reference.state,
        keep_all=True,
        stride=structure.stride,
    )
    return Reading.of(rows.without(reference.unused), day, end, structure, reference.model)


def dead_tags(reading: Reading, n_days: int = 2) -> list[str]:
    """Those that the model leans on and that have lately given no values. Its other tags would be blamed."""
    if not (reading.model and len(reading.days)):
        return []
    absent = reading.missing[:, reading.days.rows(slice(-n_days, None))].mean(axis=1) > _COVERED
    inputs = reading.model.terms.inputs
    return sorted({inputs[idx].column.tag for idx in np.flatnonzero(absent & reading.influential)})


def _window_rows(settings: KpiSettings) -> int:
    return settings.window // settings.interval


def _rows(table: Table, settings: KpiSettings, dead: Collection[str]) -> tuple[KpiRows, dict[str, str]]:
    rows = kpi_rows(table, settings, window_rows=_window_rows(settings))
    unused = dict.fromkeys(dead, "it has no values at present")
    unused |= dict.fromkeys(copies_of_target(rows), "it would follow a shift, and so hide it")
    for column, values in rows.signals.x.items():
        if np.count_nonzero(~np.isnan(values[rows.known])) < _COVERED * rows.known.sum():
            unused[column.tag] = "it has too few values"
        elif only_rises(values):
            unused[column.tag] = "every later value of a counter lies outside the baseline"
    return rows.without(unused), unused


def _odd_days(reading: Reading, fitted: Fitted) -> Flags:
    """Days on which the KPI was far from what the tags predict: a mishap would dull every later test."""
    residual = reading.days.means(reading.y - fitted.model.weights @ reading.design)
    sizes = np.abs(residual - np.median(residual))
    odd = sizes > max(_ODD * 1.48 * np.median(sizes), _ODD_MATTERS * fitted.model.kpi_spread)
    # A mishap begins and ends in the middle of a day.
    beside = np.convolve(odd, np.ones(3), "same") > 0
    whole = odd | (beside & (sizes > 2 * 1.48 * np.median(sizes)))
    rest = reading.y[reading.days.rows(~whole)]
    return whole & (len(odd) >= 14 and odd.mean() <= _MOST_ODD and len(rest) >= MIN_ROWS and np.ptp(rest) > 0)
