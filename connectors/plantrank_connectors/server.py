"""What the connectors to servers share: each call is one `pull`, over a connection of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.cells import as_text, keep_span
from plantrank_connectors.connector import Connector
from plantrank_connectors.quality import GoodQuality, is_good, require_some_good
from plantrank_connectors.remote import MAX_SAMPLES, Deadline, RemoteSettings, check_count, pull
from plantrank_connectors.samples import Samples, TagInfo, join_samples
from plantrank_connectors.settings import SourceContext

T = TypeVar("T")
SettingsT = TypeVar("SettingsT", bound=RemoteSettings)


class History(ABC):
    """What a server has recorded, asked for over one connection. No tag is given twice."""

    @abstractmethod
    def list_tags(self, since: datetime | None) -> list[TagInfo]:
        """All tags or, with `since`, at least those that have a sample since then."""

    @abstractmethod
    def ends(self, tags: Sequence[str]) -> Iterable[datetime]:
        """Some times of these tags' samples, among them the first and the last."""

    @abstractmethod
    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Iterable[Samples]:
        """At least the samples in [start, end) and each tag's last one before them, piece by piece."""

    def check_quality_scheme(self) -> None:  # noqa: B027 - only some servers leave the scheme to the user
        """After a read with nothing good in it, tell a wrong scheme from an outage by the other rows."""


class ServerConnector(Connector, Generic[SettingsT]):
    def __init__(self, settings: SettingsT, context: SourceContext) -> None:
        self.settings = settings
        self.context = context

    @abstractmethod
    def open(self, deadline: Deadline, password: str | None) -> AbstractContextManager[History]:
        """Connect and log in."""

    def list_tags(self) -> list[TagInfo]:
        return self._pull(lambda history: history.list_tags(None))

    def list_recent_tags(self, since: datetime) -> list[TagInfo]:
        return self._pull(lambda history: history.list_tags(since))

    def extent(self, tags: Sequence[str]) -> tuple[datetime, datetime] | None:
        times = self._pull(lambda history: list(history.ends(list(dict.fromkeys(tags)))))
        return (min(times), max(times)) if times else None

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Samples:
        def work(history: History) -> Samples:
            pieces, count = [], 0
            for piece in history.read(list(dict.fromkeys(tags)), start.astimezone(UTC), end.astimezone(UTC)):
                pieces.append(piece)
                check_count(count := count + len(piece), MAX_SAMPLES, "samples in one pull")
            samples = keep_span(join_samples(pieces), start, end)
            if len(samples) and not pc.any(samples["good"]).as_py():
                history.check_quality_scheme()
            return samples

        return self._pull(work)

    def _pull(self, work: Callable[[History], T]) -> T:
        def attempt(deadline: Deadline, password: str | None) -> T:
            with self.open(deadline, password) as history:
                return work(history)

        return pull(self.context, self.settings, attempt)


def are_good(codes: Sequence[Any], scheme: GoodQuality) -> pa.Array:
    """Whether each of a driver's quality codes is good."""
    is_good_code = {code: is_good(as_text(code), scheme) for code in set(codes)}
    return pa.array(np.fromiter(map(is_good_code.__getitem__, codes), bool, len(codes)))


def refuse_wrong_scheme(codes: Iterable[Any], scheme: GoodQuality, column: str) -> None:
    """Looks through a source's quality codes until one is good, and raises if none is."""
    bad = set()
    for code in map(as_text, codes):
        if is_good(code, scheme):
            return
        bad.add(code)
    require_some_good(pa.array(bad, pa.string()), scheme, f"column {column!r}")
