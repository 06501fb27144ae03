"""One tag's column, while a table is being built."""

from dataclasses import dataclass

import numpy as np

from plantrank.config.tags import TagSettings
from plantrank.table.arrays import Floats, Integers
from plantrank.table.spans import FOREVER
from plantrank.table.table import TagFacts


@dataclass(frozen=True)
class Column:
    values: Floats  # for a state tag, positions in `states`
    counts: Integers  # (3, rows): samples, bad ones, and those out of range
    facts: TagFacts
    states: tuple[str, ...] = ()
    results: Floats | None = None  # of a lab tag: only in the rows where a result came
    lapse: int = FOREVER  # the first row after the hold of the last sample


def declared_facts(name: str, settings: TagSettings, source_unit: str | None = None) -> TagFacts:
    unit = settings.unit or source_unit
    return TagFacts(
        label=settings.label or name,
        kind=settings.kind or "number",
        unit=f"{unit}/h" if unit and settings.kind == "counter" else unit,
        role=settings.role,
        hold=settings.max_hold,
        delay=settings.delay if "delay" in settings.model_fields_set else None,
        check_frozen=settings.check_frozen,
    )


def empty_column(facts: TagFacts, n_rows: int) -> Column:
    nothing = np.full(n_rows, np.nan)
    counts = np.zeros((3, n_rows), dtype=np.int64)
    return Column(nothing, counts, facts, results=nothing if facts.kind == "lab" else None)
