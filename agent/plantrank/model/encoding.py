"""Tags as plain numbers, for models that take no categories: a state becomes a column per state."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from plantrank.model.problem import Floats, is_state

MOST_STATES = 12  # rarer ones share the all-zero code


class Column(NamedTuple):
    tag: str
    name: str  # in the frame: an angle has two
    state: str | None = None


def numeric_columns(frame: pd.DataFrame, names_of: Mapping[str, Sequence[str]]) -> dict[Column, Floats]:
    """`names_of` gives each tag's columns of the frame."""
    columns = {}
    for tag, names in names_of.items():
        for name in names:
            values = frame[name]
            for state in common_states(values)[:MOST_STATES] if is_state(values) else [None]:
                columns[Column(tag, name, state)] = as_number(values, state)
    return columns


def indicators(codes: Floats, most: int = MOST_STATES) -> Floats:
    """(rows, states): 1 where the row is in each of the commonest states. A missing state is all zeros."""
    states, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return (codes[:, None] == states[np.argsort(-counts, kind="stable")[:most]]).astype(np.float64)


def common_states(column: pd.Series) -> list[str]:
    """The states that occur, the most frequent first."""
    counts = column.value_counts()
    return [name for _, name in sorted((-count, str(state)) for state, count in counts.items() if count)]


def as_number(column: pd.Series, state: str | None) -> Floats:
    """The values; or, given a state, 1 where the column is in it."""
    if state is None:
        return np.full(len(column), np.nan) if is_state(column) else column.to_numpy(float, na_value=np.nan)
    codes, states = pd.factorize(column)
    return np.append([str(name) == state for name in states], np.nan)[codes]
