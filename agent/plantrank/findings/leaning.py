"""How the residual leans on a tag over some days, and how far it does so in the ordinary course of things."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from plantrank.analysis.days import Days
from plantrank.analysis.reading import Reading
from plantrank.model.filters import Whitener
from plantrank.model.problem import Floats
from plantrank.model.signals import Lag
from plantrank.model.stored import Stored

SPANS = (1, 2, 4, 7, 14, 28)  # in days
_STRETCHES_FOR_A_HABIT = 6  # a span's own wandering is trusted where the baseline holds this many of it
_FOLD_LIMIT = 3.0  # standard deviations


class SlopeHabit(Stored):
    """Of one direction, in the KPI's unit per the direction's standard deviation."""

    inflation: float = 1.0  # of a day's squared error, over what the noise alone gives
    error: float = 0.0  # the variance of the slope over all the days
    wander: list[float] = [0.0] * len(SPANS)  # by span: the variance of the slope that noise does not explain


@dataclass(frozen=True)
class Direction:
    """One way in which a tag's effect can change. Its values have a standard deviation of 1."""

    lag: Lag
    shape: Literal["curve", "line", "fold"]
    values: Floats
    whitener: Whitener

    @cached_property
    def white(self) -> Floats:
        return self.whitener(self.values)

    @property
    def tag(self) -> str:
        return self.lag.column.tag

    @property
    def key(self) -> str:
        return f"{self.shape} of {self.lag.column.name} {self.lag.column.state or ''}"


def directions_of(reading: Reading, whitener: Whitener, lag: Lag) -> Iterator[Direction]:
    """It can grow along its own curve, tilt, or bend."""
    known, values = reading.rows.known, reading.rows.signals.lagged(lag)
    if (place := _place(reading, lag)) is not None:
        values = reading.response.terms.within_range(reading.x)[place]
    line = np.clip(_standard(values, known), -2 * _FOLD_LIMIT, 2 * _FOLD_LIMIT)
    if (
        place is not None
        and not lag.column.state
        and (curve := _standard(reading.joint_part(lag.column.tag), known)).any()
    ):
        yield Direction(lag, "curve", curve, whitener)
    if line.any():
        yield Direction(lag, "line", _standard(line, known), whitener)
    if not lag.column.state and (fold := _standard(np.minimum(np.abs(line), _FOLD_LIMIT), known)).any():
        yield Direction(lag, "fold", fold, whitener)


def _place(reading: Reading, lag: Lag) -> int | None:
    inputs = reading.response.terms.inputs
    return inputs.index(lag) if lag in inputs else None


def _standard(values: Floats, known: np.ndarray) -> Floats:
    centre, spread = values[known].mean(), values[known].std()
    return (values - centre) / spread if spread > 1e-9 * abs(centre) else np.zeros(len(values))


def lags_to_watch(reading: Reading) -> list[Lag]:
    assert reading.structure
    return [reading.structure.lag_for(column) for column in reading.rows.signals.x]


def slope_habits(reading: Reading) -> dict[str, SlopeHabit]:
    """By the key of each direction."""
    whitener = Whitener.given(reading.response.noise_memory, reading.residual)
    left = whitener(np.nan_to_num(reading.residual))
    noise = float(left @ left) / max(whitener.n_rows, 1)
    return {
        direction.key: habit_of(reading.days, direction, left, noise)
        for lag in (lags_to_watch(reading) if noise else ())
        for direction in directions_of(reading, whitener, lag)
    }


def habit_of(days: Days, direction: Direction, left: Floats, noise: float) -> SlopeHabit:
    """`left` is the whitened residual, and `noise` the variance of one of its rows."""
    moves, level = direction.white, direction.whitener.level
    sums = np.cumsum(
        days.sums(np.array([moves * left, moves**2, moves * level, left * level, level**2])), axis=1
    )
    sums, inflation, wander = np.insert(sums, 0, 0, axis=1), 1.0, [0.0]
    for span in SPANS:
        both, squares, move, rest, count = sums[:, span:] - sums[:, :-span]
        information = squares - move**2 / np.maximum(count, 1e-9)
        moved = information > max(1e-6, 0.1 * information.mean()) if len(information) else information > 0
        if not moved.any() or (span > 1 and len(days) < _STRETCHES_FOR_A_HABIT * span):
            wander.append(wander[-1])
            continue
        slopes, errors = (
            (both - move * rest / np.maximum(count, 1e-9))[moved] / information[moved],
            noise / information[moved],
        )
        if span == 1:
            inflation = max(1.0, float(np.median(slopes**2 / errors)) / 0.455)
        weights = 1 / (errors + np.median(errors)) ** 2
        wander.append(max(0.0, float(np.average(slopes**2 - inflation * errors, weights=weights))))
    in_all = sums[1, -1] - sums[2, -1] ** 2 / max(sums[4, -1], 1e-9)
    return SlopeHabit(error=inflation * noise / max(in_all, 1e-6), inflation=inflation, wander=wander[1:])


def same_directions(reading: Reading, window_rows: int) -> dict[str, tuple[int, int]]:
    """By tag: in how many windows its curve was the right way up, and in how many one could tell."""
    whitener = Whitener.given(reading.response.noise_memory, reading.residual)
    tags = list(reading.set_parts)
    design = whitener(np.array([*reading.set_parts.values(), np.ones(len(reading.y))]))
    left, counts = whitener(np.nan_to_num(reading.residual)), np.zeros((2, len(tags)), dtype=int)
    noise = float(left @ left) / max(whitener.n_rows, 1)
    for rows in np.array_split(np.arange(len(left)), max(1, round(len(left) / window_rows))):
        inverse = np.linalg.inv(
            design[:, rows] @ design[:, rows].T + (noise + 1e-12) / 100 * np.eye(len(design))
        )
        factors, errors = (
            1 + (inverse @ design[:, rows] @ left[rows])[:-1],
            np.sqrt(noise * inverse.diagonal())[:-1],
        )
        counts += [(errors < 0.5) & (factors > 0), errors < 0.5]
    return {
        tag: (int(agreed), int(told))
        for one, agreed, told in zip(tags, *counts, strict=True)
        for tag in (one, *reading.linked_to(one))
    }
