"""Tags as plain numbers, for models that take no categories: a state becomes a column per state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plantrank.model.problem import Floats, is_state

MOST_STATES = 12  # rarer ones share the all-zero code


@dataclass(frozen=True)
class Column:
    player: str
    name: str  # in the frame
    state: str | None = None


def numeric_columns(frame: pd.DataFrame, players: Mapping[str, Sequence[str]]) -> list[Column]:
    columns = []
    for player, names in players.items():
        for name in names:
            states = common_states(frame[name])[:MOST_STATES] if is_state(frame[name]) else [None]
            columns += [Column(player, name, state) for state in states]
    return columns


def indicators(codes: Floats, most: int = MOST_STATES) -> Floats:
    """(rows, states): 1 where the row is in each of the commonest states. A missing state is all zeros."""
    states, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return (codes[:, None] == states[np.argsort(-counts, kind="stable")[:most]]).astype(np.float64)


def common_states(column: pd.Series) -> list[str]:
    """The states that occur, the most frequent first."""
    counts = column.value_counts()
    return [name for _, name in sorted((-count, str(state)) for state, count in counts.items() if count)]


def as_numbers(frame: pd.DataFrame, columns: Sequence[Column]) -> Floats:
    """(rows, columns), with NaN wherever the frame has no such value."""
    x = np.full((len(frame), len(columns)), np.nan)
    for column_idx, column in enumerate(columns):
        if column.name in frame:
            x[:, column_idx] = as_number(frame[column.name], column.state)
    return x


def as_number(column: pd.Series, state: str | None) -> Floats:
    """The values; or, given a state, 1 where the column is in it."""
    if state is None:
        return np.full(len(column), np.nan) if is_state(column) else column.to_numpy(float, na_value=np.nan)
    codes, states = pd.factorize(column)
    return np.append([str(name) == state for name in states], np.nan)[codes]
