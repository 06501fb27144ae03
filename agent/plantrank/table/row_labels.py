"""Columns that name their rows and measure nothing. Ranked, they would stand in for whatever drifts."""

import re

import numpy as np
import pandas as pd

from plantrank.table.arrays import Floats

MAX_MODEL_STATES = 100

_FEW = 10  # states, or numbers, that are never taken for an ID, however few the rows
_MOSTLY = 0.9
_ID_NAME = re.compile(
    r"#|unnamed: 0|(.*[\W_])?(?:id|no|nr|num|number|index|row|record|seq)\W?|.*(?-i:[a-z]I[dD])", re.I
)


def why_a_label(name: str, column: pd.Series) -> str | None:
    """Why a column is an ID, free text or a row counter, or None if it is not."""
    cells = column.dropna()
    if pd.api.types.is_bool_dtype(cells) or not pd.api.types.is_numeric_dtype(cells):
        n_states = cells.nunique()
        is_id = n_states > min(MAX_MODEL_STATES, max(len(cells) / 2, _FEW))
        return f"it has {n_states:,} different texts, so it is free text or an ID" if is_id else None
    if len(cells) > _FEW and _counts_rows(cells.to_numpy(np.float64), bool(_ID_NAME.fullmatch(name))):
        return "it numbers the rows, so it is a counter or an ID"
    return None


def _counts_rows(values: Floats, is_named_so: bool) -> bool:
    """Whole steps of one size show it, even in means of several rows. Under a name like "ID", less does."""
    steps = np.diff(values)
    moves = steps[steps != 0]
    if len(moves) < _FEW:
        return False
    one_way = max(np.mean(moves > 0), np.mean(moves < 0))
    usual = np.median(steps)
    if one_way == 1 and usual % 1 == 0 and usual and np.mean(steps == usual) >= _MOSTLY:
        return True
    all_differ = not (values % 1).any() and len(np.unique(values)) == len(values)
    shuffled = all_differ and np.ptp(values) == len(values) - 1
    return bool(shuffled or (is_named_so and (all_differ or one_way >= _MOSTLY)))
