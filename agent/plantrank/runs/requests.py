"""What a KPI can be asked to do, and the events that report on the work. All of them cross processes."""

from dataclasses import dataclass
from datetime import datetime

from plantrank.store.health import Attempt


@dataclass(frozen=True)
class Run:
    end: datetime
    refresh: bool
    give_up: float  # on a source that lags, by `time.monotonic`


@dataclass(frozen=True)
class Backfill:
    ends: list[datetime]
    refresh: bool


@dataclass(frozen=True)
class Scheduled:
    """The window that is due, and those that were missed."""

    end: datetime


@dataclass(frozen=True)
class Progress:
    kpi: str
    done: int = 0
    total: int = 0  # windows; it changes as the work is found


@dataclass(frozen=True)
class Finished:
    kpi: str
    attempt: Attempt


@dataclass(frozen=True)
class Writing:
    """The mail has gone, and reports that were missing are still being written."""


@dataclass(frozen=True)
class Problem:
    """Of no one KPI: undelivered mail, for example."""

    message: str


Request = Run | Backfill | Scheduled
Event = Progress | Finished | Writing | Problem
