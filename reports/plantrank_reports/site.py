"""How the site stands now, as read from the store for the pages, the mail, `status` and the metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from plantrank_reports.formats import moment
from plantrank_reports.narrative.verdict import Standing, Trouble, kpi_verdict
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
    out_of_date: bool = False  # two scheduled runs should have brought a later window

    @property
    def trouble(self) -> Trouble | None:
        if self.health.trouble:
            return Trouble(
                self.kpi, self.health.trouble, Standing.FAILED if self.health.failed else Standing.NO_DATA
            )
        if not (self.latest and self.latest.end):
            return Trouble(self.kpi, "It has not been run yet.", Standing.NOT_RUN)
        if self.out_of_date:
            ended = moment(self.latest.end, self.latest.timezone)
            return Trouble(self.kpi, f"The latest window ended {ended}.", Standing.OUT_OF_DATE)
        return None

    @property
    def standing(self) -> Standing:
        return kpi_verdict(self.latest, self.trouble).standing


@dataclass(frozen=True)
class SiteState:
    kpis: Sequence[KpiState]
    waiting_since: Sequence[datetime] = ()  # one for each digest
    refused: int = 0
