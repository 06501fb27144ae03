"""A light model of the KPI, a broken line per lagged column, that terms can join and leave."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plantrank.model.curves import Curves
from plantrank.model.filters import Whitener, moving_mean, smoothed
from plantrank.model.lag_scan import COARSE, chance_gain, cost_of, delay_cost, exact_gains, time_constants
from plantrank.model.problem import Floats
from plantrank.model.signals import Lag, Signals

_FALSE_DRIVER = 0.002  # the chance, for all tags together
_MATTERS = 0.003  # of the KPI's variance, as it is or whitened
_LEAST_WINDOW = 500  # rows
_MISFIT = 0.002  # of the KPI's variance
_INTERVAL = (
    7.0  # χ²: 95% for a dead time and a time constant together is 6, and the curve is not known either
)


@dataclass(frozen=True)
class Term:
    lag: Lag
    curves: Curves
    columns: Floats  # (terms, rows)
    kept: bool = False  # it was learnt from more rows than these, so it takes sure evidence to change it


class LagFit:
    def __init__(self, signals: Signals, start: Sequence[Lag] = ()) -> None:
        self.signals, known = signals, ~np.isnan(signals.y)
        self._known, self._y = known, np.nan_to_num(signals.y - signals.y[known].mean())
        self._cycle = signals.cycle(signals.shows_days)
        # Within a window: beside the seasons of a whole baseline, any tag would seem too small to matter.
        slow = moving_mean(signals.y, max(20 * signals.longest_delay, _LEAST_WINDOW))
        self._variance = float((signals.y - slow)[known].var())
        self._bend_levels = (0.15, 0.5, 0.85) if known.sum() >= 200 else (0.5,)
        self.bar = 2 * np.log(len(signals.x) / _FALSE_DRIVER + 1)
        self.terms = [replace(self.term(lag), kept=True) for lag in start if lag.column in signals.x]
        self._set_whitener(signals.y)
        self.rewhiten()

    @property
    def lags(self) -> list[Lag]:
        return [term.lag for term in self.terms]

    def term(self, lag: Lag) -> Term:
        values = self.signals.lagged(lag)
        curves = Curves.spanning(
            values[self._known, None], self._bend_levels if lag.column.state is None else ()
        )
        return Term(lag, curves, self._design(curves, lag, values))

    def _design(self, curves: Curves, lag: Lag, values: Floats) -> Floats:
        lines = curves.design(values[:, None]).T[1:]
        gates = [self.signals.held(gate) for gate in lag.gates]
        return np.vstack([lines, *gates, *(lines * gate for gate in gates)])

    def _set_whitener(self, residual: Floats) -> None:
        self.whitener = Whitener.of(residual, _MISFIT * self._variance)
        self._white_y, self._white_cycle = self.whitener(self._y), self.whitener(self._cycle)
        self._white = [self.whitener(term.columns) for term in self.terms]
        self._refit()

    def rewhiten(self) -> None:
        fitted = sum(self.effect(idx) for idx in range(len(self.terms))) + self._cycle_weights @ self._cycle
        self._set_whitener(np.where(self._known, self._y - fitted, np.nan))

    def _refit(self) -> None:
        design = np.vstack([self._white_cycle, *self._white])
        gram = design @ design.T
        self._inverse = np.linalg.inv(gram + np.diag(1e-7 * np.diag(gram) + 1e-9))
        weights = self._inverse @ (design @ self._white_y)
        self._edges = np.cumsum([len(self._white_cycle), *map(len, self._white)])
        self._cycle_weights, *self._weights = np.split(weights, self._edges[:-1])
        self.residual = self._white_y - weights @ design
        n_rows = self.whitener.n_rows
        self._overfit = n_rows / max(n_rows - len(design), 1)
        self._least_noise = 1e-9 * self._variance

    def effect(self, idx: int) -> Floats:
        return self._weights[idx] @ self.terms[idx].columns

    def gain(self, idx: int) -> float:
        """How much the sum of squares would rise without this term."""
        own = slice(*self._edges[idx : idx + 2])
        return float(self._weights[idx] @ np.linalg.solve(self._inverse[own, own], self._weights[idx]))

    @property
    def squares(self) -> float:
        return float(self.residual @ self.residual)

    @property
    def noise(self) -> float:
        """The variance of a whitened row."""
        return max(self.squares / max(self.whitener.n_rows, 1) * self._overfit, self._least_noise)

    def chance(self, idx: int) -> float:
        """What the term would typically gain if it had nothing to do with the KPI."""
        typical = chance_gain(self.effect(idx), self.residual, self.whitener, self.signals.longest_delay)
        return max(typical * self._overfit, self.noise)

    def surplus(self, idx: int, chance: float) -> float:
        """The term's χ² beyond what it needs to be sure. Far below zero where it is too small to matter."""
        lag, gain = self.terms[idx].lag, self.gain(idx)
        # Where little is left to explain, some delay of some tag fits a part of it.
        whole = float(self._white_y @ self._white_y) if lag.delay else 10 * self.squares
        if gain < _MATTERS * whole and self.effect(idx)[self._known].var() < _MATTERS * self._variance:
            return -np.inf
        cost = cost_of(lag.delay, lag.time_constant) + 2 * (len(self._weights[idx]) - 2)
        return gain / chance - cost - self.bar

    def put(self, idx: int, term: Term | None) -> None:
        """Replaces, adds or removes the term at this place."""
        self.terms[idx : idx + 1] = [term] if term else []
        self._white[idx : idx + 1] = [self.whitener(term.columns)] if term else []
        self._refit()

    def retime(self, idx: int, *, thorough: bool = False) -> None:
        """Tries every delay for the term's present curve."""
        term, longest = self.terms[idx], self.signals.longest_delay
        if term.lag.column.tag in self.signals.timed or not longest:
            return
        if term.lag.gates:
            self._retime_by_steps(idx)
            return
        constants, held = time_constants(longest), self.signals.held(term.lag.column)
        if term.kept and not thorough:  # a rough look shows whether it could have changed
            constants = np.unique([*time_constants(longest, COARSE[:3]), term.lag.time_constant])
        shapes = [
            self._weights[idx] @ self._design(term.curves, term.lag, smoothed(held, one)) for one in constants
        ]
        effects = [weights @ white for weights, white in zip(self._weights, self._white, strict=True)]
        others = sorted(effects[:idx] + effects[idx + 1 :], key=lambda other: -abs(other @ effects[idx]))
        fixed = np.vstack([self._white_cycle, *others[:3]])
        gains = exact_gains(np.array(shapes), self.residual + effects[idx], fixed, self.whitener, longest)
        gains = gains[:, longest:] / self.chance(idx)
        scores = (
            gains - delay_cost(constants, longest) / 2
        )  # it is there, so only the choice between delays is left to pay for
        best = np.unravel_index(np.argmax(scores), scores.shape)
        present = np.abs(constants - term.lag.time_constant).argmin(), min(term.lag.dead_time, longest)
        if term.kept and scores[best] - scores[present] < self.bar:
            return
        if term.kept and not thorough:
            self.retime(idx, thorough=True)
            return
        delays = constants[:, None] + np.arange(longest + 1)
        likely = delays[(gains >= gains[best] - _INTERVAL) & (scores >= scores[best] - 2 * _INTERVAL)]
        # No finer than the rows, and than the steps between time constants.
        margin = 0.5 + constants[best[0]] / 8
        found = {"dead_time": int(best[1]), "time_constant": float(constants[best[0]])}
        found |= {"low": max(0.0, float(likely.min() - margin)), "high": float(likely.max() + margin)}
        self.put(idx, replace(self.term(term.lag.model_copy(update=found)), kept=term.kept))

    def _retime_by_steps(self, idx: int) -> None:
        """A state acts at once while the tag acts late, so shifting one series cannot try the delays."""
        start, longest = self.terms[idx], self.signals.longest_delay
        constants, chance = time_constants(longest), self.chance(idx)
        first = best = (start.lag.dead_time, int(np.abs(constants - start.lag.time_constant).argmin()))
        squares = {first: self.squares}

        def lag_at(place: tuple[int, int]) -> Lag:
            return start.lag.model_copy(
                update={"dead_time": place[0], "time_constant": float(constants[place[1]])}
            )

        while True:
            near = [
                (best[0] + rows, best[1] + step) for rows in (-3, -1, 0, 1, 3) for step in (-2, -1, 0, 1, 2)
            ]
            for place in near:
                if place not in squares and 0 <= place[0] <= longest and 0 <= place[1] < len(constants):
                    self.put(idx, self.term(lag_at(place)))
                    squares[place] = self.squares
            if best == (best := min(squares, key=squares.__getitem__)):
                break
        likely = [
            lag_at(place).delay
            for place, left in squares.items()
            if left <= squares[best] + _INTERVAL * chance
        ]
        found = lag_at(best).model_copy(
            update={"low": max(0.0, min(likely) - 0.5), "high": max(likely) + 0.5}
        )
        stays = start.kept and squares[first] - squares[best] < self.bar * chance
        self.put(idx, start if stays else replace(self.term(found), kept=start.kept))
