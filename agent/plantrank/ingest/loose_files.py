"""The table of files that a user names, with no config and no cache."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plantrank.config.clock import Clock
from plantrank.errors import UsageError
from plantrank.ingest.names import TagNames
from plantrank.ingest.target import Target, find_target, is_called_quality
from plantrank.table.build import table_from_samples
from plantrank.table.columns import Column
from plantrank.table.formulas import formula_column
from plantrank.table.frames import table_from_frame
from plantrank.table.table import COUNT_FIELDS, Table
from plantrank_connectors.files.folder import list_drops
from plantrank_connectors.files.reader import read_files
from plantrank_connectors.files.settings import FileFormat


def table_from_files(
    paths: Sequence[Path], target: str | None, clock: Clock, interval: timedelta | None, options: FileFormat
) -> Table:
    """`target` is a tag or a formula."""
    if target and is_called_quality(target) and options.quality_column is options.good_quality is None:
        options = options.model_copy(update={"quality_column": ""})
    data = read_files([file for path in paths for file in _files_in(path)], clock.zone, options)
    names = TagNames({"files": [tag.name for tag in data.tags]}, {})
    found = None if target is None else find_target(target, names)
    paced_by = found.tags[0] if found else None
    if data.rows is None:
        table = table_from_samples(data.samples, data.tags, paced_by, clock, interval)
    elif interval is not None:
        raise UsageError("--interval needs times, and no column holds any; if one does, give --time-column")
    else:
        table = table_from_frame(data.rows, paced_by or data.rows.columns[0])
        units = {tag.name: tag.unit for tag in data.tags}
        table = replace(
            table, tags={tag: replace(facts, unit=units.get(tag)) for tag, facts in table.tags.items()}
        )
    if found and found.inputs:
        table = _with_formula(table, found)
    return replace(table, notes=(*data.notes, *table.notes))


def _with_formula(table: Table, target: Target) -> Table:
    """The table with one more column, as its target."""
    counted = [name for name in COUNT_FIELDS if getattr(table, name) is not None]

    def column_of(tag: str) -> Column:
        cells, counts = table.frame[tag], np.zeros((len(COUNT_FIELDS), len(table.frame)), np.int64)
        for place, name in enumerate(counted):
            counts[place] = getattr(table, name)[tag]
        if table.tags[tag].kind != "state":
            return Column(cells.to_numpy(), counts, table.tags[tag])
        codes = cells.cat.codes.where(cells.notna()).to_numpy(float)
        return Column(codes, counts, table.tags[tag], tuple(cells.cat.categories))

    made = formula_column(target.name, {target.name: target.settings}, column_of)
    frames: dict[str, Any] = {
        name: pd.concat([getattr(table, name), pd.Series(cells, table.frame.index, name=target.name)], axis=1)
        for name, cells in zip(("frame", *counted), (made.values, *made.counts), strict=False)
    }
    return replace(table, target=target.name, tags=table.tags | {target.name: made.facts}, **frames)


def _files_in(path: Path) -> list[Path]:
    """A folder's files, or a pattern's, which Windows leaves to the program."""
    found = [] if path.is_file() else sorted(drop.path for drop in list_drops(str(path), Path()))
    return found or [path]
