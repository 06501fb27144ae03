"""Finds the tags whose effect has changed, and measures the change.

Over each of the last few spans of days, the whitened residual is set against each way in which a tag's
effect can change. The surest is taken out before the next is sought, so that a linked tag is not blamed too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plantrank.analysis.days import normal_score
from plantrank.analysis.reading import Reading
from plantrank.findings.leaning import SPANS, Direction, SlopeHabit, directions_of, lags_to_watch
from plantrank.model.filters import Whitener
from plantrank.model.lag_scan import Survey, delay_cost
from plantrank.model.problem import Flags, Floats
from plantrank.model.regression import N_STRETCHES
from plantrank.model.signals import Lag

_FEWEST_ROWS = 16
_MOST_CHANGES = 4
_DELAYS_TRIED = 2
_MOST_DOF = 40
_COMPANION = 0.75  # of the bar: beside a sure change, a second one is no longer one chance in many


@dataclass(frozen=True)
class Change:
    """One tag's changed effect, over all the rows as if it had always held."""

    lag: Lag
    first_row: int
    shapes: Floats  # (directions, rows)
    weights: Floats
    covariance: Floats  # of the weights
    z: float = 0.0

    @property
    def tag(self) -> str:
        return self.lag.column.tag

    @property
    def added(self) -> Floats:
        return self.weights @ self.shapes

    def amount(self, contrast: Floats) -> tuple[float, float]:
        """Of a contrast of the shapes: its value, and half of its 95% interval."""
        return float(contrast @ self.weights), 2 * float(np.sqrt(contrast @ self.covariance @ contrast))


@dataclass(frozen=True)
class EffectScan:
    reading: Reading
    habits: Mapping[str, SlopeHabit]
    n_baseline_days: int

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
        lags = (lag for lag in self.watched if lag.column.tag in self.habits)
        return [direction for lag in lags for direction in directions_of(self.reading, lag)]

    def first_row(self, n_days: int) -> int:
        return int(self.reading.days.starts[-min(n_days, len(self.reading.days))])

    def can_judge(self, first: int) -> bool:
        return int(np.count_nonzero(self.whitener.weights[first:])) >= _FEWEST_ROWS

    def _white(self, values: Floats, first: int) -> Floats:
        reach = min(first, len(self.whitener.coefficients))
        return (
            self.whitener.filtered(values[..., first - reach :])[..., reach:] * self.whitener.weights[first:]
        )

    def _fixed(self, first: int, known: Sequence[Change]) -> Floats:
        """What is no news: a level, what lies outside the baseline's range, and changes already found."""
        reading, rows = self.reading, np.arange(len(self.reading.y))
        excess = reading.excess[reading.influential & reading.excess[:, first:].any(axis=1)]
        since = [np.vstack([one.shapes, np.ones(len(rows))]) * (rows >= one.first_row) for one in known]
        white = np.vstack([self.whitener.weights[first:], self._white(np.vstack([excess, *since]), first)])
        sizes, basis = np.linalg.svd(white, full_matrices=False)[1:]
        return basis[sizes > 1e-8 * sizes[0]]

    def _variance(self, tag: str, n_days: int, noise: float, information: float) -> float:
        habit = self.habits.get(tag, SlopeHabit())
        return habit.inflation * noise / information + float(np.interp(n_days, SPANS, habit.wander))

    def find(self, spans: Sequence[int], bar: float, known: Sequence[Change] = ()) -> list[Change]:
        """The changes that are sure over one of the last `spans` of days. Each has its own onset."""
        found: list[Change] = []
        spans = [span for span in spans if self.can_judge(self.first_row(span))]
        directions = self._directions + [one for span in spans[1::2] for one in self._delayed(span, known)]
        while spans and len(found) < _MOST_CHANGES:
            taken = {one.tag for one in (*known, *found)}
            offered = [direction for direction in directions if direction.tag not in taken]
            if not offered:
                break
            z, span, best = max(
                (self._surest(offered, span, [*known, *found]) for span in spans), key=lambda one: one[0]
            )
            if z < (_COMPANION * bar if found else bar):
                break
            first = self._onset(best, self.first_row(min(2 * span + 1, max(spans))), [*known, *found])
            found.append(replace(self.measure([(best.lag, first)], [*known, *found])[0], z=z))
        measured = self.measure([(one.lag, one.first_row) for one in found], known)
        return [replace(change, z=one.z) for change, one in zip(measured, found, strict=True)]

    def _surest(
        self, directions: Sequence[Direction], span: int, known: Sequence[Change]
    ) -> tuple[float, int, Direction]:
        first = self.first_row(span)
        fixed = self._fixed(first, known)
        moves = self._white(np.array([direction.values for direction in directions]), first)
        moves -= moves @ fixed.T @ fixed
        left = self._left[first:] - self._left[first:] @ fixed.T @ fixed
        information = np.maximum((moves**2).sum(axis=1), 1e-9)
        slopes = moves @ left / information
        n_free = max(int(np.count_nonzero(self.whitener.weights[first:])) - len(fixed) - 1, 1)
        noise = np.maximum((left @ left - slopes**2 * information) / n_free, 0.8 * self._noise)
        # A few wild rows can both move a tag and upset the KPI.
        noise = np.maximum(
            noise, (moves**2 * (left - slopes[:, None] * moves) ** 2).sum(axis=1) / information
        )
        of_model = (
            (N_STRETCHES - 1)
            * np.mean((self._model_errors[:, first:] @ moves.T) ** 2, axis=0)
            / information**2
        )
        variances = [
            self._variance(one.tag, span, *sizes)
            for one, *sizes in zip(directions, noise, information, strict=True)
        ]
        t = np.abs(slopes) / np.sqrt(of_model + variances)
        dof = min(self.n_baseline_days / np.sqrt(span), n_free, _MOST_DOF)
        costs = [self._cost(direction.lag) for direction in directions]
        z = np.sqrt(
            np.maximum([normal_score(one, dof) ** 2 - cost for one, cost in zip(t, costs, strict=True)], 0)
        )
        # Among those that are about as sure, the one that explains most.
        best = int(
            np.argmax(
                np.where(z >= 0.75 * z.max(), slopes**2 * information - np.array(costs) * noise, -np.inf)
            )
        )
        return float(z.max()), span, directions[best]

    @cached_property
    def watched(self) -> list[Lag]:
        return lags_to_watch(self.reading)

    def _cost(self, lag: Lag) -> float:
        return 0.0 if lag in self.watched else 2 + 2 * float(np.log1p(lag.delay))

    def _delayed(self, span: int, known: Sequence[Change]) -> list[Direction]:
        """A tag that was idle has no known delay, so the likeliest ones are tried too."""
        assert self.reading.structure
        signals, first = self.reading.rows.signals, self.first_row(span)
        unavailable = {*self.reading.structure.playing, *signals.timed}
        idle = [column for column in signals.x if column.tag in self.habits and column.tag not in unavailable]
        if not (idle and signals.longest_delay):
            return []
        start, fixed = max(0, first - 2 * signals.longest_delay), self._fixed(first, known)
        weights, left = np.zeros((2, len(signals.y) - start))
        weights[first - start :] = self.whitener.weights[first:]
        left[first - start :] = self._left[first:] - self._left[first:] @ fixed.T @ fixed
        series = np.array([signals.held(column)[start:] for column in idle])
        survey = Survey(series, Whitener(self.whitener.coefficients, weights), signals.longest_delay)
        scores = survey.gains(left) / max(self._noise, 1e-300) - delay_cost(
            survey.constants, signals.longest_delay
        )
        lags = []
        for idx in np.argsort(-scores.max(axis=(1, 2)))[:_DELAYS_TRIED]:
            constant, dead_time = np.unravel_index(np.argmax(scores[idx]), scores[idx].shape)
            lags.append(
                Lag(column=idle[idx], dead_time=int(dead_time), time_constant=survey.constants[constant])
            )
        return [direction for lag in lags if lag.delay for direction in directions_of(self.reading, lag)]

    def _onset(self, direction: Direction, earliest: int, known: Sequence[Change]) -> int:
        """The row from which the residual leans on it most surely."""
        fixed, level = (
            self._fixed(earliest, known)[1:] if known else np.zeros((0, len(self._left) - earliest)),
            self.whitener.weights[earliest:],
        )
        moves, left = self._white(direction.values, earliest), self._left[earliest:]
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
        shapes = [
            np.reshape([one.values for one in directions_of(self.reading, lag)], (-1, len(rows)))
            for lag, _ in since
        ]
        parts = [shape * (rows >= row) for shape, (_, row) in zip(shapes, since, strict=True)]
        fixed = self._fixed(first, known)
        moves = self._white(np.vstack(parts), first)
        moves -= moves @ fixed.T @ fixed
        # A change is most often one of size along the tag's own curve, and seldom above the KPI's own spread.
        sizes = (
            np.concatenate([np.r_[1.0, [0.15] * 2][: len(shape)] for shape in shapes])
            * self.reading.response.kpi_spread
        )
        in_model = np.concatenate(
            [
                [lag in self.reading.response.terms.inputs] * len(one)
                for one, (lag, _) in zip(shapes, since, strict=True)
            ]
        )
        sizes = np.where(in_model, sizes, self.reading.response.kpi_spread / 2)
        inverse = np.linalg.inv(moves @ moves.T / max(self._noise, 1e-300) + np.diag(1 / sizes**2))
        weights = inverse @ moves @ self._left[first:] / max(self._noise, 1e-300)
        changes, edges = [], np.cumsum([0, *map(len, shapes)])
        for (lag, row), shape, own in zip(since, shapes, map(slice, edges, edges[1:]), strict=True):
            habit = self.habits.get(lag.column.tag, SlopeHabit())
            n_days = int(np.count_nonzero(self.reading.days.stops > row))
            wander = float(np.interp(n_days, SPANS, habit.wander)) / max(len(shape), 1) * np.eye(len(shape))
            changes.append(
                Change(lag, row, shape, weights[own], habit.inflation * inverse[own, own] + wander)
            )
        return changes


def size_of(change: Change, rows: Flags) -> tuple[float, float]:
    """The standard deviation of what the change adds over these rows, and its standard error."""
    added = change.added[rows] - change.added[rows].mean()
    if not added.any():
        return 0.0, np.inf
    size, margin = change.amount(change.shapes[:, rows] @ (added / added.std()) / len(added))
    return size, margin / 2
