"""Series averaged down to the few hundred points that a chart can show."""

from datetime import datetime

import numpy as np

from plantrank.model.encoding import as_number
from plantrank.model.problem import Floats, Indices, is_state
from plantrank.table.table import Table
from plantrank_reports.result import Finding, Trace

_POINTS = 336


def trace_of(table: Table, tag: str, values: Floats, expected: Floats | None = None) -> Trace | None:
    """`values` and `expected` have the table's rows."""
    if table.interval is None or not len(values):
        return None
    starts = np.arange(0, len(values), -(-len(values) // _POINTS))
    times: list[datetime] = list(table.frame.index[starts].to_pydatetime())
    actual = _averages(values, starts)
    if expected is None:
        return Trace(tag=tag, times=times, values=listed(actual))
    # The gap between the lines is the mean residual, even where only some of a point's rows were judged.
    gap = _averages(expected - values, starts)
    return Trace(tag=tag, times=times, values=listed(actual), expected=listed(actual + gap))


def running_values(table: Table, tag: str, state: str | None = None) -> Floats:
    return np.where(table.running, as_number(table.frame[tag], state), np.nan)


def with_trace(finding: Finding, unmasked: Table) -> Finding:
    """An instrument finding gets the plot of its first tag."""
    tag = finding.tags[0] if finding.fault else None
    if finding.fault is None or tag not in unmasked.frame or is_state(unmasked.frame[tag]):
        return finding
    trace = trace_of(unmasked, finding.tags[0], as_number(unmasked.frame[tag], None))
    return finding.model_copy(update={"fault": finding.fault.model_copy(update={"trace": trace})})


def _averages(values: Floats, starts: Indices) -> Floats:
    counts = np.add.reduceat(np.isfinite(values).astype(int), starts)
    return np.add.reduceat(np.nan_to_num(values), starts) / np.where(counts, counts, np.nan)


def listed(values: Floats) -> list[float | None]:
    return [None if value != value else float(f"{value:.7g}") for value in values.tolist()]
