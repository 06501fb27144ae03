"""A light model of the KPI, a smooth curve per lagged column, that terms can join and leave."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from plantrank.model.filters import Whitener, moving_mean, shifted, smoothed
from plantrank.model.lag_scan import chance_gain, cost_of
from plantrank.model.problem import Flags, Floats
from plantrank.model.signals import Lag, Signals

_FALSE_DRIVER = 0.002  # the chance, for all tags together
_MATTERS = 0.003  # of the KPI's variance, as it is or whitened
# From this part of the longest delay, and at least so many rows, a tag must explain so much of the whitened
# residual or of the KPI's variance. On real KPIs, delays that made no physical sense explained under 4%.
_LATE, _SOON, _LATE_GAIN, _LATE_SHARE = 0.25, 12, 0.05, 0.12
_PARTS = 10
_QUICK = (
    24  # rows, at least. Of made-up slow tags that beat chance on real KPIs 14% pass, and 99% of drivers.
)
_LEAST_WINDOW = 500  # rows
_MISFIT = 0.002  # of the KPI's variance
_LEVELS = np.array([0.001, 0.15, 0.5, 0.85, 0.999])  # quantiles: the ends of a curve, and its bends
_ROWS_FOR_BENDS = 200
_PAIRED, _MOST_PRODUCTS = 4, 3
_PRODUCT_BAR = 0.7  # of the bar: few products are tried


@dataclass(frozen=True)
class Term:
    lag: Lag
    columns: Floats  # (terms, rows)
    kept: bool = False  # it was learnt from more rows than these, so it takes sure evidence to change it
    rivals: tuple[Lag, ...] = ()  # other columns that do about as well in its place


class LagFit:
    def __init__(self, signals: Signals, start: Sequence[Lag] = ()) -> None:
        self.signals, known = signals, ~np.isnan(signals.y)
        self._known, self._y = known, np.nan_to_num(signals.y - signals.y[known].mean())
        self._sample = np.flatnonzero(known)[:: max(1, known.sum() // 2000)]
        self._fixed = self._cycle = signals.cycle(signals.shows_days)
        # Within a window: beside the seasons of a whole baseline, any tag would seem too small to matter.
        slow = moving_mean(signals.y, max(20 * signals.longest_delay, _LEAST_WINDOW))
        self._variance = float((signals.y - slow)[known].var())
        self.bar = 2 * np.log(len(signals.x) / _FALSE_DRIVER + 1)
        self.terms = [replace(self.term(lag), kept=True) for lag in start if lag.column in signals.x]
        self._set_whitener(signals.y)
        self.rewhiten()

    @property
    def lags(self) -> list[Lag]:
        return [term.lag for term in self.terms]

    def term(self, lag: Lag) -> Term:
        return Term(lag, self.gated(shifted(self.shapes(lag), lag.dead_time), lag))

    def shapes(self, lag: Lag) -> Floats:
        """Of which the lag's curve is made, before its dead time."""
        values = smoothed(self.signals.held(lag.column), lag.time_constant)
        sample = np.sort(values[self._sample])
        low, *bends, high = sample[(_LEVELS * (len(sample) - 1)).round().astype(int)]
        scale, reach = sample.clip(low, high).std() or sample.std() or 1.0, (high - low) / 4 or np.inf
        line = (values.clip(low - reach, high + reach) - bends[1]) / scale
        if lag.column.state is not None:
            return line[None]
        if len(sample) < _ROWS_FOR_BENDS:
            return np.array([line, np.abs(line)])
        # A quadratic spline: what a coarser curve missed would be laid on a similar tag.
        tails = line - line.clip((bends[0] - bends[1]) / scale, (bends[2] - bends[1]) / scale)
        return np.array([line, line**2, line * np.abs(line), tails**2, tails * np.abs(tails)])

    def gated(self, shapes: Floats, lag: Lag) -> Floats:
        gates = [self.signals.held(gate) for gate in lag.gates]
        return np.vstack([shapes, *gates, *(shapes * gate for gate in gates)]) if gates else shapes

    def _set_whitener(self, residual: Floats) -> None:
        self.whitener = Whitener.of(residual, _MISFIT * self._variance)
        self.white_y = self.whitener(self._y)
        self.design = self.whitener(np.vstack([self._fixed, *(term.columns for term in self.terms)]))
        self.gram = self.design @ self.design.T
        self._refit()

    def rewhiten(self) -> None:
        fitted = (
            sum(map(self.effect, range(len(self.terms)))) + self._weights[: len(self._fixed)] @ self._fixed
        )
        self._set_whitener(np.where(self._known, self._y - fitted, np.nan))

    def _refit(self) -> None:
        self._inverse = np.linalg.inv(steadied(self.gram))
        self.sums = self.design @ self.white_y
        self._weights = self._inverse @ self.sums
        self._edges = np.cumsum([len(self._fixed), *(len(term.columns) for term in self.terms)])
        self.residual = self.white_y - self._weights @ self.design
        n_rows = self.whitener.n_rows
        self._overfit = n_rows / max(n_rows - len(self.design), 1)

    def own(self, idx: int) -> slice:
        """The term's rows of the design; none, for the place after the last."""
        return slice(self._edges[idx], self._edges[min(idx + 1, len(self.terms))])

    def effect(self, idx: int) -> Floats:
        return self._weights[self.own(idx)] @ self.terms[idx].columns

    def gain(self, idx: int) -> float:
        """How much the sum of squares would rise without this term."""
        own = self.own(idx)
        return float(self._weights[own] @ np.linalg.solve(self._inverse[own, own], self._weights[own]))

    @property
    def squares(self) -> float:
        return float(self.residual @ self.residual)

    @property
    def noise(self) -> float:
        """The variance of a whitened row."""
        return max(self.squares / max(self.whitener.n_rows, 1) * self._overfit, 1e-9 * self._variance)

    def chance(self, idx: int) -> float:
        """What the term would typically gain if it had nothing to do with the KPI."""
        typical = chance_gain(self.effect(idx), self.residual, self.whitener, self.signals.longest_delay)
        return max(typical * self._overfit, self.noise)

    def surplus(self, idx: int, chance: float) -> float:
        """The term's χ² beyond what it needs to be sure. Far below zero where it is too small to matter."""
        term, gain = self.terms[idx], self.gain(idx)
        # Where little is left to explain, some delay of some tag fits a part of it.
        whole = float(self.white_y @ self.white_y) if term.lag.delay else 10 * self.squares
        if gain < _MATTERS * whole and self._share(idx) < _MATTERS:
            return -np.inf
        cost = cost_of(term.lag.delay, term.lag.time_constant) + 2 * (len(term.columns) - 2)
        return gain / chance - cost - self.bar

    def _share(self, idx: int) -> float:
        return float(self.effect(idx)[self._known].var() / max(self._variance, np.finfo(float).tiny))

    def is_sure(self, idx: int) -> bool:
        """It beats chance, and its quicker moves do so alone: a slow curve can bend to any wandering.

        The later it acts, the more it must explain, and not in one event alone.
        """
        if self.surplus(idx, self.chance(idx)) <= 0:
            return False
        used, longest, own = self.whitener.weights > 0, self.signals.longest_delay, self.own(idx)
        both = np.array([self._weights[own] @ self.design[own], self.residual])[:, used]
        quick, left = both - moving_mean(both, max(longest, _QUICK))
        if (quick @ (quick + left)) ** 2 <= self.bar * self.noise * (quick @ quick):
            return False
        by_part = [part @ part for part in np.array_split(both[0] - both[0].mean(), _PARTS)]
        size = max(
            self.gain(idx) / max(self.squares, self.noise) / _LATE_GAIN, self._share(idx) / _LATE_SHARE
        )
        lateness = min(1.0, self.terms[idx].lag.delay / max(_LATE * longest, _SOON))
        return bool((1 - max(by_part) / sum(by_part)) * size >= lateness)

    def put(self, idx: int, term: Term | None) -> None:
        """Replaces, adds or removes the term at this place."""
        own = self.own(idx)
        self.terms[idx : idx + 1] = [term] if term else []
        self._splice(own, term.columns if term else self.design[:0])

    def _splice(self, old: slice, columns: Floats) -> None:
        white, new = self.whitener(columns), slice(old.start, old.start + len(columns))
        others = np.delete(np.delete(self.gram, old, 0), old, 1)
        self.design = np.vstack([self.design[: old.start], white, self.design[old.stop :]])
        stay = np.delete(np.arange(len(self.design)), new)
        self.gram = np.empty((len(self.design), len(self.design)))
        self.gram[np.ix_(stay, stay)] = others
        self.gram[new] = white @ self.design.T
        self.gram[:, new] = self.gram[new].T
        self._refit()

    def allow_for_products(self) -> None:
        """Of the leading terms. Left out, what two tags do together would be laid on a third."""
        self._set_products([])
        effects = [(self.effect(idx), term.columns[0]) for idx, term in enumerate(self.terms)]
        effects.sort(key=lambda pair: -pair[0][self._known].var())
        factors = [[_factor(one, self._known) for one in pair] for pair in effects[:_PAIRED]]
        offered = np.array(
            [one[kind] * other[kind] for one, other in combinations(factors, 2) for kind in (0, 1)]
        )
        while len(offered) and len(self._fixed) - len(self._cycle) < _MOST_PRODUCTS:
            white = self.whitener(offered)
            white -= white @ self.design.T @ self._inverse @ self.design
            doubt = np.maximum(white**2 @ self.residual**2, self.noise * (white**2).sum(axis=1))
            chi_squares = (white @ self.residual) ** 2 / (doubt + np.finfo(float).tiny)
            if chi_squares.max() < _PRODUCT_BAR * self.bar:
                break
            best = int(np.argmax(chi_squares))
            self._set_products([*self._fixed[len(self._cycle) :], offered[best]])
            offered = np.delete(offered, best, 0)

    def _set_products(self, products: list[Floats]) -> None:
        old, self._fixed = slice(len(self._cycle), len(self._fixed)), np.vstack([self._cycle, *products])
        self._splice(old, self._fixed[old.start :])


def _factor(values: Floats, known: Flags) -> Floats:
    return ((values - values[known].mean()) / (values[known].std() or 1.0)).clip(-3, 3)


def steadied(gram: Floats) -> Floats:
    return gram + np.diag(1e-7 * gram.diagonal() + 1e-9)
