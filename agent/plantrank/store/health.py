"""How each KPI's runs have gone."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import datetime

from sqlalchemy import select

from plantrank.store.database import Database, upsert
from plantrank.store.outbox import Audience, add_notice
from plantrank.store.schema import kpis

_LONGEST_TROUBLE = 2000


@dataclass(frozen=True)
class Health:
    last_run: datetime | None = None
    last_success: datetime | None = None
    duration_seconds: float | None = None
    last_sample: datetime | None = None
    failures: int = 0  # ever
    failed: bool = False  # the last run did
    stale: bool = False  # the source has stopped delivering
    trouble: str | None = None  # why it failed, or what is wrong with the data


@dataclass(frozen=True)
class Attempt:
    """How one run of one KPI ended."""

    trouble: str | None = None
    failed: bool = False
    wrong_config: bool = False  # why it failed
    stale: bool = False
    judged: bool = True  # False: the source had delivered nothing to judge
    waiting: bool = False  # for a source that lags
    last_sample: datetime | None = None


class HealthLog:
    def __init__(self, database: Database, now: Callable[[], datetime]) -> None:
        self._database = database
        self._now = now

    def by_kpi(self) -> dict[str, Health]:
        query = select(kpis.c.kpi, *(kpis.c[field.name] for field in fields(Health)))
        with self._database.reading() as connection:
            return {kpi: Health(*values) for kpi, *values in connection.execute(query)}

    def record(self, kpi: str, attempt: Attempt, seconds: float, audience: Audience) -> None:
        """Trouble is told when it starts, and not again until a run has gone well."""
        now = self._now()
        trouble = attempt.trouble and _storable(attempt.trouble)
        with self._database.writing() as connection:
            upsert(connection, kpis, {"kpi": kpi}, last_run=now)
            before = connection.execute(select(kpis).where(kpis.c.kpi == kpi)).one()
            if trouble and not before.trouble_told:
                add_notice(
                    connection, audience.everyone, now, kpi=kpi, trouble=trouble, failed=attempt.failed
                )
            upsert(
                connection,
                kpis,
                {"kpi": kpi},
                last_success=now if attempt.judged and not attempt.failed else before.last_success,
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
