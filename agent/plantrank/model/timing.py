"""Finds the tags that act on the KPI, and how late.

The surest tags are taken first and regressed out, then the next; each is then timed again beside the
others, gives way to any tag that fits better in its place, and keeps those that come close as its rivals.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from plantrank.model.encoding import Column
from plantrank.model.lag_fit import LagFit
from plantrank.model.lag_scan import Survey, delay_cost
from plantrank.model.lag_search import INTERVAL, Place
from plantrank.model.problem import Floats
from plantrank.model.signals import Lag, Signals

_MOST_DRIVERS = 40
_MOST_GATES = 4
_TRIED_PER_ROUND = 4
_MOST_ROUNDS = 8
_SIMILAR = 0.6  # the correlation from which a tag is tried in another's place, at the same delay
_MOST_SIMILAR, _MOST_SURVEYED = 10, 4
_WORTH_TIMING = 0.6  # of the term's score
_RIVAL = 2 / 3  # likewise: less is another effect, however little evidence there is for either
_APART = 0.05  # likewise: no curve is exact, so a smaller loss tells two tags apart no more than noise does


def find_lags(signals: Signals, start: Sequence[Lag] = ()) -> LagFit:
    """`start` are lags that were learnt before. The fit keeps what has half of the evidence to be sure."""
    fit, refused = LagFit(signals, start), Counter[Column]()
    for round_idx in range(_MOST_ROUNDS if signals.x else 0):
        before = {(lag.column, lag.gates) for lag in fit.lags}
        # Slow drivers that are still missing hide each other in the noise, so several join on little
        # evidence.
        for lag in _candidates(fit, refused):
            _join(fit, lag)
        if before != {(lag.column, lag.gates) for lag in fit.lags}:
            fit.rewhiten()
        elif round_idx > 1:
            break
        refused.update(_prune(fit, lambda _: fit.noise, -fit.bar))
        fit.allow_for_products()
        scout = _Scout(fit)
        for idx in range(len(fit.terms)):
            _reconsider(fit, idx, scout)
        fit.rewhiten()
        refused.update(_prune(fit, lambda _: fit.noise, -fit.bar / 2))
        if before == {(lag.column, lag.gates) for lag in fit.lags} or len(fit.terms) >= _MOST_DRIVERS:
            break
    _prune(fit, fit.chance, -fit.bar / 2)
    return fit


class _Scout:
    """Every column's likeliest lag, from a rough look."""

    def __init__(self, fit: LagFit) -> None:
        self._fit, signals = fit, fit.signals
        self._survey = Survey(
            np.array(list(map(signals.held, signals.x))), fit.whitener, signals.longest_delay
        )

    def lags(self, left: Floats) -> list[tuple[float, Lag]]:
        """With the χ² of each for this whitened series, the best first."""
        signals, constants, found = self._fit.signals, self._survey.constants, []
        all_scores = self._survey.gains(left) / self._fit.noise - delay_cost(constants, signals.longest_delay)
        for column, scores in zip(signals.x, all_scores, strict=True):
            allowed = scores[:1, :1] if column.tag in signals.timed else scores
            constant, dead_time = np.unravel_index(np.argmax(allowed), allowed.shape)
            lag = Lag(column=column, dead_time=int(dead_time), time_constant=constants[constant])
            found.append((float(allowed.max()), lag))
        return sorted(found, key=lambda pair: -pair[0])


def _candidates(fit: LagFit, refused: Counter[Column]) -> list[Lag]:
    """The most promising columns that are not in the fit, or not yet with a state that they depend on."""
    present, scout, found = {lag.column: lag for lag in fit.lags}, _Scout(fit), []
    for gate, weight in _gates(fit.signals):
        for score, lag in scout.lags(fit.residual * weight):
            if refused[lag.column] >= 2:
                continue
            if gate is None and lag.column not in present:
                found.append((score, lag))
            elif gate and lag.column.state is None and gate not in present.get(lag.column, lag).gates:
                found.append((score - fit.bar / 2, lag.model_copy(update={"gates": (gate,)})))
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
    fit.put(idx, fit.term(Place(fit, idx, fit.noise).timed([lag])[0]))
    if fit.surplus(idx, fit.noise) < -fit.bar:
        fit.put(idx, None)


def _try_gates(fit: LagFit, idx: int, gates: Sequence[Column]) -> None:
    term, before = fit.terms[idx], fit.squares
    gated = term.lag.model_copy(update={"gates": tuple(dict.fromkeys([*term.lag.gates, *gates]))})
    fit.put(idx, replace(fit.term(gated), kept=term.kept))
    if before - fit.squares < max(fit.bar * fit.chance(idx), 0.03 * before):
        fit.put(idx, term)


def _reconsider(fit: LagFit, idx: int, scout: _Scout) -> None:
    """Times the term again, gives its place to a column that fits better, and notes those that come close."""
    term, place = fit.terms[idx], Place(fit, idx, fit.chance(idx))
    likely = [lag for _, lag in scout.lags(fit.residual + fit.whitener(fit.effect(idx)))]
    starts = [term.lag, next(lag for lag in likely if lag.column == term.lag.column)]
    if term.kept:
        if place.timed(starts)[1] - place.score(term.lag) >= fit.bar:
            fit.put(idx, replace(fit.term(place.timed(starts, INTERVAL)[0]), kept=True))
        return
    tried = [place.timed(starts)]
    for starts in _stand_ins(fit, tried[0][0], likely):
        if max(map(place.score, starts)) >= _WORTH_TIMING * tried[0][1]:
            tried.append(place.timed(starts))
    most = max(score for _, score in tried)
    least = min(max(most - max(fit.bar, _APART * most), _RIVAL * most), most)
    best, *rivals = (
        place.timed([lag], INTERVAL)[0]
        for lag, score in sorted(tried, key=lambda pair: -pair[1])
        if score >= least
    )
    fit.put(idx, replace(fit.term(best), rivals=tuple(rivals)))


def _stand_ins(fit: LagFit, own: Lag, likely: list[Lag]) -> Iterator[list[Lag]]:
    """For each column outside the fit that could take this lag's place, the lags to start from."""
    signals, taken = fit.signals, {lag.column for lag in fit.lags}
    free = [lag for lag in likely if lag.column not in taken and lag.column not in own.gates]
    likeness = {lag.column: abs(signals.unit(own.column) @ signals.unit(lag.column)) for lag in free}
    similar = sorted(likeness, key=lambda column: -likeness[column])[:_MOST_SIMILAR]
    for rank, lag in enumerate(free):
        if rank < _MOST_SURVEYED or (lag.column in similar and likeness[lag.column] >= _SIMILAR):
            alike = [] if lag.column.tag in signals.timed else [own.model_copy(update={"column": lag.column})]
            yield [lag.model_copy(update={"gates": own.gates}), *alike]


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
