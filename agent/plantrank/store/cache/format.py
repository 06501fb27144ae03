"""What the sample cache keeps on disk. This is users' data: a change here needs a new `FORMAT`.

`manifest.json` names every other file, directly or through a page. Those files never change.
A page is one week of one source, and says where each tag's samples lie in the Parquet files.
Times are microseconds since 1970, in UTC.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from plantrank.table.spans import Span
from plantrank_connectors.connector import Cursor

FORMAT = 1
ROW_GROUP = 32_768  # rows in each of a Parquet file's groups but the last


class Entry(NamedTuple):
    """One tag's samples in one week: a run of rows in time order."""

    file: str  # empty once the samples are all gone
    offset: int
    rows: int
    first: int
    last: int
    changes: tuple[tuple[int, int], ...]  # (revision, the earliest time that it changed)


NO_ENTRY = Entry("", 0, 0, 0, 0, ())

Page: TypeAlias = dict[str, Entry]


class KnownTag(NamedTuple):
    unit: str | None
    interpolation: Literal["step", "linear"] | None


Catalog: TypeAlias = dict[str, KnownTag]


@dataclass
class TagRecord:
    weeks: list[Span] = field(default_factory=list)  # those with samples
    answered: list[Span] = field(default_factory=list)  # a historian gave all that it had at the time
    covered: list[Span] = field(default_factory=list)  # ... and had already moved past the span


@dataclass
class Receipt:
    """The latest delivery from one origin, such as a dropped file."""

    origin: int  # as in the samples' `origin` column, where 0 is a historian
    span: Span
    problems: tuple[str, ...]


@dataclass
class Inbox:
    """What a source with no history of its own has delivered."""

    cursor: Cursor | None = None
    receipts: dict[str, Receipt] = field(default_factory=dict)
    problems: tuple[str, ...] = ()  # of what could not be read at all, at the last look


@dataclass
class SourceRecord:
    reading: str = ""  # a digest of the settings that a historian was read with
    catalog: str = ""  # the file of every tag that the source has ever named
    inbox: str = ""  # a file; empty for a historian
    pages: dict[int, tuple[str, int]] = field(default_factory=dict)  # by week: (file, revision)
    tags: dict[str, TagRecord] = field(default_factory=dict)
    discards_history: bool = False  # a historian was seen to drop samples that the cache holds


@dataclass
class Manifest:
    format: int = FORMAT
    generation: int = 0  # counts commits
    revision: int = 0  # counts the commits that changed samples
    sources: dict[str, SourceRecord] = field(default_factory=dict)
    trash: list[str] = field(default_factory=list)  # files no longer named, and perhaps not yet deleted
