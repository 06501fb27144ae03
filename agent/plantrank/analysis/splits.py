"""The window by grade, mode or shift: each state's shares, and whether a leading tag's effect differs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from plantrank.analysis.effects import estimate, moves_alone, rounded
from plantrank.analysis.measures import scores
from plantrank.analysis.ranking import Ranker
from plantrank.errors import UsageError
from plantrank.model.encoding import Column, as_number, common_states
from plantrank.model.problem import Flags, Floats, Indices, is_state
from plantrank.model.response import ResponseModel, fit_response
from plantrank.model.signals import Lag
from plantrank.table.rows import MIN_ROWS
from plantrank_reports.result import Effect, Estimate, Split, StateSummary

_MOST_STATES = 12
_MOST_UNASKED = 4
_LEAST_ROWS = 30  # of a state whose effects are told
_TAIL = 0.07  # of a state's rows, at each end of a tag's range
_DIFFERS = 1.4  # times the 95% margin: many tags and states are compared
_SIZE_RATIO, _MATTERS = 2.5, 0.2  # the second is of the KPI's standard deviation


@dataclass(frozen=True)
class _ByState:
    """What a move of one player's tag does in each state."""

    between: tuple[float, float]
    own: dict[str, Estimate]
    differs: Literal["sign", "size"] | None


def find_splits(ranker: Ranker, effects: Mapping[str, Effect], shifts: pd.Series | None) -> dict[str, Split]:
    """The split that `by` asks for, and any other in which an effect differs."""
    rows, by = ranker.rows, ranker.settings.by
    frame = rows.rows.frame
    unasked = [tag for tags in rows.players.values() for tag in tags if tag in frame and is_state(frame[tag])]
    unasked.sort(key=lambda tag: tag not in ranker.structure.acting)
    columns = {tag: frame[tag] for tag in unasked[:_MOST_UNASKED] if effects}
    if by is not None:
        asked = rows.table.frame[by] if by in rows.table.tags else shifts
        assert asked is not None
        columns[by] = _as_states(
            by, frame[by] if by in frame else asked.loc[frame.index] if asked.index.is_unique else asked
        )
    splits = {name: _split(ranker, effects, name, states) for name, states in columns.items()}
    return {name: split for name, split in splits.items() if split.asked or split.differing}


def _as_states(tag: str, values: pd.Series) -> pd.Series:
    """A grade is often logged as a number."""
    if is_state(values):
        return values
    whole = values.where(values % 1 == 0)
    if whole.count() < 0.9 * values.count() or whole.nunique() > _MOST_STATES:
        raise UsageError(
            f'by: {tag!r} is a number with many values; give a state tag, or set its kind to "state"'
        )
    return whole.map("{:.0f}".format, na_action="ignore").astype("category")


def _split(ranker: Ranker, effects: Mapping[str, Effect], name: str, states: pd.Series) -> Split:
    rows, asked = ranker.rows, name == ranker.settings.by
    inside = {state: as_number(states, state) for state in common_states(states[rows.known])[:_MOST_STATES]}
    among = {state: rows.known & (values == 1) for state, values in inside.items()}
    gates = {
        Column(name, name, state): inside[state] for state in inside if among[state].sum() >= _LEAST_ROWS
    }
    own = _own_by_state(ranker, effects, gates) if len(gates) > 1 and effects else {}
    summaries = {
        state: StateSummary(
            rows=int(here.sum()),
            mean=rows.signals.y[here].mean(),
            own={player: one.own[state] for player, one in own.items() if state in one.own},
            **(_shares(ranker, name, here) if asked else {}),
        )
        for state, here in among.items()
    }
    return Split(
        label=rows.label(name),
        asked=asked,
        states=summaries,
        between={player: one.between for player, one in own.items()},
        differing={player: one.differs for player, one in own.items() if one.differs},
    )


def _shares(ranker: Ranker, name: str, here: Flags) -> dict:
    players = [player for player in ranker.playing if player != name]
    if not players or here.sum() < MIN_ROWS or not np.ptp(ranker.rows.signals.y[here]):
        return {}
    runs = ranker.measurer(players, here).repeated("asvim")
    return {"r2": runs[0].r2, "scores": scores("asvim", runs, players, players)}


def _own_by_state(
    ranker: Ranker, effects: Mapping[str, Effect], gates: dict[Column, Floats]
) -> dict[str, _ByState]:
    """From one fit in which each leading tag's curve may tilt and bend with the state."""
    rows, structure = ranker.rows, ranker.structure
    told = {
        player: effect
        for player, effect in effects.items()
        if Column(effect.tag, effect.tag) in rows.signals.x and effect.tag not in structure.loops
    }
    lags = {lag.column: lag for lag in structure.lags}
    for effect in told.values():
        if structure.lag_of(effect.tag) is None:
            lags[Column(effect.tag, effect.tag)] = Lag(column=Column(effect.tag, effect.tag))
    together = {player: {effect.tag, *structure.linked_to(effect.tag)} for player, effect in told.items()}
    gated = set[str]().union(*together.values())
    lags = {
        one: lag.model_copy(update={"gates": tuple(gates)}) if one.tag in gated else lag
        for one, lag in lags.items()
    }
    signals = replace(rows.signals, x={**rows.signals.x, **gates})
    model = fit_response(signals, [*lags.values(), *structure.echoes]).model
    x, design, found = model.terms.x(signals), model.design(signals)[:, rows.known], {}
    states = {str(gate.state): rows.known & (gates[gate] == 1) for gate in gates}
    for player, effect in told.items():
        moved, values = (
            model.terms.inputs_of(together[player]),
            signals.lagged(structure.lag_for(Column(effect.tag, effect.tag))),
        )
        ways = list(_compared(model, x, moved, values, states, signals.y)) if len(moved) else []
        if ways and moves_alone(model, design, sorted(together[player])):
            found[player] = min(ways, key=lambda way: ["sign", "size", None].index(way.differs))
    return found


def _compared(
    model: ResponseModel,
    x: Floats,
    moved: Indices,
    values: Floats,
    states: Mapping[str, Flags],
    y: Floats,
) -> Iterator[_ByState]:
    """Over the values that all states share: the whole way, and then each half, for a curve that turns."""
    states = {state: here for state, here in states.items() if here.any()}
    ranges = np.reshape([np.quantile(values[here], [_TAIL, 1 - _TAIL]) for here in states.values()], (-1, 2))
    low, high = ranges[:, 0].max(initial=-np.inf), ranges[:, 1].min(initial=np.inf)
    if not -np.inf < low < high:
        return
    known = np.any(list(states.values()), axis=0)
    slopes, offsets = np.polyfit(values[known], x[moved][:, known].T, 1)  # linked tags move along
    points = rounded(np.linspace(low, high, 3).tolist())
    designs = {
        state: [model.at(x[:, here], moved, offsets + slopes * one) for one in points]
        for state, here in states.items()
    }
    for first, last in ((0, 2), (0, 1), (1, 2)):
        own = {state: estimate(*model.amount(at[last] - at[first])) for state, at in designs.items()}
        # More than a state's whole range means that the other tags cannot really be held equal in it.
        own = {state: one for state, one in own.items() if abs(one.value) <= np.ptp(y[states[state]])}
        if len(own) > 1:
            yield _ByState((points[first], points[last]), own, _how_it_differs(own, model.kpi_spread))


def _how_it_differs(by_state: Mapping[str, Estimate], kpi_spread: float) -> Literal["sign", "size"] | None:
    found: Literal["sign", "size"] | None = None
    for one, other in combinations(sorted(by_state.values(), key=lambda own: own.value), 2):
        margin = np.hypot(one.high - one.value, other.high - other.value)
        if other.value - one.value < max(_DIFFERS * margin, _MATTERS * kpi_spread):
            continue
        smaller, larger = sorted([abs(one.value), abs(other.value)])
        if one.high < 0 < other.low:
            return "sign"
        found = "size" if larger >= _SIZE_RATIO * smaller else found
    return found
