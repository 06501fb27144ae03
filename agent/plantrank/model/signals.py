"""The KPI and the tags as series of numbers at an even pace: what the model of the response reads."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from plantrank.model.encoding import Column
from plantrank.model.filters import filled, shifted, smoothed
from plantrank.model.problem import Floats
from plantrank.model.stored import Stored


class Lag(Stored):
    """How one column reaches the KPI: a dead time and then a first-order lag, both in rows."""

    column: Column
    dead_time: int = 0
    time_constant: float = 0.0
    low: float = 0.0  # of `delay`, at 95%
    high: float = 0.0
    gates: tuple[Column, ...] = ()  # states in which its effect differs

    @property
    def delay(self) -> float:
        return self.dead_time + self.time_constant


@dataclass(frozen=True)
class Signals:
    """NaN is unknown, and so is every row in which the plant was not running."""

    x: Mapping[Column, Floats]
    y: Floats
    hours: Floats | None = None  # the time of day, where rows are short enough to show its effect
    longest_delay: int = 0
    timed: Collection[str] = ()  # tags for which no delay is sought, as when it is configured
    decided: Collection[str] = ()  # tags that have a role, and so are no followers
    _held: dict[Column, Floats] = field(default_factory=dict, compare=False, repr=False)
    _units: dict[Column, Floats] = field(default_factory=dict, compare=False, repr=False)

    def raw(self, column: Column) -> Floats:
        """A state that the rows never show is off wherever its tag is known."""
        if column in self.x:
            return self.x[column]
        sibling = next((values for other, values in self.x.items() if other.name == column.name), None)
        return np.full(len(self.y), np.nan) if sibling is None or column.state is None else sibling * 0

    def held(self, column: Column) -> Floats:
        if column not in self._held:
            self._held[column] = filled(self.raw(column))
        return self._held[column]

    def unit(self, column: Column) -> Floats:
        """Centred and of length one, so that the product of two is their correlation."""
        if column not in self._units:
            centred = self.held(column) - self.held(column).mean()
            self._units[column] = centred / max(float(np.linalg.norm(centred)), np.finfo(float).tiny)
        return self._units[column]

    def lagged(self, lag: Lag, *, gaps: bool = False) -> Floats:
        """With `gaps`, NaN where the value that should arrive is unknown."""
        values = shifted(smoothed(self.held(lag.column), lag.time_constant), lag.dead_time)
        return (
            np.where(np.isnan(shifted(self.raw(lag.column), lag.dead_time)), np.nan, values)
            if gaps
            else values
        )

    @property
    def shows_days(self) -> bool:
        """Whether there are enough days to tell a daily cycle from a trend."""
        return self.hours is not None and int(np.sum(np.diff(self.hours[~np.isnan(self.y)]) < 0)) >= 4

    def cycle(self, daily: bool) -> Floats:
        """(series, rows): a constant and, if `daily`, waves of a day and of half a day."""
        hours = np.zeros(len(self.y)) if self.hours is None else self.hours
        waves = [hours * np.pi / 12, hours * np.pi / 6] if daily else []
        return np.array([np.ones(len(self.y)), *map(np.sin, waves), *map(np.cos, waves)])

    def without(self, tags: Collection[str]) -> "Signals":
        return replace(
            self, x={column: values for column, values in self.x.items() if column.tag not in tags}
        )

    def part(self, rows: slice) -> "Signals":
        hours = None if self.hours is None else self.hours[rows]
        x = {column: values[rows] for column, values in self.x.items()}
        return replace(self, x=x, y=self.y[rows], hours=hours, _held={}, _units={})
