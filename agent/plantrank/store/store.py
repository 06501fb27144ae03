"""The results of every window, and what people decided about them."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Any, Self

from sqlalchemy import Column, Connection, func, select

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.errors import DataError
from plantrank.store.announcing import announce, carry_over
from plantrank.store.database import Database, stored_revision, upsert
from plantrank.store.health import HealthLog
from plantrank.store.outbox import NOBODY, Audience, Outbox
from plantrank.store.schema import REVISION, findings, kpis, measurements, rebaselines, windows
from plantrank_reports.result import Result


@dataclass(frozen=True)
class WindowEntry:
    """What is known of a stored window without reading its document."""

    window_end: datetime
    ranking_status: str
    open_findings: int
    fingerprint: str
    outdated: bool


class Store:
    """Results come back with the acknowledgements made since they were stored."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.outbox = Outbox(database)
        self.health = HealthLog(database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    # Reading windows

    def entries(self, kpi: str, newest: int | None = None) -> list[WindowEntry]:
        """All of them or the `newest` few, oldest first."""
        columns = [windows.c[field.name] for field in fields(WindowEntry)]
        return [WindowEntry(*row) for row in reversed(self._newest(kpi, columns, limit=newest))]

    def result(self, kpi: str, end: datetime) -> Result:
        """Of a window that is stored. Windows are replaced, but never removed."""
        (result,) = self._parse(kpi, self._newest(kpi, [windows.c.document], windows.c.window_end == end))
        return result

    def results(self, kpi: str) -> Iterator[Result]:
        """Oldest first, and one in memory at a time."""
        return (self.result(kpi, entry.window_end) for entry in self.entries(kpi))

    def latest_summary(self, kpi: str) -> Result | None:
        """The latest result, without its curves, traces and matrices."""
        found = self._newest(kpi, [windows.c.summary])
        return self._parse(kpi, found)[0] if found else None

    def summaries_before(self, kpi: str, end: datetime, limit: int) -> list[Result]:
        """Oldest first."""
        found = self._newest(kpi, [windows.c.summary], windows.c.window_end < end, limit=limit)
        return self._parse(kpi, found)[::-1]

    def memory_before(self, kpi: str, end: datetime) -> dict[str, Any] | None:
        """The memory that the window which ends at `end` starts from."""
        found = self._newest(kpi, [windows.c.memory], windows.c.window_end < end)
        return json.loads(found[0][0]) if found else None

    def _newest(
        self, kpi: str, columns: list[Column[Any]], *conditions: Any, limit: int | None = 1
    ) -> list[Any]:
        query = select(*columns).where(windows.c.kpi == kpi, *conditions)
        with self.database.reading() as connection:
            return list(connection.execute(query.order_by(windows.c.window_end.desc()).limit(limit)))

    def _parse(self, kpi: str, rows: list[Any]) -> list[Result]:
        silenced = self.acknowledged(kpi)
        return [_with_acknowledged(Result.model_validate_json(row[0]), silenced) for row in rows]

    # Writing windows

    def save(
        self, result: Result, memory: dict[str, Any], fingerprint: str, audience: Audience = NOBODY
    ) -> None:
        """Store a window, in place of any earlier one with its end, and its notices with it."""
        key = {"kpi": result.kpi, "window_end": result.end}
        with self.database.writing() as connection:
            earlier = connection.execute(select(windows.c.told, windows.c.summary).filter_by(**key)).first()
            upsert(
                connection,
                windows,
                key,
                ranking_status=result.ranking_status,
                open_findings=len(result.active_findings),
                fingerprint=fingerprint,
                outdated=False,
                told=bool(earlier and earlier.told),
                summary=_summary(result).model_dump_json(),
                memory=json.dumps(memory, separators=(",", ":")),
                document=result.model_dump_json(),
            )
            _mark_outdated(connection, windows.c.kpi == result.kpi, windows.c.window_end > result.end)
            if earlier:
                carry_over(connection, Result.model_validate_json(earlier.summary), result)
            announce(connection, result, audience, asked_for=False)

    def announce(self, result: Result, audience: Audience) -> None:
        """Tell of a stored window that a run asked for, as far as that has not been done."""
        with self.database.writing() as connection:
            announce(connection, result, audience, asked_for=True)

    def revision(self, kpi: str) -> int | None:
        """The revision of the sample cache that this KPI's windows have been checked against."""
        with self.database.reading() as connection:
            return connection.scalar(select(kpis.c.revision).where(kpis.c.kpi == kpi))

    def advance_revision(self, kpi: str, revision: int, changed: datetime | None, fingerprint: str) -> None:
        """Mark the windows that saw a changed sample. Those judged under other settings stay as a record."""
        with self.database.writing() as connection:
            upsert(connection, kpis, {"kpi": kpi}, revision=revision)
            if changed:
                same_settings = (windows.c.kpi == kpi) & (windows.c.fingerprint == fingerprint)
                _mark_outdated(connection, same_settings, windows.c.window_end > changed)

    # People's decisions

    def finding_ids(self, kpi: str) -> set[str]:
        with self.database.reading() as connection:
            return set(connection.scalars(select(findings.c.id).where(findings.c.kpi == kpi)))

    def acknowledged(self, kpi: str) -> set[str]:
        query = select(findings.c.id).where(findings.c.kpi == kpi, findings.c.acknowledged_at.is_not(None))
        with self.database.reading() as connection:
            return set(connection.scalars(query))

    def acknowledge(self, kpi: str, finding_id: str) -> None:
        finding = findings.update().where(findings.c.kpi == kpi, findings.c.id == finding_id)
        with self.database.writing() as connection:
            connection.execute(finding.values(acknowledged_at=utc_now()))

    def rebaselined_at(self, kpi: str, end: datetime) -> datetime | None:
        """The end of the window last accepted as normal, at or before `end`."""
        latest = select(func.max(rebaselines.c.window_end)).where(rebaselines.c.kpi == kpi)
        with self.database.reading() as connection:
            return connection.scalar(latest.where(rebaselines.c.window_end <= end))

    def rebaseline(self, kpi: str) -> datetime | None:
        """Accept the latest window as normal, and give its end. None where there is no window."""
        with self.database.writing() as connection:
            end = connection.scalar(select(func.max(windows.c.window_end)).where(windows.c.kpi == kpi))
            if end:
                upsert(connection, rebaselines, {"kpi": kpi, "window_end": end}, decided_at=utc_now())
            return end

    # The measurement cache

    def measurement(self, key: str) -> dict[str, Any] | None:
        with self.database.reading() as connection:
            row = connection.execute(select(measurements).where(measurements.c.key == key)).first()
        if row is None:
            return None
        if utc_now() - row.used_at > timedelta(days=1):
            with self.database.writing() as connection:
                connection.execute(measurements.update().filter_by(key=key).values(used_at=utc_now()))
        return json.loads(row.document)

    def keep_measurement(self, key: str, measurement: dict[str, Any]) -> None:
        document = json.dumps(measurement, separators=(",", ":"))
        with self.database.writing() as connection:
            upsert(connection, measurements, {"key": key}, used_at=utc_now(), document=document)

    def forget_measurements(self, unused_since: datetime) -> None:
        with self.database.writing() as connection:
            connection.execute(measurements.delete().where(measurements.c.used_at < unused_since))


def _mark_outdated(connection: Connection, *conditions: Any) -> None:
    connection.execute(windows.update().where(*conditions, ~windows.c.outdated).values(outdated=True))


def _summary(result: Result) -> Result:
    """Without what only the window's own report shows."""
    long_parts = ("collinearity", "effects", "halves", "runs", "settings", "trace")
    emptied = {name: Result.model_fields[name].get_default(call_default_factory=True) for name in long_parts}
    fusion = result.fusion and result.fusion.model_copy(update={"vectors": {}, "player_agreement": {}})
    untraced = [finding.model_copy(update={"fault": None}) for finding in result.findings]
    return result.model_copy(update={**emptied, "fusion": fusion, "findings": untraced})


def _with_acknowledged(result: Result, silenced: set[str]) -> Result:
    marked = [
        finding.model_copy(update={"acknowledged": True}) if finding.id in silenced else finding
        for finding in result.findings
    ]
    return result.model_copy(update={"findings": marked})


class NoStoreError(DataError):
    """Nothing has run yet."""


def open_store(config: Config, *, create: bool = True) -> Store:
    """Upgrades the store as needed. Commands that only look `create` none. Use it in a `with`."""
    database, revision = Database(config), None
    with ExitStack() as on_error:
        on_error.callback(database.close)
        if database.file is None or database.file.exists():
            with database.reading() as connection:
                revision = stored_revision(connection)
        if revision is None and not create:
            raise NoStoreError(f"nothing has run yet for {config.state_path}; start with `plantrank run`")
        if revision != REVISION:
            from plantrank.store.upgrade import upgrade  # Alembic is slow to import

            config.state_path.mkdir(parents=True, exist_ok=True)
            upgrade(database)
        on_error.pop_all()
    return Store(database)
