"""Files that a user names, read together as one source."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.drafts.draft import make_draft
from plantrank_connectors.files.drafts.finish import to_rows, to_samples
from plantrank_connectors.files.drafts.habits import Habits
from plantrank_connectors.files.drafts.overlaps import Periods
from plantrank_connectors.files.formats.grid import Grid
from plantrank_connectors.files.formats.unpacking import about, is_plain_text, load, read_grid
from plantrank_connectors.files.line_ends import CUT_LINE, others_end_lines, whole_lines
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.samples import Samples, TagInfo, join_samples, keep_last


@dataclass(frozen=True)
class FileData:
    samples: Samples | None
    rows: pd.DataFrame | None  # in place of `samples`, for files with no time column
    tags: tuple[TagInfo, ...]
    notes: tuple[str, ...]  # what was left out, and why


def read_files(paths: Sequence[Path], zone: ZoneInfo, options: FileFormat | None = None) -> FileData:
    """Where files overlap, the later one in `paths` counts. Raises SourceError if any cannot be read."""
    options = options or FileFormat()
    drafts, notes = {}, []
    for path in paths:
        with about(name := str(path)):
            if draft := make_draft(name, _read_grid(path, paths, options), zone, options):
                drafts[name] = draft
            else:
                notes.append(f"{name}: there are no rows of data")
    if not drafts:
        raise SourceError(notes[0] if notes else "no file was given")
    timed = {draft.timed: name for name, draft in drafts.items()}
    if len(timed) > 1:
        raise SourceError(f"{timed[True]} has a time column and {timed[False]} has none; set `time_column`")
    habits = Habits()
    habits.learn(list(drafts.values()))
    pa.default_memory_pool().release_unused()  # the files' text
    parts: dict[str, Any] = {}
    periods = Periods({}, parts.get)
    for name, draft in drafts.items():
        with about(name):
            parts[name] = to_samples(draft, habits) if draft.timed else to_rows(draft, habits)
            if draft.timed and len(drafts) > 1 and options.file_tag != "":
                periods.admit(name, parts[name])
        notes += [f"{name}: {remark}" for remark in draft.remarks.problems + draft.remarks.notes]
    tags = merge_tags([tag for draft in drafts.values() for tag in habits.tags_of(draft)])
    del drafts, draft
    pa.default_memory_pool().release_unused()
    if True in timed:
        samples = keep_last(join_samples(parts.values())) if len(parts) > 1 else next(iter(parts.values()))
        return FileData(samples, None, tags, tuple(notes))
    return FileData(None, pd.concat(parts.values(), ignore_index=True), tags, tuple(notes))


def _read_grid(path: Path, paths: Sequence[Path], options: FileFormat) -> Grid:
    data = load(path)
    whole = whole_lines(data) if is_plain_text(data) else data
    if len(whole) == len(data) or not others_end_lines(path, paths):
        return read_grid(data, options)
    grid = read_grid(whole, options)
    grid.remarks.problems.append(CUT_LINE)
    return grid


def merge_tags(tags: Sequence[TagInfo]) -> tuple[TagInfo, ...]:
    """Each tag once, with the last unit that was given for it."""
    merged: dict[str, TagInfo] = {}
    for tag in tags:
        if tag.unit or tag.name not in merged:
            merged[tag.name] = tag
    return tuple(merged.values())
