"""Finds the tags that act on the KPI, and how late.

The surest tags are taken first and regressed out, then the next; each is then timed again beside the
others, and gives way to a similar tag that fits better. In the end a tag must beat copies of itself that
are shifted far in time, by a bar that allows for every tag and delay that was tried.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from plantrank.model.encoding import Column
from plantrank.model.lag_fit import LagFit
from plantrank.model.lag_scan import Survey, delay_cost
from plantrank.model.problem import Floats
from plantrank.model.signals import Lag, Signals

_MOST_DRIVERS = 40
_MOST_GATES = 4
_TRIED_PER_ROUND = 4
_MOST_ROUNDS = 8
_SIMILAR = 0.6  # the correlation from which one tag can stand in for another
_MOST_STAND_INS = 4


def find_lags(signals: Signals, start: Sequence[Lag] = ()) -> LagFit:
    """`start` are lags that were learnt before. The fit keeps what has half of the evidence to be sure."""
    fit, refused = LagFit(signals, start), Counter[Column]()
    for round_idx in range(_MOST_ROUNDS):
        before = {(lag.column, lag.gates) for lag in fit.lags}
        # Slow drivers that are still missing hide each other in the noise, so several join on little
        # evidence.
        for lag in _candidates(fit, [column for column in signals.x if refused[column] < 2]):
            _join(fit, lag)
        if before != {(lag.column, lag.gates) for lag in fit.lags}:
            fit.rewhiten()
        elif round_idx:
            break
        refused.update(_prune(fit, lambda _: fit.noise, -fit.bar))
        for idx in range(len(fit.terms)):
            fit.retime(idx)
            if not fit.terms[idx].kept:
                _take_best_stand_in(fit, idx)
        fit.rewhiten()
        refused.update(_prune(fit, lambda _: fit.noise, -fit.bar / 2))
        if before == {(lag.column, lag.gates) for lag in fit.lags} or len(fit.terms) >= _MOST_DRIVERS:
            break
    _prune(fit, fit.chance, -fit.bar / 2)
    return fit


def _candidates(fit: LagFit, columns: Sequence[Column]) -> list[Lag]:
    """The most promising columns that are not in the fit, or not yet with a state that they depend on."""
    signals, present = fit.signals, {lag.column: lag for lag in fit.lags}
    if len(gates := list(_gates(signals))) == 1:
        columns = [column for column in columns if column not in present]
    if not columns:
        return []
    survey = Survey(np.array([signals.held(one) for one in columns]), fit.whitener, signals.longest_delay)
    cost, found = delay_cost(survey.constants, signals.longest_delay), []
    for gate, weight in gates:
        for column, scores in zip(
            columns, survey.gains(fit.residual * weight) / fit.noise - cost, strict=True
        ):
            allowed = scores[:1, :1] if column.tag in signals.timed else scores
            constant, dead_time = np.unravel_index(np.argmax(allowed), allowed.shape)
            lag = Lag(column=column, dead_time=int(dead_time), time_constant=survey.constants[constant])
            if gate is None and column not in present:
                found.append((allowed.max(), lag))
            elif gate and column.state is None and gate not in present.get(column, lag).gates:
                found.append((allowed.max() - fit.bar / 2, lag.model_copy(update={"gates": (gate,)})))
    found.sort(key=lambda pair: -pair[0])
    return [lag for score, lag in found[: _TRIED_PER_ROUND + len(fit.terms)] if score > fit.bar / 4]


def _gates(signals: Signals) -> Iterator[tuple[Column | None, Floats | float]]:
    """A tag that raises the KPI in one grade and lowers it in another shows only with the grade."""
    yield None, 1.0
    states = {column: signals.held(column) for column in signals.x if column.state is not None}
    for column in sorted(states, key=lambda column: -states[column].var())[:_MOST_GATES]:
        if states[column].var() > 0.05:
            yield column, (states[column] - states[column].mean()) / states[column].std()


def _join(fit: LagFit, lag: Lag) -> None:
    columns = [one.column for one in fit.lags]
    if lag.column in columns:
        _try_gates(fit, columns.index(lag.column), lag.gates)
        return
    idx = len(columns)
    fit.put(idx, fit.term(lag))
    fit.retime(idx)
    if fit.surplus(idx, fit.noise) < -fit.bar:
        fit.put(idx, None)


def _try_gates(fit: LagFit, idx: int, gates: Sequence[Column]) -> None:
    term, before = fit.terms[idx], fit.squares
    gated = term.lag.model_copy(update={"gates": tuple(dict.fromkeys([*term.lag.gates, *gates]))})
    fit.put(idx, replace(fit.term(gated), kept=term.kept))
    if before - fit.squares < max(fit.bar * fit.chance(idx), 0.03 * before):
        fit.put(idx, term)


def _stand_ins(fit: LagFit, idx: int) -> list[Column]:
    """The columns outside the fit that are most like this term's."""
    signals, own = fit.signals, fit.lags[idx].column
    taken = {lag.column for lag in fit.lags}
    others = [one for one in signals.x if one not in taken and one.state is None and own.state is None]
    likeness = {other: abs(signals.unit(own) @ signals.unit(other)) for other in others}
    return sorted((one for one in others if likeness[one] >= _SIMILAR), key=lambda one: -likeness[one])


def swapped_lag(fit: LagFit, idx: int, column: Column) -> Lag:
    lag = fit.lags[idx]
    return (
        Lag(column=column) if column.tag in fit.signals.timed else lag.model_copy(update={"column": column})
    )


def _take_best_stand_in(fit: LagFit, idx: int) -> None:
    best, least = fit.terms[idx], fit.squares
    for column in _stand_ins(fit, idx)[:_MOST_STAND_INS]:
        fit.put(idx, fit.term(swapped_lag(fit, idx, column)))
        if fit.squares < least + 2 * fit.bar * fit.noise:
            fit.retime(idx)
        if fit.squares < least:
            best, least = fit.terms[idx], fit.squares
        else:
            fit.put(idx, best)


def _prune(fit: LagFit, chance_of: Callable[[int], float], least: float) -> list[Column]:
    """An early choice can be a stand-in for tags that were found later."""
    dropped = []
    while new := [idx for idx, term in enumerate(fit.terms) if not term.kept]:
        surplus, idx = min((fit.surplus(idx, chance_of(idx)), idx) for idx in new)
        if surplus > least:
            break
        dropped.append(fit.lags[idx].column)
        fit.put(idx, None)
    return dropped
