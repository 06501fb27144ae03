"""How each KPI's runs have gone."""

from dataclasses import dataclass, field, fields
from datetime import datetime

from sqlalchemy import select

from plantrank.config.clock import utc_now
from plantrank.store.database import Database, upsert
from plantrank.store.outbox import Audience, add_notice
from plantrank.store.schema import kpis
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


class HealthLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def by_kpi(self) -> dict[str, Health]:
        query = select(kpis.c.kpi, *(kpis.c[one.name] for one in fields(Health)))
        with self._database.reading() as connection:
            return {kpi: Health(*values) for kpi, *values in connection.execute(query)}

    def record(self, kpi: str, attempt: Attempt, seconds: float, audience: Audience) -> None:
        """Trouble is told when it starts, and not again until a run has gone well."""
        now = utc_now()
        trouble = attempt.trouble and _storable(attempt.trouble)
        with self._database.writing() as connection:
            upsert(connection, kpis, {"kpi": kpi}, last_run=now)
            before = connection.execute(select(kpis).where(kpis.c.kpi == kpi)).one()
            if trouble and not before.trouble_told:
                add_notice(connection, audience.everyone, kpi=kpi, trouble=trouble, failed=attempt.failed)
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
                trouble_told=bool(trouble and (before.trouble_told or audience.everyone)),
            )


def _storable(message: str) -> str:
    """Messages quote users' files, and PostgreSQL holds neither a NUL nor half a surrogate pair."""
    return message[:_LONGEST_TROUBLE].replace("\0", " ").encode(errors="replace").decode()
