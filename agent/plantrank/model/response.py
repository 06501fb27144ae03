"""The one model of how the KPI responds: a curve for each lagged tag, a few products, and coloured noise.

It serves the effects, the account, the trials and the findings.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np

from plantrank.model.curves import Curves
from plantrank.model.filters import NoiseMemory, Whitener, smoothed
from plantrank.model.problem import Flags, Floats, Indices
from plantrank.model.regression import N_STRETCHES, Regression
from plantrank.model.signals import Lag, Signals
from plantrank.model.stored import Array, Stored

_BEND_LEVELS = {600: (0.03, 0.15, 0.33, 0.5, 0.67, 0.85, 0.97), 150: (0.15, 0.5, 0.85), 40: (0.5,), 0: ()}
_MISFIT = 0.01  # of the KPI's variance
# What a line's slope and a bend are expected to be at most, in the KPI's spread per the tag's.
_SLOPE, _BENDS = 1.5, (1.0, 0.3, 0.1, 0.03)
_CLEARLY_BETTER = 0.85  # of the held-out error
_FACTOR_LIMIT = 3.0  # standard deviations: a product of two extremes would be wild
_PAIRED, _MOST_PRODUCTS = 5, 8
_PRODUCT_CHI_SQUARE, _PRODUCT_SHARE = 20.0, 0.002  # the share is of the whitened residual
_MARGIN = 0.1  # of a tag's range: conditions this near it still count as covered
_T_975 = 2.09  # Student's t for 20 stretches
_INEXACT = 0.07  # of any amount: delays and curves are never exactly right


class Terms(Stored):
    """What the model adds up. `x` is (inputs, rows) throughout: each input's column, lagged."""

    inputs: list[Lag]
    curves: Curves
    kept: list[int]  # of the curves' terms
    shapes: Array  # (inputs, kept terms): a first fit of each input's curve, with a spread of 1
    centres: Array  # of the factors: each input's line, then its distance from its median, then its shape
    products: list[tuple[int, int]]  # of two factors
    daily: bool

    def x(self, signals: Signals, *, gaps: bool = False) -> Floats:
        return np.reshape(
            [signals.lagged(lag, gaps=gaps) for lag in self.inputs], (len(self.inputs), len(signals.y))
        )

    def factors(self, curve_terms: Floats) -> Floats:
        """Of which products are made."""
        line = curve_terms[: len(self.inputs)]
        factors = np.vstack([line, np.abs(line), self.shapes @ curve_terms]) - self.centres[:, None]
        return factors.clip(-_FACTOR_LIMIT, _FACTOR_LIMIT)

    def curve_terms(self, x: Floats) -> Floats:
        return self.curves.design(x.T).T[self.kept]

    def design(self, x: Floats, cycle: Floats) -> Floats:
        """(terms, rows)"""
        curve_terms = self.curve_terms(x)
        factors = self.factors(curve_terms) if self.products else x
        return np.vstack(
            [cycle, curve_terms, *(factors[one] * factors[other] for one, other in self.products)]
        )

    @cached_property
    def tags(self) -> list[str]:
        return list(dict.fromkeys(lag.column.tag for lag in self.inputs))

    @cached_property
    def owners(self) -> Floats:
        """(tags, terms): the part of each term that is each tag's. A product is split evenly."""
        own = np.eye(len(self.tags))[:, [self.tags.index(lag.column.tag) for lag in self.inputs]]
        n_inputs = max(len(self.inputs), 1)
        halves = [(own[:, one % n_inputs] + own[:, other % n_inputs]) / 2 for one, other in self.products]
        cycle = np.zeros((len(self.tags), 5 if self.daily else 1))
        return np.column_stack([cycle, own[:, (np.array(self.kept, dtype=int) - 1) % n_inputs], *halves])

    def changes(self, before: Floats, after: Floats, factors_before: Floats, factors_after: Floats) -> Floats:
        """(tags, terms): each tag's Shapley value of a change in the means of the terms and the factors."""
        changes, first = self.owners * (after - before), len(after) - len(self.products)
        for term, pair in enumerate(self.products, first):
            for own, other in (pair, pair[::-1]):
                ahead = (
                    factors_after[own] * factors_before[other] - factors_before[own] * factors_after[other]
                )
                changes[self.tags.index(self.inputs[own % len(self.inputs)].column.tag), term] += ahead / 2
        return changes

    def inputs_of(self, tags: Collection[str]) -> Indices:
        return np.flatnonzero([lag.column.tag in tags for lag in self.inputs])

    def within_range(self, x: Floats) -> Floats:
        """So that nothing is extrapolated."""
        margin = _MARGIN * (self.curves.high - self.curves.low)
        return np.clip(x.T, self.curves.low - margin, self.curves.high + margin).T


class ResponseModel(Stored):
    terms: Terms
    weights: Array
    replicates: Array  # (stretches, terms): the weights without each stretch of time
    loose_replicates: Array  # the same, with each tag free to act a little slower or sooner
    noise_memory: NoiseMemory
    kpi_spread: float
    influence: dict[str, float]  # by tag: the standard deviation of what it adds

    def design(self, signals: Signals, x: Floats | None = None) -> Floats:
        x = self.terms.x(signals) if x is None else x
        return self.terms.design(self.terms.within_range(x), signals.cycle(self.terms.daily))

    def parts(self, design: Floats) -> Floats:
        """(tags, rows): what each tag adds to the prediction."""
        return (self.terms.owners * self.weights) @ design

    def at(self, x: Floats, inputs: Indices, values: float | Floats) -> Floats:
        """The mean of the terms over these rows, had these inputs stood at one value, or at one each."""
        x = x.copy()
        x[inputs] = np.reshape(values, (-1, 1))
        cycle = np.zeros((5 if self.terms.daily else 1, x.shape[1]))
        return self.terms.design(self.terms.within_range(x), cycle).mean(axis=1)

    def own(self, tags: Collection[str]) -> Flags:
        """The terms that are these tags' alone. Products with others are about zero on average."""
        return self.terms.owners[np.isin(self.terms.tags, list(tags))].sum(axis=0) == 1

    def amount(self, change: Floats) -> tuple[float, float]:
        """What this change of the terms does to the KPI, and half of its 95% interval."""
        value, spread = (
            float(change @ self.weights),
            np.std(self.loose_replicates @ change) * np.sqrt(N_STRETCHES - 1),
        )
        return value, float(np.hypot(_T_975 * spread, _INEXACT * value))


@dataclass(frozen=True)
class Fitted:
    model: ResponseModel
    held_out: Floats  # each row's prediction by a fit that did not see its fold


def fit_response(signals: Signals, lags: Sequence[Lag], *, levels: bool = False) -> Fitted:
    """With `levels`, slow moves count in full where held-out rows clearly bear that out."""
    known, y = ~np.isnan(signals.y), signals.y - np.nanmean(signals.y)
    terms, variance = _additive_terms(signals, lags, known), max(float(np.nanvar(y)), np.finfo(float).tiny)
    x, cycle = terms.within_range(terms.x(signals)), signals.cycle(terms.daily)
    design, residual = terms.design(x, cycle), y
    for _ in range(3):
        whitener = Whitener.of(residual, _MISFIT * variance, slow=True)
        noise = np.sum(whitener(np.nan_to_num(residual)) ** 2) / max(whitener.n_rows, 1) / variance
        weights = Regression.of(design, y, whitener).weights(noise * _ridge(terms, _BENDS[1]))
        residual = y - weights @ design
        residual -= np.nanmean(residual)
    influence = ((terms.owners * weights) @ design[:, known]).std(axis=1)
    terms = _shaped(terms, x[:, known], weights[len(cycle) :][: len(terms.kept)])
    found = _products(terms, x, design, residual, whitener, dict(zip(terms.tags, influence, strict=True)))
    terms = Terms.model_validate(dict(terms) | {"products": [*terms.products, *found]})
    design = terms.design(x, cycle) if found else design
    ridges = [_ridge(terms, bend) for bend in _BENDS]
    regression, ridge, held_out = _regressed(design, y, whitener, [noise * ridge for ridge in ridges])
    if levels:
        # Real tags are noisy, which makes their quick moves seem to do less than their slow ones do.
        lightly = Whitener.of(residual, variance)
        other = _regressed(design, y, lightly, [np.nanvar(residual) / variance * ridge for ridge in ridges])
        if np.nanvar(y - other[2]) < _CLEARLY_BETTER * np.nanvar(y - held_out):
            (regression, ridge, held_out), whitener = other, lightly
    weights = regression.weights(ridge)
    weights[0] += np.nanmean(signals.y - weights @ design)
    parts = (terms.owners * weights) @ design
    influence = parts[:, known].std(axis=1)
    model = ResponseModel(
        terms=terms,
        weights=weights,
        replicates=regression.replicates(ridge),
        loose_replicates=_loose_replicates(signals, terms, design, parts, whitener, ridge),
        noise_memory=Whitener.of(signals.y - weights @ design, _MISFIT * variance, slow=True).memory,
        kpi_spread=np.sqrt(variance),
        influence=dict(zip(terms.tags, influence.tolist(), strict=True)),
    )
    return Fitted(model, held_out + np.nanmean(signals.y))


def _loose_replicates(
    signals: Signals, terms: Terms, design: Floats, parts: Floats, whitener: Whitener, ridge: Floats
) -> Floats:
    """Quick moves show only an effect's size over its time constant, so doubt of one is doubt of both."""
    constants = {lag.column.tag: lag.time_constant for lag in reversed(terms.inputs)}
    slower = [
        smoothed(part, max(constants[tag], 1.0)) - part
        for tag, part in zip(terms.tags, parts, strict=True)
        if tag not in signals.timed and signals.longest_delay
    ]
    regression = Regression.of(np.vstack([design, *slower]), signals.y - np.nanmean(signals.y), whitener)
    return regression.replicates(np.r_[ridge, np.zeros(len(slower))])[:, : len(design)]


def _regressed(
    design: Floats, y: Floats, whitener: Whitener, ridges: list[Floats]
) -> tuple[Regression, Floats, Floats]:
    """With the best of the ridges, and the held-out predictions."""
    regression = Regression.of(design, y, whitener)
    ridge = regression.best_ridge(ridges)
    return regression, ridge, regression.held_out(design, y, ridge)


def _additive_terms(signals: Signals, lags: Sequence[Lag], known: Flags) -> Terms:
    """With only those products that the lags' gates ask for."""
    inputs, gated = list(lags), []
    for idx, lag in enumerate(lags):
        for gate in (Lag(column=gate) for gate in lag.gates):
            places = [(one.column, one.dead_time, one.time_constant) for one in inputs]
            place = places.index(key) if (key := (gate.column, gate.dead_time, 0)) in places else len(inputs)
            inputs += [gate] * (place == len(inputs))
            gated.append((idx, place))
    x = np.reshape([signals.lagged(lag)[known] for lag in inputs], (len(inputs), known.sum()))
    rows_each = known.sum() // max(1, len(inputs) // 4)
    curves = Curves.spanning(
        x.T, next(levels for least, levels in _BEND_LEVELS.items() if rows_each >= least)
    )
    # A bend at the end of the range, or at the one before it, adds nothing.
    scaled_ends = (np.array([curves.low, curves.high]) - curves.median) / curves.scale
    inside = (scaled_ends[0] < curves.bends.T) & (scaled_ends[1] > curves.bends.T)
    distinct = np.diff(curves.bends.T, axis=0, prepend=-np.inf) > 0.05
    kept = 1 + np.flatnonzero(np.vstack([np.ones(len(inputs), dtype=bool), inside & distinct]))
    products = [(idx + folded * len(inputs), gate) for idx, gate in gated for folded in (0, 1)]
    given = {"inputs": inputs, "curves": curves, "kept": kept.tolist(), "products": products}
    unshaped = {"shapes": np.zeros((len(inputs), len(kept))), "centres": np.zeros(3 * len(inputs))}
    return _shaped(
        Terms.model_validate(given | unshaped | {"daily": signals.shows_days}), x, np.zeros(len(kept))
    )


def _shaped(terms: Terms, x: Floats, weights: Floats) -> Terms:
    """With shapes from these weights of the curves' terms, and with factors that are zero on average."""
    curve_terms, n_inputs = terms.curve_terms(x), len(terms.inputs)
    shapes = weights * (np.arange(n_inputs)[:, None] == (np.array(terms.kept) - 1) % max(n_inputs, 1))
    shapes /= np.maximum((shapes @ curve_terms).std(axis=1, keepdims=True), np.finfo(float).tiny ** 0.5)
    line = curve_terms[:n_inputs]
    centres = np.vstack([line, np.abs(line), shapes @ curve_terms]).mean(axis=1)
    return terms.model_copy(update={"shapes": shapes, "centres": centres})


def _ridge(terms: Terms, bend: float) -> Floats:
    """Per term, and per share of the KPI's variance that is noise."""
    sizes = np.where(np.array(terms.kept) <= len(terms.inputs), _SLOPE, bend)
    waves = [_BENDS[2]] * 4 * terms.daily
    return np.r_[0.0, 1 / np.r_[waves, sizes, [_SLOPE] * len(terms.products)] ** 2]


def _products(
    terms: Terms, x: Floats, design: Floats, residual: Floats, whitener: Whitener, influence: dict[str, float]
) -> list[tuple[int, int]]:
    """Of the leading inputs, those that surely act together, the surest first."""
    first_input = {lag.column: idx for idx, lag in reversed(list(enumerate(terms.inputs)))}
    leading = sorted(first_input.values(), key=lambda idx: -influence[terms.inputs[idx].column.tag])[:_PAIRED]
    pairs = [
        (one + a * len(x), other + b * len(x))
        for one, other in combinations(leading, 2)
        for a, b in product(range(3), repeat=2)
        if terms.inputs[one].column.tag != terms.inputs[other].column.tag
    ]
    if not pairs:
        return []
    factors, white, left = (
        terms.factors(terms.curve_terms(x)),
        whitener(design),
        whitener(np.nan_to_num(residual)),
    )
    offered = whitener(np.array([factors[one] * factors[other] for one, other in pairs]))
    least = 1e-3 * (offered**2).sum(axis=1) + np.finfo(float).tiny
    gram = white @ white.T
    offered -= np.linalg.solve(gram + np.diag(1e-6 * gram.diagonal() + 1e-12), white @ offered.T).T @ white
    found = []
    for _ in range(_MOST_PRODUCTS):
        norms, sums = np.maximum((offered**2).sum(axis=1), least), offered @ left
        best = int(np.argmax(sums**2 / norms))
        needed = max(
            _PRODUCT_CHI_SQUARE * (offered[best] ** 2 @ left**2), _PRODUCT_SHARE * (left @ left) * norms[best]
        )
        if sums[best] ** 2 <= needed:
            break
        found.append(pairs[best])
        left = left - sums[best] / norms[best] * offered[best]
        offered -= np.outer(offered @ offered[best] / norms[best], offered[best])
    return found
