"""The rows and columns that the models see."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta
from math import ceil

import numpy as np
import pandas as pd

from plantrank.errors import DataError
from plantrank.table.arrays import Flags, Floats, Integers, rows_since
from plantrank.table.row_labels import MAX_MODEL_STATES, why_a_label
from plantrank.table.table import MAX_STATES, Table
from plantrank_connectors.durations import CalendarDays, format_duration
from plantrank_reports.result import NoDataCause

MIN_ROWS = 50  # of the target, for a ranking
MIN_COVERAGE = 0.2
_FEW_LEVELS = 8  # a KPI with no more values than this steps between them, like a count


@dataclass(frozen=True)
class ModelRows:
    """Rows at an even pace, with the table's index. Both are empty where the plant was not running."""

    frame: pd.DataFrame
    target: pd.Series  # also empty before the first row that counts
    columns_of: dict[str, list[str]]  # by tag
    left_out: dict[str, str]  # the reason, by tag
    stride: int  # the table's rows to one of these: over 1 for a KPI that is measured only now and then

    @property
    def values(self) -> pd.Series:
        return self.target.dropna()


def model_rows(
    table: Table, first: int = 0, *, keep_all: bool = False, stride: int | None = None
) -> ModelRows:
    """The rows before `first` only supply the tags' past.

    `keep_all` keeps the tags that are constant or poorly covered in the rows that count.
    A `stride` keeps the pace of a model that was learnt from other rows.
    """
    target = _target(table)
    measured = np.flatnonzero(table.running & (target.notna() if stride == 1 else _is_new_value(target)))
    is_lab = table.tags[table.target].kind == "lab"
    stride = stride or (int(np.median(np.diff(measured))) if len(measured) > 1 else 1)
    rows = measured if is_lab or stride > 1 else np.arange(len(target))
    counts = np.isin(rows, measured[measured >= first])
    spans = _Spans.of(table, rows, stride if is_lab else 1)
    columns: dict[str, Floats | pd.Categorical] = {}
    columns_of: dict[str, list[str]] = {}
    left_out = {}
    for tag in table.frame.columns.drop(table.target):
        if reason := _reason_to_leave_out(table, tag, spans.anchor[counts], keep_all):
            left_out[tag] = reason
            continue
        columns_of[tag] = []
        for name, values in _features(table, tag, spans):
            while name in columns or (name != tag and name in table.tags):
                name += "'"
            columns[name] = values
            columns_of[tag].append(name)
    frame = pd.DataFrame(columns, table.frame.index[rows])
    return ModelRows(frame, target.iloc[rows].where(counts), columns_of, left_out, stride)


def _is_new_value(target: pd.Series) -> Flags:
    """A KPI that is held between readings has a value only where it changes.

    It is held when most of its values are repeated at once and never come back, as a coarse scale's would.
    """
    known = target.notna().to_numpy()
    if not pd.api.types.is_float_dtype(target) or known.sum() < 2:
        return known
    values = target.to_numpy()
    changes = known & (values != np.r_[np.nan, values[:-1]])
    repeated = np.mean((known & ~changes)[1:][changes[:-1]]) if changes[:-1].any() else 0.0
    n_distinct = len(np.unique(values[changes]))
    return changes if repeated > 0.5 and n_distinct > max(_FEW_LEVELS, changes.sum() / 2) else known


@dataclass(frozen=True)
class Unusable:
    """Why rows cannot be ranked."""

    cause: NoDataCause
    message: str


def why_unusable(table: Table, target: pd.Series, tags: Collection[str]) -> Unusable | None:
    """`target` and `tags` are what the models would get of `table`."""
    name, n_rows = table.tags[table.target].label, len(target)
    if not table.running.any() and len(table.running):
        return Unusable("stopped", "The plant was not running at any time in this window.")
    if not n_rows:
        return Unusable("empty", f"{name} has no usable value in this window.")
    if n_rows < MIN_ROWS:
        enough = window_for_rows(table, MIN_ROWS)
        advice = f' At this rate, window = "{format_duration(enough)}" would do.' if enough else ""
        few = f"{name} has only {n_rows} usable values in this window, and {MIN_ROWS} are needed."
        return Unusable("too_few", few + advice)
    if target.nunique() < 2:
        value = table.frame[table.target][table.running].dropna().iloc[0]
        still = f"{name} never changes from {value} in this window, so there is nothing to explain."
        return Unusable("constant", still)
    if not tags:
        return Unusable("no_tags", f"No tag besides {name} has usable, changing values in this window.")
    return None


def window_for_rows(table: Table, n_rows: int) -> timedelta | None:
    """The window, in whole weeks, that would hold `n_rows` values of the target at this table's pace.

    None where the table has too few to tell. A longer table than the window gives a surer answer.
    """
    present = np.flatnonzero(table.running & _is_new_value(table.frame[table.target]))
    if len(present) < 2 or table.interval is None:
        return None
    spacing = table.interval * float(present[-1] - present[0]) / (len(present) - 1)
    return CalendarDays(weeks=ceil(1.1 * n_rows * spacing / timedelta(weeks=1)))  # a tenth to spare


@dataclass(frozen=True)
class _Spans:
    """For each model row, the table's rows that explain it: `length` rows that end with `anchor`."""

    anchor: Integers  # negative where there is none
    length: int
    earliest: Integers  # the first row after the latest stop

    @classmethod
    def of(cls, table: Table, rows: Integers, length: int) -> "_Spans":
        anchor = rows
        facts = table.tags[table.target]
        if facts.kind == "lab":
            # Most of a result's own row comes after it, unless every row has results.
            anchor = rows - (length > 1) - table.rows_in(facts.delay or timedelta(0))
        since_stop = rows_since(~table.running)[np.maximum(anchor, 0)]
        return cls(np.where(since_stop > 0, anchor, -1), length, np.maximum(anchor - since_stop + 1, 0))

    def means(self, values: Floats) -> Floats:
        if self.length == 1:
            return np.where(self.anchor >= 0, values[self.anchor], np.nan)
        first, stop = np.maximum(self.anchor - self.length + 1, self.earliest), np.maximum(self.anchor + 1, 0)
        known = ~np.isnan(values)
        # Sums of each span on its own: a running total would carry a huge outlier's rounding onward.
        sums = np.add.reduceat(np.append(np.where(known, values, 0), 0), np.ravel([first, stop], "F"))[::2]
        seen = np.concatenate([[0], np.cumsum(known)])
        counts = np.where(self.anchor >= 0, seen[stop] - seen[first], 0)
        return np.divide(sums, counts, out=np.full(len(counts), np.nan), where=counts > 0)


def _target(table: Table) -> pd.Series:
    target, facts = table.frame[table.target], table.tags[table.target]
    if facts.kind == "state" and (facts.free_text or target.nunique() > MAX_MODEL_STATES):
        raise DataError(f"the target {table.target!r} is text with more than {MAX_MODEL_STATES} states")
    return target


def _reason_to_leave_out(table: Table, tag: str, rows: Integers, keep_all: bool) -> str | None:
    facts, cells = table.tags[tag], table.frame[tag].array[rows[rows >= 0]]
    column = np.where(cells.codes < 0, np.nan, cells.codes) if facts.kind == "state" else np.asarray(cells)
    column = column[~np.isnan(column)]
    if facts.free_text:
        return f"it has over {MAX_STATES:,} different texts, so it is free text or an ID"
    if reason := why_a_label(tag, table.frame[tag]):
        return reason
    if keep_all:
        return None
    if not len(column):
        return "it has no usable value"
    if len(column) < MIN_COVERAGE * len(rows):
        return f"it has a value in only {len(column) / len(rows):.0%} of the rows"
    if (column == column[0]).all():
        return "it never changes"
    return None


def _features(table: Table, tag: str, spans: _Spans) -> Iterator[tuple[str, Floats | pd.Categorical]]:
    column, kind = table.frame[tag], table.tags[tag].kind
    if kind == "state":
        yield tag, _longest_states(column.array, spans)
        return
    parts = {tag: column.to_numpy()}
    if kind == "angle":
        radians = np.radians(parts[tag])
        parts = {f"{tag} (sine)": np.sin(radians), f"{tag} (cosine)": np.cos(radians)}
    for name, values in parts.items():
        yield name, spans.means(values)


def _longest_states(states: pd.Categorical, spans: _Spans) -> pd.Categorical:
    if spans.length == 1 or states.isna().all():
        return states.take(np.maximum(spans.anchor, -1), allow_fill=True).remove_unused_categories()
    states = states.remove_unused_categories()
    shares = np.nan_to_num(
        [spans.means((states.codes == code) * 1.0) for code in range(len(states.categories))]
    )
    return pd.Categorical.from_codes(
        np.where(shares.any(axis=0), shares.argmax(axis=0), -1), states.categories
    )
