"""Which period counts as normal, cut into windows that do not overlap."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import BaseModel

from plantrank.config.clock import Clock
from plantrank.config.kpi import KpiSettings
from plantrank.findings.departure import MIN_HISTORY
from plantrank_reports.result import Period

_YEAR = timedelta(days=366)
_MOST_WINDOWS = 27
_MOST_ROWS = 200_000


class BaselineMemory(BaseModel):
    anchor: datetime  # the start of the first window analysed; the baseline's windows line up with it
    rebaselined: datetime | None = None  # the end of the window that was accepted as normal
    overrides: str | None = None  # the configured baseline that this acceptance replaced
    troubles: list[Period] = []  # while a shift or a drift was open

    def with_trouble(self, span: Period) -> "BaselineMemory":
        earlier = [trouble for trouble in self.troubles if trouble.end < span.start]
        start = min([span.start, *(trouble.start for trouble in self.troubles[len(earlier) :])])
        return self.model_copy(update={"troubles": [*earlier, Period(start=start, end=span.end)]})


@dataclass(frozen=True)
class BaselineCalendar:
    settings: KpiSettings
    clock: Clock

    def windows(self, memory: BaselineMemory, first_sample: datetime, before: datetime) -> tuple[Period, ...]:
        """Oldest first, and all over by `before`. The first may be cut short by the start of the data."""
        period = self._configured(memory)
        if period:
            start, end = max(period.start, first_sample), min(period.end, before)
            last = period.end if period.end <= before else self._last_edge(period.start, before)
            spans = [span for span in self._back_from(last, start) if span.end <= end]
        else:
            start = max(self.earliest(memory), first_sample)
            full = self._last_edge(memory.anchor, start + self._length)
            last = min(self._last_edge(memory.anchor, before), max(full, memory.anchor))
            spans = [span for span in self._back_from(last, start) if not _touches(span, memory.troubles)]
        return tuple(_thinned(spans[::-1], self._most_windows))

    def earliest(self, memory: BaselineMemory) -> datetime:
        period = self._configured(memory)
        if period:
            return period.start
        count = 0 if memory.rebaselined else self._length // self.settings.window
        return self.clock.shift(memory.anchor, self.settings.window, -count)

    @property
    def configured_key(self) -> str | None:
        return (
            self.settings.baseline.model_dump_json(include={"start", "end"})
            if self.settings.baseline.start
            else None
        )

    @property
    def _length(self) -> timedelta:
        """A year; less where that is very many rows, and more where it holds too few windows."""
        return max(min(_YEAR, _MOST_ROWS * self.settings.interval), (MIN_HISTORY + 1) * self.settings.window)

    @property
    def _most_windows(self) -> int:
        rows = self.settings.window / self.settings.interval
        return max(MIN_HISTORY + 1, min(_MOST_WINDOWS, int(_MOST_ROWS / rows)))

    def _configured(self, memory: BaselineMemory) -> Period | None:
        period = self.settings.baseline
        overridden = memory.rebaselined and memory.overrides == self.configured_key
        if period.start is None or period.end is None or overridden:
            return None
        return Period(start=self.clock.utc(period.start), end=self.clock.utc(period.end))

    def _last_edge(self, anchor: datetime, limit: datetime) -> datetime:
        """The latest whole number of windows from `anchor` that is not after `limit`."""
        count = (limit - anchor) // self.settings.window + 1
        while (edge := self.clock.shift(anchor, self.settings.window, count)) > limit:
            count -= 1
        return edge

    def _back_from(self, end: datetime, floor: datetime) -> Iterator[Period]:
        while end > floor:
            start = self.clock.shift(end, self.settings.window, -1)
            yield Period(start=max(start, floor), end=end)
            end = start


def _touches(span: Period, troubles: list[Period]) -> bool:
    return any(trouble.start < span.end and span.start < trouble.end for trouble in troubles)


def _thinned(spans: list[Period], most: int) -> list[Period]:
    """At most `most`, evenly spread. A longer list keeps its earlier picks as far as it can."""
    every = 1
    while len(spans) > most * every:
        every *= 2
    return spans[::every]
