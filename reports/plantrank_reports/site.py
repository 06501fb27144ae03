"""How the site stands now, as read from the store: what `status` and the metrics show."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from plantrank_reports.result import Result


@dataclass(frozen=True)
class Health:
    """How a KPI's runs have gone."""

    last_run: datetime | None = None
    last_success: datetime | None = None
    duration_seconds: float | None = None
    last_sample: datetime | None = None
    failures: int = 0  # ever
    failed: bool = False  # the last run did
    stale: bool = False  # the source has stopped delivering
    trouble: str | None = None  # why it failed, or what is wrong with the data


@dataclass(frozen=True)
class KpiState:
    kpi: str
    health: Health = field(default_factory=Health)
    latest: Result | None = None
    success_due: datetime | None = None


@dataclass(frozen=True)
class SiteState:
    kpis: Sequence[KpiState]
    waiting_since: Sequence[datetime] = ()  # one for each digest
    refused: int = 0
