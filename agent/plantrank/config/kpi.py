"""Settings of one KPI."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from plantrank.config.clock import parse_time
from plantrank.config.delivery import KpiDelivery, as_list
from plantrank.config.method import MethodSettings
from plantrank.config.tags import RunningCondition
from plantrank_connectors.durations import PositiveDuration, parse_duration
from plantrank_connectors.settings import Settings

MAX_WINDOW_ROWS = 1_000_000
MAX_KPI_TAGS = 1_000


def _as_time(given: Any) -> Any:
    return parse_time(str(given)) if isinstance(given, str | date) else given


class PeriodSettings(Settings):
    """Times without a zone are in the plant's."""

    start: Annotated[datetime, BeforeValidator(_as_time), Field(alias="from")]
    end: Annotated[datetime, BeforeValidator(_as_time), Field(alias="to")]

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.start.replace(tzinfo=None) >= self.end.replace(tzinfo=None):
            raise ValueError("'from' must be before 'to'")
        return self


class KpiSettings(MethodSettings, KpiDelivery):
    target: str
    tags: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ("*",)
    exclude: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    interval: PositiveDuration = parse_duration("15min")
    window: PositiveDuration = parse_duration("28d")
    step: PositiveDuration = parse_duration("1d")
    running: Annotated[tuple[RunningCondition, ...], BeforeValidator(as_list)] = ()
    baseline: PeriodSettings | None = None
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
