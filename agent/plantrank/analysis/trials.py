"""Settings worth a trial: within what the plant has run at, with the other tags as they are now."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from math import ceil
from shlex import quote
from zoneinfo import ZoneInfo

import numpy as np

from plantrank.analysis.days import Wander
from plantrank.analysis.effects import moves_alone, rounded
from plantrank.analysis.reading import Reading
from plantrank.model.filters import Whitener, shifted, smoothed
from plantrank.model.problem import Flags, Floats
from plantrank.model.signals import Lag
from plantrank_reports.formats import listing
from plantrank_reports.result import Result, Trial

_CANDIDATES = np.linspace(0.02, 0.98, 25)  # quantiles
_NEAR = 0.25  # of the tag's standard deviation
_STEADY = 0.5  # likewise: how far the tag may be from its own delayed value
_ALIKE = 1.0  # standard deviations of what the other tags leave open of it
_LEAST_HOURS, _LEAST_ROWS = 8.0, 10
_WORTH = 0.05  # of the KPI's standard deviation
_HOLDS = 0.8  # of the baseline's windows
_SETTLES = 2  # time constants, by when 86% of a step has arrived
_LATELY = 4  # days
_INEXACT = 0.13  # of a gain: it is taken where the plant has run least
_AHEAD = (0.0, 4.0, 16.0)  # time constants, in rows
_AHEAD_CHI_SQUARE, _AHEAD_SHARE = 20.0, 0.03  # the share is of what the tag itself explains
_CONFIRMED, _OUTWEIGHED = 0.2, 0.5  # of the gain
_ONE_STATE = 0.9  # of the latest day
_MOST_DAYS = 28


def _why_not_linked(others: list[str]) -> str:
    return f"It moves with {listing(others)}, so the data cannot show which of them acts."


def borne_out(result: Result, sign: int) -> Result:
    """Trials come from the baseline. Only those stay that the window's own ranking and curves agree with."""
    tags = [*result.no_trial, *(trial.tag for trial in result.trials)]
    against = {trial.tag: why for trial in result.trials if (why := _against(result, trial, sign))}
    for players in result.linked:
        for tag, player in ((tag, one) for one in players for tag in result.players[one].tags if tag in tags):
            against[tag] = _why_not_linked(
                [result.players[other].label for other in players if other != player]
            )
    trials = [trial for trial in result.trials if trial.tag not in against]
    return result.model_copy(update={"trials": trials, "no_trial": result.no_trial | against})


def _against(result: Result, trial: Trial, sign: int) -> str | None:
    effect = next((one for one in result.effects.values() if one.tag == trial.tag), None)
    if effect and effect.differs_by:
        return f"Its effect differs with {result.splits[effect.differs_by].label}."
    if effect is None or effect.own is None or not effect.y_low:
        return "This window shows no effect of its own."
    ends, x = [trial.present, trial.to], np.array(effect.x, dtype=float)
    own, observed = (sign * np.diff(np.interp(ends, x, y))[0] for y in (effect.y, effect.observed))
    doubt = np.interp(ends, x, np.subtract(effect.y_high, effect.y)).max()
    if own < max(doubt, _CONFIRMED * trial.gain):
        return "This window does not bear out what the baseline suggests."
    if observed < -own * _OUTWEIGHED:
        return "The KPI has been worse at the value that the model favours, so other tags may be behind that."
    return None


@dataclass(frozen=True)
class TrialPlanner:
    reading: Reading
    now: Flags  # the latest day's rows
    sign: int  # 1 where higher is better
    directions: Mapping[str, tuple[int, int]]  # as in `Reference`
    drifting: Collection[str]
    kpi: str
    zone: str

    def plan(self) -> tuple[list[Trial], dict[str, str]]:
        """The trials, and for each other adjustable tag why there is none."""
        rows = self.reading.rows
        adjustable = [tag for tag, facts in rows.table.tags.items() if facts.role == "adjustable"]
        found = {
            tag: self._why_not(tag) or self._trial(tag) for tag in adjustable if tag != rows.table.target
        }
        trials = sorted((one for one in found.values() if isinstance(one, Trial)), key=lambda one: -one.gain)
        return trials, {tag: why for tag, why in found.items() if isinstance(why, str)}

    def _why_not(self, tag: str) -> str | None:
        rows, structure = self.reading.rows, self.reading.structure
        assert structure
        if linked := [rows.label(other) for other in structure.linked_to(tag)]:
            return _why_not_linked(linked)
        if tag in structure.loops:
            return (
                "It answers the KPI, as a controller's output does, so the data "
                "can show its effect with the wrong sign."
            )
        if tag in self.drifting:
            return "Its effect has lately changed."
        if tag not in structure.sure:
            return "No effect of its own can be shown, with the other tags held equal."
        if rows.table.tags[tag].kind in ("state", "angle") or rows.table.frame[tag].nunique() <= 2:
            return "It is not a number that can be raised or lowered."
        if not moves_alone(self.reading.response, self.reading.design[:, rows.known], [tag]):
            return "It never moves without other tags, so the data cannot show which of them acts."
        if self._kpi_moves_first(tag):
            return (
                "The KPI also moves ahead of it, so a controller or something unmeasured may be behind both."
            )
        agreed, n_windows = self.directions.get(tag, (0, 0))
        if agreed < _HOLDS * n_windows:
            return f"Its effect had the same direction in only {agreed} of {n_windows} earlier windows."
        return None

    def _kpi_moves_first(self, tag: str) -> bool:
        """What a cause will do later says nothing of the KPI now.

        What a fellow symptom will do says a lot.
        """
        reading, model = self.reading, self.reading.response
        later = reading.rows.signals.unit(model.terms.inputs[model.terms.inputs_of([tag])[0]].column)[::-1]
        future = np.array([shifted(smoothed(later, rows), 1)[::-1] for rows in _AHEAD])
        whitener = Whitener.given(model.noise_memory, reading.residual)
        known = whitener(np.array([np.ones(len(later)), *reading.parts.values()]))
        left, future = whitener(np.nan_to_num(reading.residual)), whitener(future)
        before, after = (
            left - np.linalg.lstsq(design.T, left)[0] @ design
            for design in (known, np.vstack([known, future]))
        )
        gain, own = before @ before - after @ after, whitener(reading.parts[tag] - reading.parts[tag].mean())
        return bool(
            gain
            > max(_AHEAD_CHI_SQUARE * (after @ after) / max(whitener.n_rows, 1), _AHEAD_SHARE * (own @ own))
        )

    def _trial(self, tag: str) -> Trial | str:
        reading, model = self.reading, self.reading.response
        assert reading.structure
        lag, inputs = reading.structure.lag_of(tag), model.terms.inputs_of([tag])
        assert lag
        raw = reading.rows.signals.raw(lag.column)
        if np.isnan(raw[self.now]).mean() > 0.5:
            return "It has no present value."
        for gate in lag.gates:
            if 1 - _ONE_STATE < reading.rows.signals.held(gate)[self.now].mean() < _ONE_STATE:
                return f"Its effect depends on {reading.rows.label(gate.tag)}, which changes within a day."
        present = float(np.nanmean(raw[self.now]))
        x = reading.x[:, reading.days.rows(slice(-_LATELY, None))]
        support, start = self._support(lag, present), model.at(x, inputs, present)
        amounts = {value: model.amount(self.sign * (model.at(x, inputs, value) - start)) for value in support}
        best = max(amounts, key=lambda value: amounts[value][0] - amounts[value][1], default=None)
        if best is None:
            return "The plant has not run steadily at another value, with the other tags as they are now."
        gain, margin = amounts[best]
        # Tags that it acts together with will not stand where they do now.
        by_day = [
            model.weights @ (model.at(day, inputs, best) - model.at(day, inputs, present))
            for day in (
                reading.x[:, reading.days.rows(slice(first, first + _LATELY))]
                for first in range(len(reading.days))[-28::_LATELY]
            )
        ]
        margin = float(np.linalg.norm([margin, 2 * np.std(by_day), _INEXACT * gain]))
        if gain - margin <= 0 or gain < _WORTH * model.kpi_spread:
            return "No value that the plant has run at is surely better than the present one."
        wait = (lag.dead_time + _SETTLES * lag.time_constant) * self._pace + (
            reading.rows.table.tags[tag].delay or timedelta(0)
        )
        enough = self._days_to_judge(gain)
        days = ceil((enough or _MOST_DAYS) * reading.days.length / timedelta(days=1))
        return Trial.model_validate(
            {
                "tag": tag,
                "from": present,
                "to": best,
                "gain": gain,
                "low": gain - margin,
                "high": gain + margin,
            }
            | {"wait_hours": wait / timedelta(hours=1), "support_hours": support[best]}
            | {"trial_days": days, "conclusive": bool(enough), "command": self._command(wait, days)}
        )

    @property
    def _pace(self) -> timedelta:
        assert self.reading.rows.pace
        return self.reading.rows.pace

    def _support(self, lag: Lag, present: float) -> dict[float, float]:
        """The hours of steady running near each round value that has enough of them."""
        reading, signals = self.reading, self.reading.rows.signals
        values = signals.lagged(lag, gaps=True)
        usable = reading.rows.known & ~np.isnan(values)
        for gate in lag.gates:
            state = signals.held(gate)
            usable &= state == round(state[self.now].mean())
        if usable.sum() < _LEAST_ROWS:
            return {}
        spread, free = values[usable].std(), self._left_open(lag, usable)
        steady = usable & (np.abs(signals.held(lag.column) - values) <= _STEADY * spread)
        support = {}
        for value in np.quantile(values[usable], _CANDIDATES).tolist():
            _, value = rounded([present, value])
            alike = np.abs(free - free[self.now].mean() - (value - present)) <= _ALIKE * free[usable].std()
            n_rows = int((steady & alike & (np.abs(values - value) <= _NEAR * spread)).sum())
            inside = values[usable].min() <= value <= values[usable].max()
            if (
                inside
                and n_rows >= _LEAST_ROWS
                and (hours := n_rows * self._pace / timedelta(hours=1)) >= _LEAST_HOURS
            ):
                support[value] = hours
        return support

    def _left_open(self, lag: Lag, usable: Flags) -> Floats:
        """The tag, less what the other tags of the model predict of it."""
        signals, inputs = self.reading.rows.signals, self.reading.response.terms.inputs
        others = {one.column for one in inputs if one.column.tag != lag.column.tag}
        design = np.array(
            [np.ones(len(usable)), *(signals.unit(column) for column in sorted(others, key=str))]
        )
        own = signals.held(lag.column)
        return own - np.linalg.lstsq(design[:, usable].T, own[usable])[0] @ design

    def _days_to_judge(self, gain: float) -> int | None:
        """With the other tags held equal, as `compare` holds them."""
        wander = Wander.of(self.reading.days.means(self.reading.residual))
        return next((n for n in range(2, _MOST_DAYS + 1) if wander.margin(n, 28, 1) < gain), None)

    def _command(self, wait: timedelta, days: int) -> str:
        """For a trial that begins on the day of the report."""
        today = self.reading.days.end.astimezone(ZoneInfo(self.zone)).date()
        first = today + timedelta(days=1 + wait.days)
        before, after = (today - timedelta(days=28), today), (first, first + timedelta(days=days))
        return (
            f"plantrank compare --kpi {quote(self.kpi)} --before {before[0]} "
            f"{before[1]} --after {after[0]} {after[1]}"
        )
