"""`plantrank.shapley`: Shapley value regression on any table."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np
import pandas as pd

from plantrank.errors import DataError, UsageError
from plantrank.importance.shapley.measure import Method, measure_shapley
from plantrank.model.folds import MIN_ROWS, Split, blocked_folds
from plantrank.model.forest import ForestSettings
from plantrank.model.problem import Indices, Problem, make_problem
from plantrank.table.frames import read_column
from plantrank.table.row_labels import why_a_label

MAX_CLASSES = 50


@dataclass(frozen=True)
class ShapleyResult:
    """Each Series has an entry per column of X, in X's order."""

    values: pd.Series  # they sum to `explained`
    low: pd.Series  # of the 95% interval
    high: pd.Series
    alone: pd.Series  # what the column explains on its own
    unique: pd.Series  # what is lost without it
    r2: float  # of the full model's held-out predictions, pooled over the folds; Brier skill for classes
    explained: float
    left_out: dict[Any, str]  # the reason, by column: row counters, IDs and free text, whose entries are 0


def shapley(
    X: Any,
    y: Any,
    method: Method = "approximate",
    cv: Any = None,
    n_estimators: int = 100,
    max_features: float = 0.6,
    min_samples_leaf: int = 5,
    max_samples: float = 0.8,
    n_jobs: int | None = -1,
    random_state: int = 0,
    *,
    budget: int | None = None,
    shrink: bool = True,
    curves: bool = False,
) -> ShapleyResult:
    """Each column's share of the variation in `y` that random forests explain on held-out rows.

    X: a DataFrame or a 2-D array, with rows in time order. Values may be missing, and columns may hold text.
    y: numbers, or classes as text, booleans or categories. Rows match X's by position.
    method: "approximate", "exact" (up to 12 columns), or "sampled" with a `budget` of coalitions.
    cv: None for five contiguous blocks, a scikit-learn splitter, or (train, test) pairs of row positions.
    max_features, max_samples: shares of the columns at each node, and of the rows drawn for each tree.
    shrink: pull overfitted predictions toward the mean, so that a useless column scores zero.
    curves: blend each forest with a smooth curve per column, as `analyze` does.
    """
    if method not in get_args(Method):
        raise UsageError(f'method must be "approximate", "exact" or "sampled", not {method!r}.')
    settings = ForestSettings(
        _whole("n_estimators", n_estimators, least=1),
        _share("max_features", max_features),
        _whole("min_samples_leaf", min_samples_leaf, least=1),
        _share("max_samples", max_samples),
        bool(curves),
    )
    seed, n_jobs = _whole("random_state", random_state, least=0), _jobs(n_jobs)
    given = _frame(X)
    target = _target(y, X, len(given))
    reasons = [why_a_label(str(name), column) for name, column in given.items()]
    left_out = {name: reason for name, reason in zip(given.columns, reasons, strict=True) if reason}
    frame = given.loc[:, [reason is None for reason in reasons]]
    if not frame.shape[1]:
        raise DataError(f"X has nothing to rank. Of its first column: {reasons[0]}.")
    if budget is not None:
        if method != "sampled":
            raise UsageError(f'budget applies only to method="sampled", not to {method!r}.')
        budget = _whole("budget", budget, least=2 * frame.shape[1])
    problem, splits = _problem(frame, target), _splits(cv, given, target)
    found = measure_shapley(
        problem, method, splits, settings, shrink=shrink, budget=budget, seed=seed, n_jobs=n_jobs
    )
    values, low, high, alone, unique = (
        pd.Series(getattr(found, name), index=frame.columns, name=name).reindex(given.columns, fill_value=0.0)
        for name in ("values", "low", "high", "alone", "unique")
    )
    return ShapleyResult(values, low, high, alone, unique, found.r2, found.explained, left_out)


def _whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def _share(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise UsageError(f"{name} must be a share above 0 and at most 1, not {value!r}.")
    return float(value)


def _jobs(n_jobs: Any) -> int:
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise UsageError(f"n_jobs must be a number of threads, or -1 for every core, not {n_jobs!r}.")
    return int(n_jobs)


def _frame(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        table = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
        if table.ndim != 2:
            raise UsageError(f"X must be a DataFrame or a 2-D array, and its shape is {table.shape}.")
        X = pd.DataFrame(table, copy=False)
    if X.shape[1] == 0:
        raise UsageError("X has no columns.")
    if X.columns.has_duplicates:
        raise UsageError(f"X has more than one column named {X.columns[X.columns.duplicated()][0]!r}.")
    if len(X) < MIN_ROWS:
        raise DataError(f"X must have at least {MIN_ROWS} rows, and it has {len(X)}.")
    frame = X.copy(deep=False)
    for place, (name, dtype) in enumerate(X.dtypes.items()):
        if dtype.kind != "f":
            frame.isetitem(place, _numbers_or_states(X.iloc[:, place], f"Column {name!r}"))
    return frame


def _target(y: Any, X: Any, n_rows: int) -> pd.Series:
    table = pd.DataFrame(y) if np.ndim(y) in (1, 2) else None
    if table is None or table.shape != (n_rows, 1):
        raise UsageError(
            f"y must have one value for each of X's {n_rows} rows, and its shape is {np.shape(y)}."
        )
    labelled = isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)
    if labelled and not y.index.equals(X.index) and y.index.isin(X.index).all():
        raise UsageError("X and y have the same row labels in different orders. Use y.loc[X.index].")
    return _numbers_or_states(table.iloc[:, 0], "y")


def _numbers_or_states(column: pd.Series, label: str) -> pd.Series:
    if column.dtype.kind in "Mmc":
        raise UsageError(f"{label} holds {column.dtype} values. Give numbers or states, or leave it out.")
    if pd.api.types.is_numeric_dtype(column) or (read := read_column(column)).kind == "state":
        return column
    return pd.Series(read.values, column.index)


def _problem(frame: pd.DataFrame, target: pd.Series) -> Problem:
    problem = make_problem(frame.set_axis(range(frame.shape[1]), axis=1), target)
    missing = np.flatnonzero(np.isnan(problem.y))
    if len(missing):
        raise DataError(
            f"y is missing or infinite in {len(missing)} rows, first at position {missing[0]}. Drop them."
        )
    if problem.classes is not None and len(problem.classes) > MAX_CLASSES:
        raise DataError(f"y has {len(problem.classes)} classes, and at most {MAX_CLASSES} are allowed.")
    return problem


def _splits(cv: Any, frame: pd.DataFrame, target: pd.Series) -> list[Split]:
    if cv is None:
        return blocked_folds(len(frame))
    try:
        pairs = [(train, test) for train, test in (cv.split(frame, target) if hasattr(cv, "split") else cv)]
    except (TypeError, ValueError) as error:
        raise UsageError(f"cv must be None, a splitter, or a list of (train, test) pairs: {error}") from error
    if not pairs:
        raise UsageError("cv gave no (train, test) pairs.")
    splits = [(_rows(train, len(frame)), _rows(test, len(frame))) for train, test in pairs]
    for split_idx, (train, test) in enumerate(splits):
        if np.isin(test, train).any():
            raise UsageError(f"Pair {split_idx} of cv tests on rows that it trains on.")
    return splits


def _rows(given: Any, n_rows: int) -> Indices:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    are_positions = rows.ndim == 1 and len(rows) and rows.dtype.kind in "iu"
    if not (are_positions and rows.min() >= 0 and rows.max() < n_rows):
        raise UsageError(
            f"Each half of a pair in cv must list one or more row positions from 0 to {n_rows - 1}."
        )
    return np.sort(rows).astype(np.intp)
