"""How the KPI moves with each leading player: accumulated local effects.

Each row is moved only across its own narrow band of the tag, so the model is never asked about a
combination that the plant does not have, however closely the tags are linked. A player's columns
move together, as they do in the data. A tag that never moves alone has no effect of its own to find,
so it gets the KPI's observed mean in each band.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from plantrank.analysis.players import Players
from plantrank.analysis.shares import Shares
from plantrank.model.curves import SLOW_WEIGHT
from plantrank.model.encoding import as_number, as_numbers, common_states, numeric_columns
from plantrank.model.kpi_model import fit_kpi_model, forest_prediction
from plantrank.model.links import LINKED
from plantrank.model.problem import Flags, Floats, Indices, is_state
from plantrank.table.table import Table
from plantrank_reports.result import Effect

_LEADERS = 6
_LEAST_SHARE = 0.02
_BANDS = 12
_MOST_STATES = 8
_ROWS = 400
_BOUND = 0.9  # a variance inflation factor of 10


def told_state(target: pd.Series) -> str | None:
    """A categorical KPI is told as its share of time in its most common state."""
    return next(iter(common_states(target)), None) if is_state(target) else None


@dataclass(frozen=True)
class _Ladder:
    """A player's rungs, lowest first, and the rows that step between neighbouring ones."""

    tag: str
    rungs: list[float] | list[str]
    positions: Floats  # each of the window's rows on the ladder: 2.5 is halfway from rung 2 to rung 3
    band: Indices  # of each stepping row
    lower: Floats  # the stepping rows, moved to the rung below
    upper: Floats


def effect_curves(table: Table, players: Players, shares: Shares) -> dict[str, Effect]:
    columns = numeric_columns(players.frame, players.columns)
    x, y = as_numbers(players.frame, columns), as_number(players.target, told_state(players.target))
    leading = sorted(zip(shares.values, shares.players, strict=True), reverse=True)[:_LEADERS]
    ladders, effects = {}, {}
    for player in (player for value, player in leading if value >= _LEAST_SHARE):
        values = table.frame[players.tags[player]].loc[players.frame.index]
        leader, own = values[_leading_tag(values, y)], np.array([one.player == player for one in columns])
        ladder = _ladder(leader, x, y, own)
        if ladder and not is_state(leader) and _never_moves_alone(leader.to_numpy(float), x[:, ~own]):
            effects[player] = _effect(ladder, _observed(ladder, y), y, together=True)
        elif ladder:
            ladders[player] = ladder
    if ladders:
        curves = _accumulated(list(ladders.values()), x, y, categorical=is_state(players.target))
        effects |= {
            player: _effect(ladders[player], curve, y) for player, curve in zip(ladders, curves, strict=True)
        }
    return effects


def _accumulated(ladders: list[_Ladder], x: Floats, y: Floats, *, categorical: bool) -> Iterator[Floats]:
    moved = [rows for ladder in ladders for rows in (ladder.lower, ladder.upper)]
    # Curves would take a state's share of time past 0 and 1.
    predict = partial(forest_prediction, x, y) if categorical else fit_kpi_model(x, y, SLOW_WEIGHT).predict
    predicted = np.split(predict(np.vstack(moved)), np.cumsum([len(rows) for rows in moved]))
    for idx, ladder in enumerate(ladders):
        rises = predicted[2 * idx + 1] - predicted[2 * idx]
        yield np.r_[0, np.cumsum(_means_by(ladder.band, rises, len(ladder.rungs) - 1))]


def _observed(ladder: _Ladder, y: Floats) -> Floats:
    known = np.isfinite(ladder.positions)
    return _means_by(np.round(ladder.positions[known]).astype(np.intp), y[known], len(ladder.rungs))


def _means_by(group: Indices, values: Floats, n_groups: int) -> Floats:
    return np.bincount(group, values, n_groups) / np.maximum(1, np.bincount(group, minlength=n_groups))


def _leading_tag(values: pd.DataFrame, y: Floats) -> str:
    """Of a group: the tag whose bands tell the most about the KPI."""

    def told(tag: str) -> float:
        bands = values[tag] if is_state(values[tag]) else values[tag].rank(pct=True).mul(_BANDS).round()
        means = pd.Series(y).groupby(bands.to_numpy()).transform("mean")
        return float(means.fillna(y.mean()).var())

    return max(values, key=told) if values.shape[1] > 1 else values.columns[0]


def _never_moves_alone(leader: Floats, others: Floats) -> bool:
    """Whether its linked tags all but reproduce it. A model gives such tags huge effects that cancel."""
    both = np.column_stack([leader, others])
    both = np.nan_to_num(both - np.nanmean(both, axis=0))
    both /= np.maximum(np.linalg.norm(both, axis=0), np.finfo(float).tiny)
    leader, others = both[:, 0], both[:, 1:]
    linked = others[:, np.abs(leader @ others) >= LINKED]
    return bool(linked.size and leader @ linked @ np.linalg.lstsq(linked, leader)[0] >= _BOUND)


def _ladder(values: pd.Series, x: Floats, y: Floats, own: Flags) -> _Ladder | None:
    rungs, positions = _state_rungs(values, y) if is_state(values) else _number_rungs(values)
    usable = np.flatnonzero(np.isfinite(positions) & np.isfinite(x[:, own]).all(axis=1))
    if len(rungs) < 2 or len(usable) < 2 * len(rungs):
        return None
    alone = own.sum() == 1 and not is_state(values)
    typical = (
        np.array(rungs)[:, None] if alone else _typical(x[usable][:, own], positions[usable], len(rungs))
    )
    rows = np.random.default_rng(0).permutation(usable)[:_ROWS]
    # A row that sits on a rung steps both ways; one between two rungs steps once.
    on_a_rung = rows[positions[rows] % 1 == 0]
    band = np.r_[np.floor(positions[rows]), positions[on_a_rung] - 1].astype(np.intp)
    on_the_ladder = (band >= 0) & (band < len(rungs) - 1)
    rows, band = np.r_[rows, on_a_rung][on_the_ladder], band[on_the_ladder]
    rise, along = typical[band + 1] - typical[band], (positions[rows] - band)[:, None]
    lower, upper = x[rows], x[rows]
    lower[:, own] -= along * rise
    upper[:, own] += (1 - along) * rise
    return _Ladder(str(values.name), rungs, positions, band, lower, upper)


def _typical(columns: Floats, positions: Floats, n_rungs: int) -> Floats:
    """(rungs, columns): the mean of the rows nearest to each rung."""
    nearest = np.argsort(np.abs(positions - np.arange(n_rungs)[:, None]), axis=1, kind="stable")
    counts = np.maximum(1, np.bincount(np.round(positions).astype(int), minlength=n_rungs) // 4)
    return np.array([columns[rows[:count]].mean(axis=0) for rows, count in zip(nearest, counts, strict=True)])


def _number_rungs(values: pd.Series) -> tuple[list[float], Floats]:
    numbers = values.to_numpy(float)
    rungs = np.unique(np.nanquantile(numbers, np.linspace(0.01, 0.99, _BANDS + 1), method="nearest"))
    return rungs.tolist(), np.interp(numbers, rungs, np.arange(len(rungs)), left=np.nan, right=np.nan)


def _state_rungs(values: pd.Series, y: Floats) -> tuple[list[str], Floats]:
    """States in the order of the KPI's mean in them, so that neighbours are alike."""
    inside = {state: as_number(values, state) == 1 for state in common_states(values)[:_MOST_STATES]}
    states = sorted(inside, key=lambda state: y[inside[state]].mean())
    return states, np.select(
        [inside[state] for state in states], list(np.arange(len(states), dtype=float)), np.nan
    )


def _effect(ladder: _Ladder, curve: Floats, y: Floats, *, together: bool = False) -> Effect:
    n_rungs = len(ladder.rungs)
    positions = np.sort(ladder.positions[np.isfinite(ladder.positions)])
    at_rows = np.interp(positions, np.arange(n_rungs), curve)
    offset = y.mean() - at_rows.mean()
    effect = Effect(tag=ladder.tag, x=ladder.rungs, y=(curve + offset).tolist(), together=together)
    if isinstance(ladder.rungs[0], str):
        return effect
    quarter = max(1, len(positions) // 4)
    low_x, high_x = np.interp(
        positions[[quarter - 1, -quarter]], np.arange(n_rungs), np.array(ladder.rungs)
    ).tolist()
    low_y, high_y = float(at_rows[:quarter].mean() + offset), float(at_rows[-quarter:].mean() + offset)
    return effect.model_copy(update={"low_x": low_x, "high_x": high_x, "low_y": low_y, "high_y": high_y})
