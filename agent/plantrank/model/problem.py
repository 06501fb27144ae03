"""What every measure takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True)
class Problem:
    """Rows in time order. A player is one or more columns: a tag, a tag with its delays, or a group."""

    x: Floats  # (rows, columns); NaN is missing; a categorical column holds codes 0, 1, ...
    y: Floats  # (rows,); never missing; class codes when `classes` is set
    columns: tuple[str, ...]
    categorical: Flags  # (columns,)
    players: tuple[str, ...]
    player_of: Indices  # (columns,) index into `players`
    classes: tuple[str, ...] | None = None

    @property
    def outputs(self) -> Floats:
        """(rows, outputs): the target, or an indicator per class, whose pooled R² is the Brier skill."""
        if self.classes is None:
            return self.y[:, None]
        indicators = (self.y[:, None] == np.arange(len(self.classes))).astype(np.float64)
        return indicators[:, 1:] if len(self.classes) == 2 else indicators


@dataclass(frozen=True)
class Importance:
    """One measure's answer, an entry per player. Intervals are 95%."""

    values: Floats
    low: Floats
    high: Floats
    r2: float  # of the measure's best model on rows that it did not see; Brier skill for classes


def make_problem(
    frame: pd.DataFrame, target: pd.Series, players: Mapping[str, Sequence[str]] | None = None
) -> Problem:
    """Encode `frame`'s columns. By default each is a player; text and categories become codes."""
    if players is None:
        players = {str(name): [name] for name in frame.columns}
    columns = [name for names in players.values() for name in names]
    x = np.empty((len(frame), len(columns)))
    categorical = np.zeros(len(columns), dtype=bool)
    for column_idx, name in enumerate(columns):
        x[:, column_idx], states = _encode(frame[name])
        categorical[column_idx] = states is not None
    y, classes = _encode(target)
    player_of = np.repeat(np.arange(len(players)), [len(names) for names in players.values()])
    return Problem(x, y, tuple(map(str, columns)), categorical, tuple(players), player_of, classes)


def is_state(column: pd.Series) -> bool:
    return pd.api.types.is_bool_dtype(column) or not pd.api.types.is_numeric_dtype(column)


def _encode(column: pd.Series) -> tuple[Floats, tuple[str, ...] | None]:
    """Numbers as they are, or states as codes in alphabetical order, with their names."""
    if not is_state(column):
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return np.where(np.isfinite(numbers), numbers, np.nan), None
    codes, states = pd.factorize(column.astype("string"), sort=True)
    return np.where(codes < 0, np.nan, codes), tuple(states)
