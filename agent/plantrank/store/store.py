"""The results of every window, and what people decided about them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Any, Self

from sqlalchemy import Column, Connection, func, select

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.store.announcing import announce_findings, announce_window, carry_over
from plantrank.store.database import Database, mark_reports, newest_first, upsert
from plantrank.store.health import HealthLog
from plantrank.store.opening import open_database
from plantrank.store.outbox import NOBODY, Audience, Outbox
from plantrank.store.schema import findings, kpis, measurements, rebaselines, windows
from plantrank_reports.result import Result


@dataclass(frozen=True)
class WindowEntry:
    """What is known of a stored window without reading its document."""

    window_end: datetime
    ranking_status: str
    open_findings: int
    fingerprint: str
    outdated: bool
    follows: datetime | None
    report_changes: int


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
        query = newest_first(kpi, *(windows.c[field.name] for field in fields(WindowEntry)))
        return [WindowEntry(*row) for row in reversed(self.database.read(query.limit(newest)))]

    def result(self, kpi: str, end: datetime) -> Result:
        """Of a window that is stored. Windows are replaced, but never removed."""
        return self._as_it_stands(kpi, self._cell(kpi, end, windows.c.document))

    def results(self, kpi: str) -> Iterator[Result]:
        """Oldest first, and one in memory at a time."""
        return (self.result(kpi, entry.window_end) for entry in self.entries(kpi))

    def summary(self, kpi: str, end: datetime) -> Result:
        """The result without its curves, traces and matrices."""
        return self._as_it_stands(kpi, self._cell(kpi, end, windows.c.summary))

    def latest_summary(self, kpi: str) -> Result | None:
        document = self.database.read_one(newest_first(kpi, windows.c.summary).limit(1))
        return document and self._as_it_stands(kpi, document)

    def memory_before(self, kpi: str, end: datetime) -> dict[str, Any] | None:
        """The memory that the window which ends at `end` starts from."""
        with self.database.reading() as connection:
            follows = _follows(connection, kpi, end)
        document = follows and self._cell(kpi, follows, windows.c.memory)
        return json.loads(document) if document else None

    def _cell(self, kpi: str, end: datetime, column: Column[Any]) -> Any:
        return self.database.read_one(select(column).filter_by(kpi=kpi, window_end=end))

    def _as_it_stands(self, kpi: str, document: str) -> Result:
        """With the KPI's present name, and the acknowledgements made since."""
        result, silenced = Result.model_validate_json(document), self.acknowledged(kpi)
        marked = [
            finding.model_copy(update={"acknowledged": True}) if finding.id in silenced else finding
            for finding in result.findings
        ]
        return result.model_copy(update={"kpi": kpi, "findings": marked})

    # Writing windows

    def save(
        self,
        result: Result,
        memory: dict[str, Any],
        fingerprint: str,
        audience: Audience = NOBODY,
        *,
        partial: bool = False,
    ) -> None:
        """Stores a window in place of any earlier one with its end, and with it the notices of its findings.

        One that was told of while `partial` is told of again once it is whole.
        """
        assert result.end
        key, own = {"kpi": result.kpi, "window_end": result.end}, windows.c.kpi == result.kpi
        with self.database.writing() as connection:
            columns = windows.c.told, windows.c.partial, windows.c.summary
            earlier = connection.execute(select(*columns).filter_by(**key)).first()
            upsert(
                connection,
                windows,
                key,
                ranking_status=result.ranking_status,
                open_findings=len(result.active_findings),
                fingerprint=fingerprint,
                outdated=False,
                told=bool(earlier and earlier.told and (partial or not earlier.partial)),
                follows=_follows(connection, result.kpi, result.end),
                partial=partial,
                summary=_summary(result).model_dump_json(),
                memory=json.dumps(memory, separators=(",", ":")),
                document=result.model_dump_json(),
            )
            changed = [result.end]
            if earlier:
                carry_over(connection, Result.model_validate_json(earlier.summary), result)
            else:  # its neighbours' reports link to it
                end = windows.c.window_end
                changed.append(connection.scalar(select(func.max(end)).where(own, end < result.end)))
                changed.append(connection.scalar(select(func.min(end)).where(own, end > result.end)))
            mark_reports(connection, own, windows.c.window_end.in_(list(filter(None, changed))))
            announce_findings(connection, result, audience, also_known=False)

    def announce(self, result: Result, audience: Audience, *, with_findings: bool = True) -> None:
        """Tells of a stored window that a run asked for, as far as that has not been done."""
        with self.database.writing() as connection:
            if with_findings:
                announce_findings(connection, result, audience, also_known=True)
            announce_window(connection, result, audience)

    def keep(self, kpi: str, end: datetime) -> None:
        """The window stays as it is, though its samples changed."""
        self.database.write(windows.update().filter_by(kpi=kpi, window_end=end).values(outdated=False))

    def record_report(self, kpi: str, entry: WindowEntry) -> None:
        """It has been written, and is up to date unless the window changed after `entry` was read."""
        as_read = {"kpi": kpi, "window_end": entry.window_end, "report_changes": entry.report_changes}
        self.database.write(windows.update().filter_by(**as_read).values(report_changes=0))

    def revision(self, kpi: str) -> int | None:
        """The revision of the sample cache that this KPI's windows have been checked against."""
        return self.database.read_one(select(kpis.c.revision).where(kpis.c.kpi == kpi))

    def advance_revision(self, kpi: str, revision: int, changed: datetime | None, fingerprint: str) -> None:
        """Mark the windows that saw a changed sample. Those judged under other settings stay as a record."""
        with self.database.writing() as connection:
            upsert(connection, kpis, {"kpi": kpi}, revision=revision)
            if changed:
                current = windows.update().filter_by(kpi=kpi, fingerprint=fingerprint, outdated=False)
                connection.execute(current.where(windows.c.window_end > changed).values(outdated=True))

    # People's decisions

    def kpis_with(self, finding_id: str) -> set[str]:
        return {kpi for (kpi,) in self.database.read(select(findings.c.kpi).filter_by(id=finding_id))}

    def acknowledged(self, kpi: str) -> set[str]:
        """The ids of the KPI's findings that were acknowledged, under it or under any other."""
        silenced = select(findings.c.id).where(findings.c.acknowledged_at.is_not(None))
        own = select(findings.c.id).filter_by(kpi=kpi)
        return {finding_id for (finding_id,) in self.database.read(silenced.intersect(own))}

    def acknowledge(self, finding_id: str) -> None:
        """Under every KPI that has it, now or later."""
        owners = select(findings.c.kpi).filter_by(id=finding_id)
        with self.database.writing() as connection:
            connection.execute(findings.update().filter_by(id=finding_id).values(acknowledged_at=utc_now()))
            shows_it = windows.c.summary.contains(f'"{finding_id}"', autoescape=True)
            mark_reports(connection, windows.c.kpi.in_(owners), shows_it)

    def rebaselined_at(self, kpi: str, end: datetime) -> datetime | None:
        """The end of the window last accepted as normal, at or before `end`."""
        latest = select(func.max(rebaselines.c.window_end)).where(rebaselines.c.kpi == kpi)
        return self.database.read_one(latest.where(rebaselines.c.window_end <= end))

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
            self.database.write(measurements.update().filter_by(key=key).values(used_at=utc_now()))
        return json.loads(row.document)

    def keep_measurement(self, key: str, measurement: dict[str, Any]) -> None:
        document = json.dumps(measurement, separators=(",", ":"))
        with self.database.writing() as connection:
            upsert(connection, measurements, {"key": key}, used_at=utc_now(), document=document)

    def forget_measurements(self, unused_since: datetime) -> None:
        self.database.write(measurements.delete().where(measurements.c.used_at < unused_since))


def _follows(connection: Connection, kpi: str, end: datetime) -> datetime | None:
    """A window follows the latest that was stored before it, and goes on doing so when others are added."""
    query = newest_first(kpi, windows.c.window_end, windows.c.follows).where(windows.c.window_end <= end)
    found = connection.execute(query.limit(1)).first()
    return None if found is None else found.follows if found.window_end == end else found.window_end


def _summary(result: Result) -> Result:
    """Without what only the window's own report shows."""
    long_parts = ("collinearity", "effects", "halves", "runs", "settings", "trace")
    emptied = {name: Result.model_fields[name].get_default(call_default_factory=True) for name in long_parts}
    fusion = result.fusion and result.fusion.model_copy(update={"vectors": {}, "player_agreement": {}})
    untraced = [finding.model_copy(update={"fault": None}) for finding in result.findings]
    return result.model_copy(update={**emptied, "fusion": fusion, "findings": untraced})


def open_store(config: Config, *, create: bool = True) -> Store:
    """Commands that only look `create` none. Use it in a `with`, which closes it."""
    return Store(open_database(config, create=create))
