"""Finds the tags whose effect has changed, and measures the change.

Over each of the last few spans of days, the whitened residual is set against each way in which a tag's
effect can change. The surest is taken out before the next is sought, so that a linked tag is not blamed too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from plantrank.analysis.days import normal_score
from plantrank.analysis.reading import Reading
from plantrank.findings.leaning import SPANS, Direction, SlopeHabit, directions_of, habit_of, lags_to_watch
from plantrank.model.curves import Curves
from plantrank.model.encoding import Column
from plantrank.model.filters import Whitener
from plantrank.model.lag_scan import Survey, delay_cost
from plantrank.model.links import correlations
from plantrank.model.problem import Flags, Floats
from plantrank.model.regression import N_STRETCHES
from plantrank.model.signals import Lag

_FEWEST_ROWS = 16
_MOST_CHANGES = 4
_DELAYS_TRIED = 2
_COMPANION = 0.7  # of the bar: beside a sure change, a second one is no longer one chance in many
_RIVAL = 5.0  # χ²: a tag that explains the change to within this cannot be ruled out
_URGENT = 1.5  # times the bar: so sure a change is told even while it could be another tag's
_CONFIRMS = 3.3  # z
_MOVED = 0.35  # of a tag's usual standard deviation
_INEXACT = 0.1  # of an amount: the onset is never exactly right
_SIMILAR, _TWINS = 0.6, 0.95  # correlations
_BEND_LEVELS = (0.02, 0.08, 0.25, 0.5, 0.75, 0.92, 0.98)
# How wrong the model may be, anywhere and where it is suspected: in the KPI's deviations per a tag's.
_MODEL_DOUBT, _SUSPECT_DOUBT = 0.3, 1.0
_LOOKS = 2  # what the overlapping spans are worth as separate chances


@dataclass(frozen=True)
class Change:
    """One tag's changed effect, over all the rows as if it had always held."""

    lag: Lag
    first_row: int
    shapes: Floats  # (directions, rows)
    weights: Floats
    covariance: Floats  # of the weights
    rivals: tuple[str, ...] = ()  # tags that moved so alike that it could be theirs

    @property
    def tag(self) -> str:
        return self.lag.column.tag

    @property
    def added(self) -> Floats:
        return self.weights @ self.shapes

    def amount(self, contrast: Floats) -> tuple[float, float]:
        """Of a contrast of the shapes: its value, and half of its 95% interval."""
        value = float(contrast @ self.weights)
        return value, float(np.hypot(2 * np.sqrt(contrast @ self.covariance @ contrast), _INEXACT * value))


@dataclass(frozen=True)
class _Look:
    """Every direction over one span."""

    span: int
    z: Floats
    gains: Floats  # χ² against the noise alone


@dataclass(frozen=True)
class EffectScan:
    reading: Reading
    habits: Mapping[str, SlopeHabit]
    n_baseline_days: int
    chosen_baseline: bool  # so any lasting difference from it is news, however slowly it came

    @cached_property
    def whitener(self) -> Whitener:
        return Whitener.given(self.reading.response.noise_memory, self.reading.residual)

    @cached_property
    def _left(self) -> Floats:
        return self.whitener(np.nan_to_num(self.reading.residual))

    @cached_property
    def _noise(self) -> float:
        return float(self._left @ self._left) / max(self.whitener.n_rows, 1)

    @cached_property
    def _model_errors(self) -> Floats:
        """(stretches, rows): how the residual would differ had the baseline been a little different."""
        model = self.reading.response
        return self.whitener((model.replicates - model.replicates.mean(axis=0)) @ self.reading.design)

    @cached_property
    def _directions(self) -> list[Direction]:
        directions = (one for lag in self.watched for one in directions_of(self.reading, self.whitener, lag))
        return [direction for direction in directions if direction.key in self.habits]

    def first_row(self, n_days: int) -> int:
        return int(self.reading.days.starts[-min(n_days, len(self.reading.days))])

    def can_judge(self, first: int) -> bool:
        return int(np.count_nonzero(self.whitener.weights[first:])) >= _FEWEST_ROWS

    def _white(self, values: Floats, first: int) -> Floats:
        return self.whitener(values)[..., first:]

    def _fixed(self, first: int, known: Sequence[Change]) -> Floats:
        """What is no news: a level, what lies outside the baseline's range, and changes already found."""
        reading, rows = self.reading, np.arange(len(self.reading.y))
        excess = reading.excess[reading.influential & reading.excess[:, first:].any(axis=1)]
        since = [np.vstack([one.shapes, np.ones(len(rows))]) * (rows >= one.first_row) for one in known]
        white = self._white(np.vstack([np.ones(len(rows)), excess, *since]), first)
        sizes, basis = np.linalg.svd(white, full_matrices=False)[1:]
        return basis[sizes > 1e-8 * sizes[0]]

    def find(self, spans: Sequence[int], chance: float, known: Sequence[Change] = ()) -> list[Change]:
        """The changes that are sure over one of the last `spans` of days. Each has its own onset.

        `chance` is how often one look may find any where there is none.
        """
        found: list[Change] = []
        spans = [span for span in spans if self.can_judge(self.first_row(span))]
        offered = self._directions + [one for span in spans[1::2] for one in self._delayed(span, known)]
        chance /= _LOOKS if len(spans) > 1 else 1
        while spans and len(found) < _MOST_CHANGES:
            offered = [one for one in offered if one.tag not in {change.tag for change in (*known, *found)}]
            if not offered:
                break
            looks = [self._look(offered, span, [*known, *found]) for span in spans]
            strengths = [self._strengths(offered, look, chance, alone=not found) for look in looks]
            strength, look = max(zip(strengths, looks, strict=True), key=lambda pair: pair[0].max())
            if strength.max() < (_COMPANION if found else 1):
                break
            # Of those that are about as sure, the one that explains most.
            best = int(np.argmax(np.where(strength >= 0.7 * strength.max(), look.gains, -np.inf)))
            twins = self._twins(offered[best].lag)
            rivals = tuple(dict.fromkeys([*twins, *self._rivals(offered, look, best)]))
            if strength.max() < _URGENT and len(rivals) > len(twins):
                break
            first = self._onset(
                offered[best], self.first_row(min(2 * look.span + 1, max(spans))), [*known, *found]
            )
            if not self._is_a_change(offered[best], first, look.span, [*known, *found]):
                break
            found.append(
                replace(self.measure([(offered[best].lag, first)], [*known, *found])[0], rivals=rivals)
            )
        measured = self.measure([(one.lag, one.first_row) for one in found], known)
        return [replace(change, rivals=one.rivals) for change, one in zip(measured, found, strict=True)]

    def _twins(self, lag: Lag) -> list[str]:
        """Tags that no more days would tell from this one."""
        signals, tag = self.reading.rows.signals, lag.column.tag
        alike = [one.tag for one in signals.x if abs(signals.unit(one) @ signals.unit(lag.column)) >= _TWINS]
        return [other for other in dict.fromkeys([*self.reading.linked_to(tag), *alike]) if other != tag]

    def _rivals(self, directions: Sequence[Direction], look: _Look, best: int) -> list[str]:
        """Tags whose change would explain the same rows about as well."""
        first, tag = self.first_row(look.span), directions[best].tag
        close = [
            one
            for one, gain in zip(directions, look.gains, strict=True)
            if gain >= look.gains[best] - _RIVAL and one.tag != tag
        ]
        moves = np.array([one.white[first:] for one in (directions[best], *close)])
        alike = np.abs(correlations(moves.T, 2)[0, 1:]) >= 0.4
        return [one.tag for one, same in zip(close, alike, strict=True) if same]

    def _strengths(
        self, directions: Sequence[Direction], look: _Look, chance: float, *, alone: bool
    ) -> Floats:
        """Each z as a multiple of its bar.

        The few drivers' own curves get as much of the chance as all the rest.
        """
        curves = np.array([one.shape == "curve" for one in directions])
        n_alike = np.where(curves, curves.sum(), (~curves).sum())
        strengths = look.z / -special.ndtri(0.4 * chance / n_alike / 2)
        if alone and curves.sum() > 1:
            # Where one driver takes over from another, neither need be sure alone.
            pair = np.argsort(-np.where(curves, look.z, 0))[:2]
            bar = np.sqrt(-2 * np.log(0.2 * chance / special.comb(curves.sum(), 2)))
            moves = np.array([directions[idx].white[self.first_row(look.span) :] for idx in pair])
            shared = abs(np.nan_to_num(correlations(moves.T, 2)[0, 1]))
            strengths[pair[0]] = max(strengths[pair[0]], np.hypot(*look.z[pair]) / np.sqrt(1 + shared) / bar)
        return strengths

    def _look(self, directions: Sequence[Direction], span: int, known: Sequence[Change]) -> _Look:
        first = self.first_row(span)
        fixed = self._fixed(first, known)
        moves = np.array([direction.white[first:] for direction in directions])
        moves -= moves @ fixed.T @ fixed
        left = self._left[first:] - self._left[first:] @ fixed.T @ fixed
        information = np.maximum((moves**2).sum(axis=1), 1e-9)
        slopes = moves @ left / information
        n_free = max(int(np.count_nonzero(self.whitener.weights[first:])) - len(fixed) - 1, 1)
        noise = np.maximum((left @ left - slopes**2 * information) / n_free, self._noise)
        # A few wild rows can both move a tag and upset the KPI.
        leverage = np.minimum(moves**2 / information[:, None], 0.9)
        without_each = (left - slopes[:, None] * moves) / (1 - leverage)
        noise = np.maximum(noise, (leverage * without_each**2).sum(axis=1))
        strongest_pull = (moves * without_each * np.sign(slopes)[:, None]).max(axis=1) / information
        sizes = np.maximum(np.abs(slopes) - strongest_pull, 0)  # no one row may make the case
        habits = [self.habits.get(one.key, SlopeHabit()) for one in directions]
        # A tag outside the model is known to have had no effect only as well as the baseline could show it.
        model_doubt = (
            (N_STRETCHES - 1)
            * np.mean((self._model_errors[:, first:] @ moves.T) ** 2, axis=0)
            / information**2
        )
        doubts = np.array(
            [
                [habit.inflation for habit in habits] * noise / information,
                [np.interp(span, SPANS, habit.wander) for habit in habits],
                model_doubt
                + [
                    0 if one.tag in self.reading.parts else habit.error
                    for one, habit in zip(directions, habits, strict=True)
                ],
            ]
        )
        # How well each doubt is itself known, as degrees of freedom.
        dofs = np.array(
            [[2 * self.n_baseline_days], [max(self.n_baseline_days / span, 4)], [N_STRETCHES - 1]]
        )
        variance = doubts.sum(axis=0) + np.finfo(float).tiny ** 0.25
        z = normal_score(
            sizes / np.sqrt(variance),
            variance**2 / np.maximum((doubts**2 / dofs).sum(axis=0), variance**2 / 1e3),
        )
        costs = np.array([self._cost(direction.lag) for direction in directions])
        return _Look(
            span,
            np.sqrt(np.maximum(z**2 - costs, 0)),
            slopes**2 * information / max(noise.min(), 1e-300) - costs,
        )

    def _beside_tags(self, changed: Floats, lasting: Floats, known: Sequence[Change]) -> tuple[float, float]:
        """The weight of the first of the `changed` series, and its standard error.

        Every tag's curve, and `lasting`, is free to explain it instead, as long as it does so in all the
        rows.
        """
        fixed, noise = self._fixed(0, known), max(self._noise, 1e-300)
        moves = np.vstack(
            [self.whitener(np.vstack([changed, lasting])), *(one.white for one in self._directions)]
        )
        moves -= moves @ fixed.T @ fixed
        counts = [len(changed), len(lasting), len(self._directions)]
        sizes = np.repeat([1e3, _SUSPECT_DOUBT, _MODEL_DOUBT], counts) * self.reading.response.kpi_spread
        inverse = np.linalg.inv(moves @ moves.T / noise + np.diag(1 / sizes**2))
        return float(inverse[0] @ moves @ self._left / noise), float(np.sqrt(inverse[0, 0]))

    def _has_rows_before(self, first: int) -> bool:
        return int(np.count_nonzero(self.whitener.weights[:first])) >= 4 * _FEWEST_ROWS

    def step_beside_tags(self, first: int, known: Sequence[Change]) -> tuple[float, float] | None:
        """The residual's step at this row, and its standard error. None where too few rows come before it."""
        step = (np.arange(len(self._left)) >= first)[None].astype(float)
        lines = np.reshape([one.values for one in self._directions if one.shape == "line"], (-1, step.size))
        tails = _MODEL_DOUBT * np.maximum(np.vstack([lines, -lines]) - 1, 0)
        return self._beside_tags(step, tails, known) if self._has_rows_before(first) else None

    def _is_a_change(self, direction: Direction, first: int, span: int, known: Sequence[Change]) -> bool:
        """Whether the same values of the tags now give another KPI than they did in the weeks before.

        Otherwise the model was wrong all along: a tag has gone somewhere new, parted from its stand-in,
        or acts together with another.
        """
        lately = self.reading.rows.known[first:]
        if direction.shape != "curve" and direction.values[first:][lately].std() < _MOVED:
            return False  # any slow swing of the KPI fits a tag that hardly moved
        if (self.chosen_baseline and span == max(SPANS)) or not self._has_rows_before(first):
            return True
        signals, rows, lag = self.reading.rows.signals, self.reading.rows.known, direction.lag
        values, since = signals.lagged(lag), np.arange(len(rows)) >= first
        bends = Curves.spanning(values[rows, None], _BEND_LEVELS).design(values[:, None]).T[1:]
        similar = [one for one in signals.x if abs(signals.unit(one) @ signals.unit(lag.column)) >= _SIMILAR]
        lags = [lag.model_copy(update={"column": column}) for column in similar]
        lags += [
            one.model_copy(update={"column": lag.column}) for one in self.watched if one.column in similar
        ]
        lasting = [one.values for other in lags for one in directions_of(self.reading, self.whitener, other)]
        spread = self.reading.response.kpi_spread
        partners = [part for tag, part in self.reading.parts.items() if tag != direction.tag]
        lasting += [direction.values * (part - part[rows].mean()) / spread for part in partners]
        slope, error = self._beside_tags(
            np.array([direction.values * since, since]), np.vstack([bends, *lasting]), known
        )
        # In an unsettled season, slopes come and go that the baseline never saw.
        earlier = replace(
            self.reading.days,
            **{
                name: getattr(self.reading.days, name)[self.reading.days.stops <= first]
                for name in ("starts", "stops")
            },
        )
        habits = self.habits[direction.key], habit_of(earlier, direction, self._left, self._noise)
        variance = max(one.inflation * error**2 + float(np.interp(span, SPANS, one.wander)) for one in habits)
        return abs(slope) >= _CONFIRMS * np.sqrt(variance)

    @cached_property
    def watched(self) -> list[Lag]:
        return lags_to_watch(self.reading)

    @cached_property
    def _watched_delays(self) -> dict[Column, float]:
        return {lag.column: lag.delay for lag in self.watched}

    def _cost(self, lag: Lag) -> float:
        return 0.0 if self._watched_delays[lag.column] == lag.delay else 2 + 2 * float(np.log1p(lag.delay))

    def _delayed(self, span: int, known: Sequence[Change]) -> list[Direction]:
        """A tag that was idle has no known delay, so the likeliest ones are tried too."""
        assert self.reading.structure
        signals, first = self.reading.rows.signals, self.first_row(span)
        unavailable = {*self.reading.structure.acting, *signals.timed}
        idle = [column for column in signals.x if column.tag not in unavailable]
        if not (idle and signals.longest_delay):
            return []
        start, fixed = max(0, first - 2 * signals.longest_delay), self._fixed(first, known)
        weights, left = np.zeros((2, len(signals.y) - start))
        weights[first - start :] = self.whitener.weights[first:]
        left[first - start :] = self._left[first:] - self._left[first:] @ fixed.T @ fixed
        series = np.array([signals.held(column)[start:] for column in idle])
        survey = Survey(series, Whitener(self.whitener.memory, weights), signals.longest_delay)
        scores = survey.gains(left) / max(self._noise, 1e-300) - delay_cost(
            survey.constants, signals.longest_delay
        )
        lags = []
        for idx in np.argsort(-scores.max(axis=(1, 2)))[:_DELAYS_TRIED]:
            constant, dead_time = np.unravel_index(np.argmax(scores[idx]), scores[idx].shape)
            lags.append(
                Lag(column=idle[idx], dead_time=int(dead_time), time_constant=survey.constants[constant])
            )
        directions = (
            one for lag in lags if lag.delay for one in directions_of(self.reading, self.whitener, lag)
        )
        return [direction for direction in directions if direction.key in self.habits]

    def _onset(self, direction: Direction, earliest: int, known: Sequence[Change]) -> int:
        """The row from which the residual leans on it most surely."""
        fixed, level = (
            self._fixed(earliest, known)[1:] if known else np.zeros((0, len(self._left) - earliest)),
            self.whitener.weights[earliest:],
        )
        moves, left = direction.white[earliest:], self._left[earliest:]
        left = left - left @ fixed.T @ fixed
        both, squares, move, rest, count = np.cumsum(
            np.array([moves * left, moves**2, moves * level, left * level, level**2])[:, ::-1], axis=1
        )[:, ::-1]
        count = np.maximum(count, 1e-9)
        gains = (both - move * rest / count) ** 2 / np.maximum(
            squares - move**2 / count, 1e-9
        ) + rest**2 / count
        return earliest + int(np.argmax(np.where(count >= min(_FEWEST_ROWS, count[0]), gains, 0)))

    def measure(self, since: Sequence[tuple[Lag, int]], known: Sequence[Change] = ()) -> list[Change]:
        """These tags' changes together, each from its own first row."""
        if not since:
            return []
        rows, first = np.arange(len(self._left)), min(row for _, row in since)
        directions = [list(directions_of(self.reading, self.whitener, lag)) for lag, _ in since]
        shapes = [np.reshape([one.values for one in own], (len(own), len(rows))) for own in directions]
        parts = [shape * (rows >= row) for shape, (_, row) in zip(shapes, since, strict=True)]
        fixed = self._fixed(first, known)
        moves = self._white(np.vstack(parts), first)
        moves -= moves @ fixed.T @ fixed
        # A change is most often one of size along the tag's own curve, and seldom above the KPI's own spread.
        sizes = self.reading.response.kpi_spread * np.array(
            [
                1.0 if one.shape == "curve" else 0.15 if own[0].shape == "curve" else 0.5
                for own in directions
                for one in own
            ]
        )
        inverse = np.linalg.inv(moves @ moves.T / max(self._noise, 1e-300) + np.diag(1 / sizes**2))
        weights = inverse @ moves @ self._left[first:] / max(self._noise, 1e-300)
        changes, edges = [], np.cumsum([0, *map(len, shapes)])
        for idx, (lag, row) in enumerate(since):
            own, habits = (
                slice(*edges[idx : idx + 2]),
                [self.habits.get(one.key, SlopeHabit()) for one in directions[idx]],
            )
            n_days = int(np.count_nonzero(self.reading.days.stops > row))
            wander = np.diag([np.interp(n_days, SPANS, habit.wander) / len(habits) for habit in habits])
            inflation = max((habit.inflation for habit in habits), default=1.0)
            changes.append(
                Change(lag, row, shapes[idx], weights[own], inflation * inverse[own, own] + wander)
            )
        return changes


def size_of(change: Change, rows: Flags) -> tuple[float, float]:
    """The standard deviation of what the change adds over these rows, and its standard error."""
    added = change.added[rows] - change.added[rows].mean()
    if not added.any():
        return 0.0, np.inf
    size, margin = change.amount(change.shapes[:, rows] @ (added / added.std()) / len(added))
    return size, margin / 2
