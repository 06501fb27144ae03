"""The one table of scaled numbers that every model of the fusion learns from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plantrank.config.method import Preset
from plantrank.errors import DataError
from plantrank.importance.fusion.trees import Binned, bin_columns
from plantrank.model.encoding import indicators
from plantrank.model.problem import Floats, Indices, Problem

Matrix: TypeAlias = NDArray[np.floating[Any]]

BACKGROUND_POINTS = 4  # that stand for an absent player, where SHAP values are sampled
MAX_STATES = 32  # a tag's rarer states are not told apart
MISSING_SHARE = 0.02  # from here on, being missing gets a column of its own


@dataclass(frozen=True)
class Inputs:
    problem: Problem
    preset: Preset
    x: Matrix  # (rows, columns), nothing missing; 0 is a column's mean, or its minimum under `paper`
    player_of: Indices  # (columns,)
    y: Floats  # (rows, outputs): the problem's outputs, less `y_mean`, over `y_scale`
    y_mean: Floats
    y_scale: float

    @property
    def n_players(self) -> int:
        return len(self.problem.players)

    @cached_property
    def membership(self) -> Floats:
        """(columns, players): multiplying by it adds up each player's columns."""
        return (self.player_of[:, None] == np.arange(self.n_players)).astype(np.float64)

    @cached_property
    def binned(self) -> Binned:
        return bin_columns(self.x)

    @cached_property
    def background(self) -> Matrix:
        """The mean row of each of a few equal parts of the window, from the lowest target to the highest."""
        parts = np.array_split(np.argsort(self.y[:, -1], kind="stable"), BACKGROUND_POINTS)
        return np.array([self.x[part].mean(axis=0) for part in parts])

    def by_player(self, values: Floats) -> Floats:
        """Add up (rows, columns, outputs) to (rows, players, outputs)."""
        return (values.transpose(0, 2, 1) @ self.membership).transpose(0, 2, 1)


def make_inputs(problem: Problem, preset: Preset) -> Inputs:
    outputs = problem.outputs
    if not np.ptp(outputs, axis=0).any():
        raise DataError("The target is constant, so nothing can explain it.")
    columns, player_of = [], []
    for values, is_state, player in zip(problem.x.T, problem.categorical, problem.player_of, strict=True):
        for column in _indicators(values) if is_state else _filled(values, preset):
            if np.ptp(column) > 0:
                columns.append(_scaled(column, is_state, preset).astype(np.float32))
                player_of.append(player)
    if not columns:
        raise DataError("Every tag is constant or empty, so none can explain the target.")
    mean, scale = outputs.mean(axis=0), float(np.sqrt(outputs.var(axis=0).sum()))
    x = np.column_stack(columns)
    return Inputs(problem, preset, x, np.array(player_of), (outputs - mean) / scale, mean, scale)


def spread(rows: Indices, limit: int) -> Indices:
    """At most `limit` of the rows, from all along them. Uneven steps keep clear of daily cycles."""
    return np.sort(rows[even_order(len(rows))[:limit]])


def even_order(n_rows: int) -> Indices:
    """An order of rows of which every beginning covers the whole span about evenly."""
    golden_ratio = (1 + 5**0.5) / 2
    return np.argsort(np.argsort(np.arange(n_rows) * golden_ratio % 1))


def _indicators(codes: Floats) -> list[Floats]:
    """Being missing is one more state, and one column tells two states apart."""
    columns = list(indicators(np.nan_to_num(codes, nan=-1), MAX_STATES).T)
    return columns[:1] if len(columns) == 2 else columns


def _filled(values: Floats, preset: Preset) -> list[Floats]:
    missing = np.isnan(values)
    if missing.all():
        return []
    if preset == "plant":
        values = _without_spikes(values)
    filled = np.where(missing, np.nanmedian(values), values) if missing.any() else values
    return [filled, missing.astype(np.float64)] if missing.mean() >= MISSING_SHARE else [filled]


def _without_spikes(values: Floats) -> Floats:
    """One reading of 9999 would otherwise flatten a tag for the linear model and the network."""
    low, high = np.percentile(values[~np.isnan(values)], [1, 99])
    return np.clip(values, 2 * low - high, 2 * high - low) if high > low else values


def _scaled(column: Floats, is_state: bool, preset: Preset) -> Floats:
    unit_range = (column - column.min()) / np.ptp(column)
    if preset == "paper":
        return unit_range
    # A rare state divided by its own small deviation would dwarf every other column.
    return (unit_range - unit_range.mean()) / (0.5 if is_state else unit_range.std())
