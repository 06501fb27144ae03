"""How each KPI's runs have gone."""

from dataclasses import dataclass, field, fields
from datetime import datetime

from sqlalchemy import func, select

from plantrank.config.clock import utc_now
from plantrank.store.database import Database, mark_reports, upsert
from plantrank.store.outbox import Audience, add_notices, not_yet_told
from plantrank.store.schema import kpis, notices, windows
from plantrank_reports.site import Health

_LONGEST_TROUBLE = 2000


@dataclass(frozen=True)
class Attempt:
    """How one run of one KPI ended."""

    trouble: str | None = None
    ends: list[datetime] = field(default_factory=list)  # of the windows asked for that are now stored
    failed: bool = False
    wrong_config: bool = False  # why it failed
    stale: bool = False
    waiting: bool = False  # for a source that lags
    last_sample: datetime | None = None
    remark: str | None = None  # for whoever asked for the run


class HealthLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def by_kpi(self) -> dict[str, Health]:
        query = select(kpis.c.kpi, *(kpis.c[one.name] for one in fields(Health)))
        return {kpi: Health(*values) for kpi, *values in self._database.read(query)}

    def record(self, kpi: str, attempt: Attempt, seconds: float, audience: Audience, due: datetime) -> None:
        """Trouble is told when it starts, and to those who hear of every run, again for each window `due`."""
        now = utc_now()
        trouble = attempt.trouble and _storable(attempt.trouble)
        with self._database.writing() as connection:
            upsert(connection, kpis, {"kpi": kpi}, last_run=now)
            before = connection.execute(select(kpis).where(kpis.c.kpi == kpi)).one()
            upsert(
                connection,
                kpis,
                {"kpi": kpi},
                last_success=now if attempt.ends else before.last_success,
                duration_seconds=seconds,
                last_sample=attempt.last_sample or before.last_sample,
                failures=before.failures + attempt.failed,
                failed=attempt.failed,
                stale=before.stale if attempt.failed else attempt.stale,
                trouble=trouble,
            )
            told = {"kpi": kpi, "about": "trouble"}
            if trouble:
                recipients = not_yet_told(connection, audience.everyone, **told)
                recipients += not_yet_told(connection, audience.every_run, **told, window_end=due)
                add_notices(connection, dict.fromkeys(recipients), "trouble", kpi, due)
            else:
                connection.execute(notices.delete().filter_by(**told))
            if trouble != before.trouble:
                latest = select(func.max(windows.c.window_end)).filter_by(kpi=kpi).scalar_subquery()
                mark_reports(connection, windows.c.kpi == kpi, windows.c.window_end == latest)


def _storable(message: str) -> str:
    """Messages quote users' files, and PostgreSQL holds neither a NUL nor half a surrogate pair."""
    return message[:_LONGEST_TROUBLE].replace("\0", " ").encode(errors="replace").decode()
