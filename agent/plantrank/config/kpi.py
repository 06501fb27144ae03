"""Settings of one KPI."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from plantrank.config.clock import parse_time
from plantrank.config.delivery import KpiDelivery, as_list
from plantrank.config.method import Measure, MethodSettings
from plantrank.config.tags import RunningCondition
from plantrank_connectors.durations import PositiveDuration, parse_duration
from plantrank_connectors.settings import Settings

MAX_WINDOW_ROWS = 1_000_000
MAX_KPI_TAGS = 1_000


def _as_time(given: Any) -> Any:
    return parse_time(str(given)) if isinstance(given, str | date) else given


Time = Annotated[datetime, BeforeValidator(_as_time)]


class BaselineSettings(Settings):
    """Times without a zone are in the plant's."""

    start: Annotated[Time | None, Field(alias="from")] = None
    end: Annotated[Time | None, Field(alias="to")] = None
    left_out: Annotated[tuple[tuple[Time, Time], ...], Field(alias="except")] = ()

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if (self.start is None) != (self.end is None):
            raise ValueError("needs both 'from' and 'to', or neither")
        if self.start and self.end and not _in_order(self.start, self.end):
            raise ValueError("'from' must be before 'to'")
        if not all(_in_order(*period) for period in self.left_out):
            raise ValueError("each period of 'except' is a time and then a later one")
        return self


def _in_order(start: datetime, end: datetime) -> bool:
    return start.replace(tzinfo=None) < end.replace(tzinfo=None)


class Limits(Settings):
    low: FiniteFloat | None = None
    high: FiniteFloat | None = None

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("'low' must be below 'high'")
        return self


class KpiSettings(MethodSettings, KpiDelivery):
    target: str
    tags: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ("*",)
    exclude: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    interval: PositiveDuration = parse_duration("15min")
    window: PositiveDuration = parse_duration("28d")
    step: PositiveDuration = parse_duration("1d")
    running: Annotated[tuple[RunningCondition, ...], BeforeValidator(as_list)] = ()
    better: Literal["lower", "higher"] | None = None
    limits: Limits = Limits()
    baseline: BaselineSettings = BaselineSettings()
    drift_on: Literal["shapley", "fused"] = "shapley"
    false_alerts_per_year: Annotated[float, Field(ge=0.01, le=52)] = 1.0

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        rows = self.window / self.interval
        if not 2 <= rows <= MAX_WINDOW_ROWS:
            raise ValueError(f"'window' / 'interval' gives {rows:,.0f} rows; use 2 to {MAX_WINDOW_ROWS:,}")
        if self.drift_on == "fused" and "fused" not in self.measures:
            raise ValueError('drift_on = "fused" needs "fused" among the measures')
        return self

    @property
    def ranked_by(self) -> Measure:
        """The measure by which a window's ranking is set beside the baseline's."""
        return "fused" if self.drift_on == "fused" else "asvim"
