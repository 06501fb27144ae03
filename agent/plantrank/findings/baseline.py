"""Which period counts as normal."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import BaseModel

from plantrank.analysis.days import day_length
from plantrank.config.clock import Clock
from plantrank.config.kpi import KpiSettings
from plantrank.table.spans import as_time, micros, union, without
from plantrank_reports.result import Period

# All in days, as `day_length` has them.
FIRST_DAYS = 28  # the shortest baseline
_WAITING_DAYS = 14  # a day joins the baseline only when it is too old to raise a finding
_YOUNG_DAYS, _YOUNG_STEP, _STEP = 84, 14, 28  # the baseline grows in steps, since each means a new model
_YEAR = timedelta(days=364)
_MOST_ROWS = 200_000


class BaselineMemory(BaseModel):
    anchor: datetime  # the start of the first window analysed; the baseline's steps line up with it
    rebaselined: datetime | None = None  # the end of the window that was accepted as normal
    overrides: str | None = None  # the configured baseline that this acceptance replaced
    troubles: list[Period] = []  # while a shift or a drift was open


def merged(periods: list[Period]) -> list[Period]:
    return _periods(union(map(_span, periods)))


@dataclass(frozen=True)
class BaselineCalendar:
    settings: KpiSettings
    clock: Clock

    def periods(
        self, memory: BaselineMemory, first_sample: datetime, end: datetime, judged: datetime
    ) -> list[Period]:
        """For the window that ends at `end`, oldest first. Earlier runs have looked as far as `judged`."""
        start, fixed = max(self.earliest(memory), first_sample), self.configured(memory)
        latest = min(end - _WAITING_DAYS * self.day, max(judged - _WAITING_DAYS * self.day, memory.anchor))
        step, young_until = _STEP * self.day, min(latest, start + _YOUNG_DAYS * self.day)
        edge = max(
            self._last_edge(memory.anchor, latest, step),
            self._last_edge(memory.anchor, young_until, _YOUNG_STEP * self.day),
        )
        if fixed:
            edge = fixed.end if fixed.end < end else min(edge, fixed.end)
        else:
            edge = min(edge, max(self._last_edge(memory.anchor, start + self._length, step), memory.anchor))
            # A first baseline cannot wait for its days to age.
            first_edge = start + FIRST_DAYS * self.day
            for period in merged(self.left_out):
                if period.start < first_edge:
                    first_edge += max(period.end - max(period.start, start), timedelta(0))
            edge = first_edge if edge < first_edge < end else edge
        left_out = [*self.left_out, *([] if fixed else memory.troubles)]
        return _periods(without([(micros(start), micros(edge))], map(_span, left_out)))

    def earliest(self, memory: BaselineMemory) -> datetime:
        if fixed := self.configured(memory):
            return fixed.start
        return memory.anchor if memory.rebaselined else memory.anchor - self._length

    def configured(self, memory: BaselineMemory) -> Period | None:
        given = self.settings.baseline
        if (
            given.start is None
            or given.end is None
            or (memory.rebaselined and memory.overrides == self.configured_key)
        ):
            return None
        return Period(start=self.clock.utc(given.start), end=self.clock.utc(given.end))

    @property
    def configured_key(self) -> str | None:
        given = self.settings.baseline
        return given.model_dump_json(include={"start", "end"}) if given.start else None

    @property
    def left_out(self) -> list[Period]:
        return [
            Period(start=self.clock.utc(start), end=self.clock.utc(end))
            for start, end in self.settings.baseline.left_out
        ]

    @property
    def day(self) -> timedelta:
        return day_length(self.settings.window, self.settings.interval)

    @property
    def _length(self) -> timedelta:
        """A year; less where that is very many rows, and more where it holds too few windows."""
        interval, window = self.settings.interval, self.settings.window
        return (
            max(min(max(_YEAR, 2 * window), _MOST_ROWS * interval), FIRST_DAYS * self.day)
            // interval
            * interval
        )

    @staticmethod
    def _last_edge(anchor: datetime, limit: datetime, step: timedelta) -> datetime:
        return anchor + (limit - anchor) // step * step


def _span(period: Period) -> tuple[int, int]:
    return micros(period.start), micros(period.end)


def _periods(spans: list[tuple[int, int]]) -> list[Period]:
    return [Period(start=as_time(start), end=as_time(end)) for start, end in spans]
