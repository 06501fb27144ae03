"""Whether a KPI's source has delivered a window yet."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from plantrank.config.plant import Config
from plantrank_connectors.durations import format_duration
from plantrank_reports.formats import moment

_STALE_AFTER = timedelta(hours=12)
_LAB_STALE_AFTER = timedelta(days=7)


@dataclass(frozen=True)
class Freshness:
    config: Config
    kpi: str
    last_sample: datetime | None
    is_lab: bool  # the target is a lab value, or a formula over one

    def lags(self, end: datetime) -> bool:
        """Lab values are never waited for."""
        return not (self.is_lab or self.has_delivered(end))

    def has_delivered(self, end: datetime) -> bool:
        """The window's last row has a sample."""
        return self._missing(end) <= timedelta(0)

    def is_stale(self, end: datetime) -> bool:
        return self._missing(end) >= self._stale_after

    def describe(self) -> str:
        target = self.config.kpis[self.kpi].target
        since = f" since {moment(self.last_sample, self.config.timezone)}" if self.last_sample else ""
        return (
            f"The source of {target} has delivered no sample{since}. Check its export or link; "
            f"if a pause of over {format_duration(self._stale_after)} is normal, raise stale_after."
        )

    def _missing(self, end: datetime) -> timedelta:
        if self.last_sample is None:
            return timedelta.max
        return end - self.last_sample - self.config.kpis[self.kpi].interval

    @property
    def _stale_after(self) -> timedelta:
        return self.config.kpis[self.kpi].stale_after or (_LAB_STALE_AFTER if self.is_lab else _STALE_AFTER)
