"""How a KPI responds: which tags act and when, which follow, and on what time scale."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from plantrank.model.encoding import Column
from plantrank.model.filters import moving_mean
from plantrank.model.followers import find_followers
from plantrank.model.lag_fit import LagFit
from plantrank.model.links import LINKED, link_strengths
from plantrank.model.problem import Floats
from plantrank.model.response import Fitted, fit_response
from plantrank.model.signals import Lag, Signals
from plantrank.model.stored import Stored
from plantrank.model.timing import find_lags

_ECHOES = ((0, 0.0), (1, 1.5), (4, 3.0), (10, 6.0))  # dead times and time constants
_ECHOED = 5
_ECHO_GAIN = 0.03  # in held-out R²
_SCALE_GAIN = 0.15  # in held-out R²: levels are what the reader knows, so they are left only for a clear gain
_MOST_CELLS = 2_000_000  # that the timing reads: the latest rows
_FEWEST_ROWS = 4000


class Structure(Stored):
    lags: list[Lag]  # of the columns that act, or may
    sure: list[str]  # tags
    echoes: list[Lag] = []  # further lags of the same columns, where one each is not enough
    # Of columns that would do as well as one in the model, or only refine what a linked one does.
    rivals: list[Lag] = []
    followers: dict[str, int] = {}  # by tag: the rows by which it comes after the KPI
    loops: list[str] = []
    linked: list[list[str]] = []  # sets of tags that cannot be told apart
    stride: int = 1  # the table's rows to one of those that it counts in
    moving_mean: int | None = None  # where the tags explain only departures from a mean of so many rows

    def linked_to(self, tag: str) -> list[str]:
        return [other for tags in self.linked if tag in tags for other in tags if other != tag]

    def lag_of(self, tag: str) -> Lag | None:
        """How it would act alone."""
        return next((lag for lag in (*self.rivals, *self.lags) if lag.column.tag == tag), None)

    def lag_for(self, column: Column) -> Lag:
        """The model's own for this column; or else its tag's; or else none at all."""
        own = next((lag for lag in self.lags if lag.column == column), None)
        return own or (self.lag_of(column.tag) or Lag(column=column)).model_copy(update={"column": column})

    @property
    def acting(self) -> set[str]:
        """The sure tags, the states that they depend on, and the tags that cannot be told from them."""
        gates = (gate.tag for lag in self.lags if lag.column.tag in self.sure for gate in lag.gates)
        return {*self.sure, *gates, *(other for tag in self.sure for other in self.linked_to(tag))}


def learn_structure(
    signals: Signals, window_rows: int, day_rows: int, prior: Structure | None = None
) -> tuple[Structure, Fitted]:
    """What `prior` holds stands, unless these rows surely say otherwise."""
    latest = signals.part(slice(-max(_MOST_CELLS // max(len(signals.x), 1), _FEWEST_ROWS), None))
    searched = (
        latest
        if np.isfinite(latest.y).sum() >= min(np.isfinite(signals.y).sum(), _FEWEST_ROWS / 2)
        else signals
    )
    followers = {
        tag: rows for tag, rows in (prior.followers if prior else {}).items() if tag not in signals.decided
    }
    start = prior.lags if prior else []
    fit = find_lags(searched.without(followers), start)
    found, loops = find_followers(fit)
    followers |= {tag: rows for tag, rows in found.items() if tag not in {lag.column.tag for lag in start}}
    if any(lag.column.tag in followers for lag in fit.lags):
        fit = find_lags(searched.without(followers), start)
    lags = fit.lags
    sure = [lag.column.tag for idx, lag in enumerate(lags) if fit.is_sure(idx)]
    rivalry = _rivalry(fit, followers)
    rivals = [rival for _, rival in rivalry]
    rivals += [
        one for one in (prior.rivals if prior else []) if one.column not in {lag.column for lag in lags}
    ]
    linked = _joined([[lag.column.tag for lag in pair] for pair in rivalry])
    if prior:
        echoes = [echo for echo in prior.echoes if echo.column in signals.x]
        fitted, scale = fit_response(signals, lags + echoes), prior.moving_mean
        sure, loops = sure + prior.sure, prior.loops + [tag for tag in loops if prior.lag_of(tag) is None]
        linked = _joined(linked + prior.linked)
    else:
        echoes, fitted, scale = _shape(signals, lags, window_rows, day_rows)
    present = {column.tag for column in signals.x}
    structure = Structure(
        lags=lags,
        sure=sorted(present.intersection(sure)),
        echoes=echoes,
        rivals=[lag for lag in rivals if lag.column in signals.x],
        followers={tag: rows for tag, rows in followers.items() if tag in present},
        loops=[tag for tag in dict.fromkeys(loops) if tag in present and tag not in followers],
        linked=[tags for all_tags in linked if len(tags := [tag for tag in all_tags if tag in present]) > 1],
        moving_mean=scale,
    )
    return structure, fitted


def _shape(
    signals: Signals, lags: list[Lag], window_rows: int, day_rows: int
) -> tuple[list[Lag], Fitted, int | None]:
    """Echoes and the time scale, each taken only where held-out rows bear it out."""
    fitted = fit_response(signals, lags)
    leading = sorted(lags, key=lambda lag: -fitted.model.influence[lag.column.tag])[:_ECHOED]
    echoes = [
        Lag(column=lag.column, dead_time=dead_time, time_constant=constant)
        for lag in leading
        for dead_time, constant in _ECHOES
        if lag.column.state is None and lag.column.tag not in signals.timed
        if dead_time + constant <= signals.longest_delay and abs(dead_time + constant - lag.delay) > 0.5
    ]
    skills = _skills(signals.y, fitted.held_out, window_rows, day_rows)
    echoed = fit_response(signals, lags + echoes) if echoes and max(skills) < 1 - _ECHO_GAIN else None
    if (
        echoed
        and max(better := _skills(signals.y, echoed.held_out, window_rows, day_rows))
        > max(skills) + _ECHO_GAIN
    ):
        fitted, skills = echoed, better
    else:
        echoes = []
    return echoes, fitted, day_rows if lags and skills[1] > max(skills[0], 0) else None


def _skills(y: Floats, predicted: Floats, window_rows: int, day_rows: int) -> tuple[float, float]:
    """The R² within windows; and that of departures from a day's moving mean, less its handicap."""
    both = np.array([y, np.where(np.isnan(y), np.nan, y - predicted)])
    parts = np.array_split(both[:, ~np.isnan(y)], max(1, round(len(y) / window_rows)), axis=1)
    total, error = sum(part.var(axis=1) for part in parts if part.size)  # type: ignore[misc]
    fast_total, fast_error = np.nanvar(both - moving_mean(both, day_rows), axis=1)
    return 1 - error / max(total, 1e-300), 1 - fast_error / max(fast_total, 1e-300) - _SCALE_GAIN


def _rivalry(fit: LagFit, followers: Collection[str]) -> list[tuple[Lag, Lag]]:
    """Pairs that cannot be told apart: one does about as well in the other's place, or both act and are
    linked.

    How a fit divides an effect between linked tags is mostly chance, so the weaker takes the other's delay.
    """
    order = sorted(range(len(fit.terms)), key=lambda idx: -fit.gain(idx))
    lags = [fit.lags[idx] for idx in order if fit.lags[idx].column.state is None]
    links = link_strengths(pd.DataFrame({idx: fit.signals.raw(lag.column) for idx, lag in enumerate(lags)}))
    together = [
        (
            lags[one],
            lags[other]
            if lags[other].column.tag in fit.signals.timed
            else lags[one].model_copy(update={"column": lags[other].column}),
        )
        for one, other in np.argwhere(np.triu(links, 1) >= LINKED)
    ]
    taken = {*followers, *(lag.column.tag for lag in fit.lags)}
    return together + [
        (fit.lags[idx], rival)
        for idx in order
        for rival in fit.terms[idx].rivals
        if rival.column.tag not in taken
    ]


def _joined(sets: list[list[str]]) -> list[list[str]]:
    """Sets that share a tag become one."""
    joined: list[list[str]] = []
    for tags in sets:
        touched = [other for other in joined if set(other) & set(tags)]
        merged = list(dict.fromkeys(tag for one in (*touched, tags) for tag in one))
        joined = [other for other in joined if other not in touched] + [merged]
    return joined
