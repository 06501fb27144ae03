"""Files that a user names, read together as one source."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.draft import Draft, make_draft
from plantrank_connectors.files.finish import to_columns, to_samples
from plantrank_connectors.files.formats import about, load, read_grid
from plantrank_connectors.files.grid import Remarks, quote
from plantrank_connectors.files.habits import Habits
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.files.timeline import keep_last
from plantrank_connectors.files.words import fold
from plantrank_connectors.samples import Samples, TagInfo, join_samples


@dataclass(frozen=True)
class FileData:
    samples: Samples | None
    rows: pd.DataFrame | None  # in place of `samples`, for files with no time column
    tags: tuple[TagInfo, ...]
    notes: tuple[str, ...]  # what was left out, and why


def read_files(paths: Sequence[Path], zone: ZoneInfo, options: FileFormat | None = None) -> FileData:
    """Where files overlap, the later one in `paths` counts. Raises SourceError if any cannot be read."""
    options = options or FileFormat()
    found = {str(path): _parse(Path(path), zone, options) for path in paths}
    drafts = {name: draft for name, draft in found.items() if draft}
    empty = [f"{name}: there are no rows of data" for name in found if name not in drafts]
    if not drafts:
        raise SourceError(empty[0] if empty else "no file was given")
    timed = {draft.timed: name for name, draft in drafts.items()}
    if len(timed) > 1:
        raise SourceError(f"{timed[True]} has a time column and {timed[False]} has none; set `time_column`")
    habits = Habits()
    habits.learn(list(drafts.values()), options)
    samples, rows = None, None
    if True in timed:
        samples, tags = _join_samples(drafts, habits, zone, options)
    else:
        rows = _join_rows(drafts, habits, options)
        units = {name: unit for draft in drafts.values() for name, unit in draft.units.items()}
        tags = tuple(TagInfo(name, units.get(name)) for name in rows.columns)
    notes = [
        f"{name}: {remark}"
        for name, one in drafts.items()
        for remark in one.remarks.problems + one.remarks.notes
    ]
    del found, drafts
    pa.default_memory_pool().release_unused()
    return FileData(samples, rows, tags, (*empty, *notes))


def _parse(path: Path, zone: ZoneInfo, options: FileFormat) -> Draft | None:
    remarks = Remarks()
    with about(str(path)):
        return make_draft(read_grid(load(path), options, remarks), zone, options, remarks)


def _join_samples(
    drafts: dict[str, Draft], habits: Habits, zone: ZoneInfo, options: FileFormat
) -> tuple[Samples, tuple[TagInfo, ...]]:
    parts: list[Samples] = []
    tags: list[TagInfo] = []
    pa.default_memory_pool().release_unused()  # the files' text
    for name, draft in drafts.items():
        with about(name):
            samples, its_tags = to_samples(draft, habits, zone, options)
        parts.append(samples)
        tags += its_tags
    return (parts[0] if len(parts) == 1 else keep_last(join_samples(parts))[0]), merge_tags(tags)


def merge_tags(tags: Sequence[TagInfo]) -> tuple[TagInfo, ...]:
    """Each tag once, with the last unit that was given for it."""
    merged: dict[str, TagInfo] = {}
    for tag in tags:
        if tag.unit or tag.name not in merged:
            merged[tag.name] = tag
    return tuple(merged.values())


def _join_rows(drafts: dict[str, Draft], habits: Habits, options: FileFormat) -> pd.DataFrame:
    """A column is numeric unless most of its cells are text. Text among numbers is a missing value."""
    parts = []
    for name, draft in drafts.items():
        with about(name):
            parts.append(to_columns(draft, habits, options))
    numbers, texts = (pd.concat(frames, ignore_index=True) for frames in zip(*parts, strict=True))
    rows = numbers.where(np.isfinite(numbers))
    notes = next(iter(drafts.values())).remarks.notes
    for name in rows.columns:
        text = texts[name].dropna()
        if len(text) > rows[name].count() and rows[name].nunique() <= text.nunique():
            spelled = rows[name].map("{:g}".format, na_action="ignore").astype("str")
            usual = {fold(state): state for state in reversed(text.value_counts().index)}
            states = text.map({state: usual[fold(state)] for state in text.unique()})
            rows[name] = states.reindex(rows.index).fillna(spelled).astype("category")
        elif len(text):
            notes.append(
                f"column {quote(name)}: {len(text):,} cells such as {quote(text.iloc[0])} count as missing"
            )
    return rows
