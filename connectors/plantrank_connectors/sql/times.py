"""The forms that a time column takes: how to compare with each in SQL, and how to read it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from statistics import median_low
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from plantrank_connectors.cells import TIME
from plantrank_connectors.errors import SourceError
from plantrank_connectors.remote import EARLIEST
from plantrank_connectors.spelling.dates import EPOCH_SECONDS
from plantrank_connectors.wall_clock import Times, in_second_pass, wall_to_utc

TimeRange = tuple[datetime, datetime]
Parsed = tuple[Times, NDArray[np.bool_]]  # the times, and which of them are wall-clock times

_NAIVE = pa.timestamp("us")
_SECOND = timedelta(seconds=1)
_CLOCK_CHANGE = timedelta(hours=3)  # takes in both passes of a repeated hour
_ANY_OFFSET = timedelta(hours=15)
_REACHES = [timedelta(days=days) for days in (2, 32, 400)]
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$"


def whole_days(span: TimeRange) -> TimeRange:
    """UTC midnights that enclose the span, whatever zone they are then taken to be in."""
    start, end = span[0] - _ANY_OFFSET, span[1] + _ANY_OFFSET + timedelta(days=1)
    return max(_midnight(start), EARLIEST), _midnight(end)


def _midnight(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def widening(origin: datetime, limit: datetime) -> Iterator[TimeRange]:
    """Ever longer spans from `origin` to `limit`, so that a search reads little if it ends early."""
    sign = 1 if limit > origin else -1
    edges = [origin, *(origin + sign * reach for reach in _REACHES if reach < abs(limit - origin)), limit]
    for near, far in pairwise(edges):
        yield min(near, far), max(near, far)


class TimeForm(ABC):
    sortable: ClassVar[bool] = True  # whether SQL's order is the order in time

    @abstractmethod
    def spell(self, time: datetime) -> Any:
        """A value that SQL can compare with the column."""

    def bounds(self, span: TimeRange) -> tuple[Any, Any]:
        """Values between which all of the span's rows lie, and perhaps more."""
        return self.spell(span[0]), self.spell(span[1] + _SECOND)  # some take only whole seconds

    @abstractmethod
    def parse(self, cells: Sequence[Any]) -> Parsed: ...


@dataclass(frozen=True)
class Instants(TimeForm):
    bare: bool = False  # in UTC, but neither given nor taken with a zone

    def spell(self, time: datetime) -> datetime:
        return time.astimezone(UTC).replace(tzinfo=None if self.bare else UTC)

    def parse(self, cells: Sequence[Any]) -> Parsed:
        return pa.array(cells, TIME).to_numpy(), np.zeros(len(cells), bool)


@dataclass(frozen=True)
class WallClock(TimeForm):
    zone: ZoneInfo

    def spell(self, time: datetime) -> datetime:
        return time.astimezone(self.zone).replace(tzinfo=None)

    def bounds(self, span: TimeRange) -> tuple[Any, Any]:
        return self.spell(span[0]) - _CLOCK_CHANGE, self.spell(span[1]) + _CLOCK_CHANGE

    def parse(self, cells: Sequence[Any]) -> Parsed:
        return pa.array(cells).cast(_NAIVE).to_numpy(), np.ones(len(cells), bool)


@dataclass(frozen=True)
class Epoch(TimeForm):
    per_second: int

    def spell(self, time: datetime) -> int:
        return (time - EARLIEST) // _SECOND * self.per_second

    def parse(self, cells: Sequence[Any]) -> Parsed:
        counts = np.array(cells)
        if counts.dtype.kind == "i":
            seconds, rest = np.divmod(counts, self.per_second)
            micros = seconds * 10**6 + rest * 10**6 // self.per_second
        else:
            micros = np.round(counts.astype(float) * (10**6 / self.per_second))
        return micros.astype("datetime64[us]"), np.zeros(len(cells), bool)


@dataclass(frozen=True)
class IsoText(TimeForm):
    def spell(self, time: datetime) -> str:
        return time.date().isoformat()  # sorts rightly beside every spelling of the time of day

    def bounds(self, span: TimeRange) -> tuple[Any, Any]:
        return super().bounds(whole_days(span))

    def parse(self, cells: Sequence[Any]) -> Parsed:
        is_wall = not re.search(_ISO_OFFSET, str(cells[0]))
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError):  # it needs plain spellings, all zoned or none
            quick = pa.array(cells, pa.string()).cast(_NAIVE if is_wall else TIME)
            return quick.to_numpy(), np.full(len(cells), is_wall)
        positions, texts = _distinct_texts(cells)
        times = pd.to_datetime(
            texts.where(texts.str.match(_ISO_DATE)), format="ISO8601", utc=True, errors="coerce"
        )
        advice = 'is not ISO 8601; set time_format, such as "%d/%m/%Y %H:%M"'
        return _checked(times, texts, advice)[positions], ~texts.str.contains(_ISO_OFFSET)[positions]


@dataclass(frozen=True)
class PatternText(IsoText):
    pattern: str
    sortable = False

    def parse(self, cells: Sequence[Any]) -> Parsed:
        positions, texts = _distinct_texts(cells)
        times = pd.to_datetime(texts, format=self.pattern, utc=True, errors="coerce")
        checked = _checked(times, texts, f"does not match time_format {self.pattern!r}")
        return checked[positions], np.full(len(cells), "%z" not in self.pattern)


def _distinct_texts(cells: Sequence[Any]) -> tuple[NDArray[np.intp], pd.Index]:
    positions, distinct = pd.factorize(np.array(cells, dtype=object))
    return positions, pd.Index(distinct).astype(str).str.strip()


def _checked(times: pd.DatetimeIndex, texts: pd.Index, problem: str) -> Times:
    if times.hasnans:
        raise SourceError(f"the time {texts[times.isna()][0][:60]!r} {problem}")
    return times.tz_convert(None).as_unit("us").to_numpy()


def form_of(examples: Sequence[Any], column: str, zone: ZoneInfo) -> TimeForm:
    """The form of a column, from some of its values."""
    if dates := [cell for cell in examples if isinstance(cell, date)]:
        return Instants() if getattr(dates[0], "tzinfo", None) else WallClock(zone)
    if texts := [cell for cell in examples if isinstance(cell, str) and cell.strip()]:
        IsoText().parse(texts)  # SQL would compare any other spelling wrongly, and say nothing
        return IsoText()
    if numbers := [cell for cell in examples if isinstance(cell, int | float | Decimal)]:
        for per_second in (1, 10**3, 10**6, 10**9):
            if EPOCH_SECONDS[0] <= median_low(numbers) / per_second < EPOCH_SECONDS[1]:
                return Epoch(per_second)
    raise SourceError(
        f"time_column {column!r} holds {str(examples[-1])[:60]!r}, which is no date and time, ISO 8601 text "
        "or count of seconds (or ms, µs, ns) since 1970; convert it in a query"
    )


def to_utc(
    parsed: Sequence[Parsed], zone: ZoneInfo, series: NDArray[np.integer] | None = None
) -> tuple[Times, NDArray[np.bool_]]:
    """The UTC times of an answer's batches, and the rows that may be in either pass of a repeated hour."""
    times, is_wall = (np.concatenate(part) for part in zip(*parsed, strict=True))
    utc = times.copy()
    utc[is_wall] = wall_to_utc(times[is_wall], zone, None if series is None else series[is_wall])
    untold = np.isnat(utc)
    utc[untold] = in_second_pass(times[untold], zone)
    if len(skipped := times[np.isnat(utc)]):
        raise SourceError(
            f"there are rows at {skipped[0].item():%Y-%m-%d %H:%M}, when clocks in {zone.key} skip an hour. "
            'Set the source\'s timezone to that of its clock: "UTC", or "Etc/GMT-1" for UTC+1 all year'
        )
    return utc, untold
