"""The configured filter that says when the plant runs."""

from collections.abc import Callable, Sequence

import numpy as np

from plantrank.config.tags import RunningCondition
from plantrank.errors import DataError
from plantrank.table.arrays import Flags, Integers
from plantrank.table.columns import Column
from plantrank.table.formulas import numbers_of
from plantrank.table.readings import state_name
from plantrank.table.spans import FOREVER, MICROSECOND

_TRUTH_VALUES = {"true": "1", "false": "0"}


def running_rows(
    conditions: Sequence[RunningCondition], column_of: Callable[[str], Column], edges: Integers
) -> Flags:
    """The rows in which every condition holds, and has held for its settling time."""
    running = np.ones(len(edges) - 1, dtype=bool)
    for condition in conditions:
        column = column_of(condition.tag)
        holds = _holds(condition, column)
        # A gap in the record is not running, but neither is its end a start-up.
        stopped = ~holds & ~np.isnan(column.values)
        started = np.maximum.accumulate(np.where(stopped, edges[1:], -FOREVER))
        running &= holds & (edges[:-1] >= started + condition.settle // MICROSECOND)
    return running


def _holds(condition: RunningCondition, column: Column) -> Flags:
    if condition.equals is None:
        numbers = numbers_of(column, condition.tag, "'above' or 'below' in the running filter")
        above = -np.inf if condition.above is None else condition.above
        below = np.inf if condition.below is None else condition.below
        return (numbers > above) & (numbers < below)
    wanted = _spelling(condition.equals)
    if column.facts.kind == "state":
        return np.isin(
            column.values, [code for code, s in enumerate(column.states) if _spelling(s) == wanted]
        )
    try:
        return column.values == float(wanted)
    except ValueError:
        if np.isnan(column.values).all():
            return np.zeros(len(column.values), dtype=bool)
        raise DataError(
            f"the running filter wants {condition.tag!r} to equal {condition.equals!r}, but it is a number"
        ) from None


def _spelling(state: str | float) -> str:
    text = state.strip().casefold() if isinstance(state, str) else state_name(state)
    return _TRUTH_VALUES.get(text, text)
