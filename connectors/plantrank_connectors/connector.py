"""What a connector does. It holds no state: the caller keeps the cursor and the cache."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Literal, TypeAlias

from plantrank_connectors.samples import Samples, TagInfo

Cursor: TypeAlias = dict[str, Any]  # plain JSON


@dataclass(frozen=True)
class Delivery:
    """Samples that arrived, or were corrected, since a cursor: one dropped file, for example.

    They replace each of their tags' earlier samples at the same times.
    """

    origin: str  # for messages: the file's name
    samples: Samples
    tags: tuple[TagInfo, ...]
    cursor: Cursor | None  # to keep once the samples are safely kept. None: a later delivery brings it.
    problems: tuple[str, ...] = ()  # what could not be read, each naming its cause and place
    # When `origin` comes again. "changed": rows that were taken out of it go. "reread": it is the same,
    # but understood differently, so all that it gave last time goes.
    again: Literal["changed", "reread"] | None = None


class Connector(ABC):
    """Every method raises `SourceError` rather than return part of an answer. Times are aware."""

    # True: a historian, asked again for any span through `read`. False: its data may be gone
    # tomorrow, so the caller keeps all that `changes` delivers.
    keeps_history: ClassVar[bool] = True

    @abstractmethod
    def list_tags(self) -> list[TagInfo]: ...

    def list_recent_tags(self, since: datetime) -> list[TagInfo]:
        """At least the tags that have a sample since then. Quicker where listing all means a scan."""
        return self.list_tags()

    @abstractmethod
    def extent(self, tags: Sequence[str]) -> tuple[datetime, datetime] | None:
        """The times of the first and last sample of these tags, or None when they have none."""

    @abstractmethod
    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Samples:
        """Every sample in [start, end), and each tag's last sample before `start`, good or bad."""

    def changes(self, cursor: Cursor | None) -> Iterator[Delivery]:
        """What changed since `cursor`, oldest first. A historian cannot tell: see `overlap`."""
        return iter(())
