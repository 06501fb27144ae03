"""Joins tables that were built for successive spans of time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from plantrank.table.frames import read_column
from plantrank.table.readings import as_cells
from plantrank.table.table import COUNT_FIELDS, Table, TagFacts


def join_tables(tables: Sequence[Table]) -> Table:
    """Tables from `build_table`, with one spec, each starting where the one before it ends.

    Their bounds must be starts of rows (`Clock.floor`), except the first and the last.
    """
    parts = list(_without_revived_holds(tables))
    latest = parts[-1]
    counts: dict[str, Any] = {name: pd.concat([getattr(p, name) for p in parts]) for name in COUNT_FIELDS}
    numbers = [name for name in latest.frame if all(part.tags[name].kind != "state" for part in parts)]
    blocks = [
        (part.frame if len(numbers) == part.frame.shape[1] else part.frame[numbers]).to_numpy(float).T
        for part in parts
    ]
    values = dict(zip(numbers, np.hstack(blocks), strict=True))
    has_values = dict(
        zip(numbers, np.transpose([~np.isnan(block).all(axis=1) for block in blocks]), strict=True)
    )
    columns, tags = {}, {}
    for name in latest.frame.columns:
        if name in values:
            columns[name], tags[name] = values[name], _joined_facts(name, parts, has_values[name])
            continue
        columns[name], tags[name] = _join_states(name, parts)
        if tags[name].kind != "state":
            worded = np.repeat([p.tags[name].kind == "state" for p in parts], [len(p.frame) for p in parts])
            counts["bad_counts"][name] = counts["bad_counts"][name].mask(
                worded, counts["sample_counts"][name]
            )
    return replace(
        latest,
        frame=pd.DataFrame(columns, counts["sample_counts"].index),
        tags=tags,
        running=np.concatenate([part.running for part in parts]),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        seams={},
        **counts,
    )


def _without_revived_holds(tables: Sequence[Table]) -> Iterator[Table]:
    """A table that sees only a dead tag's last sample takes it for a setpoint. Earlier ones know better."""
    lapsed: set[str] = set()
    for table in tables:
        if lapsed:
            table = replace(table, frame=table.frame.copy(), running=table.running.copy())
        for seam in (table.seams[tag] for tag in lapsed & table.seams.keys()):
            table.frame.iloc[: seam.first_sample, table.frame.columns.get_indexer(seam.columns)] = np.nan
            table.running[: seam.first_sample] &= not seam.in_filter
        lapsed = {
            tag
            for tag, seam in table.seams.items()
            if seam.lapse < len(table.frame) or (tag in lapsed and seam.first_sample == len(table.frame))
        }
        yield table


def _joined_facts(name: str, parts: Sequence[Table], has_values: Iterable[bool]) -> TagFacts:
    """Those of the latest table that has a value of the tag, with the notes of all."""
    facts = [parts[-1], *compress(parts, has_values)][-1].tags[name]
    return replace(facts, notes=tuple(dict.fromkeys(note for p in parts for note in p.tags[name].notes)))


def _join_states(name: str, parts: Sequence[Table]) -> tuple[Any, TagFacts]:
    """A tag that is a state in at least one table."""
    columns = [part.frame[name] for part in parts]
    facts = _joined_facts(name, parts, [column.notna().any() for column in columns])
    worded = [part.tags[name].kind == "state" for part in parts]
    cells = (
        pd.Series(union_categoricals(columns))
        if all(worded)
        else pd.concat(c.astype(object) for c in columns)
    )
    joined = read_column(cells)
    if any(part.tags[name].free_text for part in parts) and not (joined.kind == "number" and cells.count()):
        joined = replace(joined, values=np.full(len(cells), np.nan), kind="state", states=(), free_text=True)
    facts = replace(facts, kind=joined.kind, free_text=joined.free_text)
    return as_cells(joined.values, joined.kind, joined.states), facts
