"""The table of files that a user names, with no config and no cache."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from plantrank.config.clock import Clock
from plantrank.errors import UsageError
from plantrank.ingest.names import TagNames
from plantrank.table.build import table_from_samples
from plantrank.table.frames import table_from_frame
from plantrank.table.table import Table
from plantrank_connectors.files.folder import list_drops
from plantrank_connectors.files.reader import read_files
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.spelling.roles import QUALITY, suggests


def table_from_files(
    paths: Sequence[Path], target: str | None, clock: Clock, interval: timedelta | None, options: FileFormat
) -> Table:
    if target and suggests(QUALITY, target) and options.quality_column is options.good_quality is None:
        options = options.model_copy(update={"quality_column": ""})  # a product's quality, not a sample's
    data = read_files([file for path in paths for file in _files_in(path)], clock.zone, options)
    if target is not None:
        target = TagNames({"files": [tag.name for tag in data.tags]}, {}).find(target).tag
    if data.rows is None:
        table = table_from_samples(data.samples, data.tags, target, clock, interval)
    elif interval is not None:
        raise UsageError("--interval needs times, and no column holds any; if one does, give --time-column")
    else:
        table = table_from_frame(data.rows, target or data.rows.columns[0])
        units = {tag.name: tag.unit for tag in data.tags}
        table = replace(
            table, tags={tag: replace(facts, unit=units.get(tag)) for tag, facts in table.tags.items()}
        )
    return replace(table, notes=(*data.notes, *table.notes))


def _files_in(path: Path) -> list[Path]:
    """A folder's files, or a pattern's, which Windows leaves to the program."""
    found = [] if path.is_file() else sorted(drop.path for drop in list_drops(str(path), Path()))
    return found or [path]
