"""A table as its user sees it: what the models are given, and why the rest is missing."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

import numpy as np

from plantrank.config.plant import Config
from plantrank.errors import UsageError
from plantrank.findings.watch import habits_start
from plantrank.ingest.plant_data import PlantData
from plantrank.table.arrays import stretches
from plantrank.table.prepare import Prepared, prepare
from plantrank.table.rows import model_rows
from plantrank.table.table import Table
from plantrank_reports.formats import count

_SPANS_SHOWN = 5
_PROBLEMS = {"frozen": "frozen", "vanished": "missing", "bad": "bad", "out_of_range": "out of range"}


def modelled_table(config: Config, kpi: str, start: datetime, end: datetime, *, raw: bool = False) -> Table:
    """Unless `raw`, stopped rows and faulty stretches are empty, and the table's notes list them."""
    if start >= end:
        raise UsageError("--from must be before --to")
    data, since = PlantData(config), habits_start(start, config.kpis[kpi], config.clock)
    data.sync(kpi, since, end)
    table, notes = data.table(kpi, since, end), data.notes(kpi, start, end)
    if raw:
        return replace(table.between(start, end), notes=notes)
    prepared = prepare(table)
    shown = prepared.table.between(start, end)
    left_out = model_rows(shown).left_out if shown.frame[shown.target][shown.running].notna().any() else None
    notes += (*_stop_notes(shown), *_fault_notes(prepared, start))
    if left_out is None:
        notes += (f"{shown.target} has no usable value in this period, so the models see none of it",)
    notes += tuple(f"{tag} is left out of the models: {why}" for tag, why in (left_out or {}).items())
    frame = shown.frame.copy()
    frame.loc[~shown.running] = np.nan
    return replace(shown, frame=frame, notes=notes)


def _stop_notes(table: Table) -> list[str]:
    if table.running.all():
        return []
    why = "the running filter rejects them" if table.filtered else "the plant was stopped"
    spans = _spans(table, map(slice, *stretches(~table.running)))
    return [f"{count(int((~table.running).sum()), 'row')} left empty because {why}: {spans}"]


def _fault_notes(prepared: Prepared, start: datetime) -> list[str]:
    first = prepared.table.frame.index.searchsorted(start)
    faults: dict[tuple[str, str], list[slice]] = {}
    for fault in prepared.faults:
        if fault.rows.stop > first:
            faults.setdefault((fault.tag, fault.problem), []).append(fault.rows)
    return [
        f"{tag} is left empty where it was {_PROBLEMS[problem]}: {_spans(prepared.table, spans)}"
        for (tag, problem), spans in faults.items()
    ]


def _spans(table: Table, spans: Iterable[slice]) -> str:
    """By their first and last rows, as the `time` column has them."""
    index = table.frame.index
    told = [
        f"{index[rows.start]:%Y-%m-%dT%H:%M:%SZ} to {index[rows.stop - 1]:%Y-%m-%dT%H:%M:%SZ}"
        for rows in spans
    ]
    more = f", and {len(told) - _SPANS_SHOWN:,} more" if len(told) > _SPANS_SHOWN else ""
    return ", ".join(told[:_SPANS_SHOWN]) + more
