"""Decides, inside the transaction that stores a window, what in it is news. Nothing is news twice."""

from sqlalchemy import Connection, select

from plantrank.store.database import upsert
from plantrank.store.outbox import Audience, add_notice
from plantrank.store.schema import findings, notices, windows
from plantrank_reports.result import Finding, Result


def announce(connection: Connection, result: Result, audience: Audience, *, asked_for: bool) -> None:
    """A finding is told when first met. One that a backfill met is told if a run finds it still open."""
    window = {"kpi": result.kpi, "window_end": result.end}
    for finding in result.findings:
        key = {"kpi": result.kpi, "id": finding.id}
        known = connection.execute(select(findings).filter_by(**key)).first()
        if known is None or (asked_for and not known.told and not known.acknowledged_at):
            recipients = audience.everyone if finding in result.active_findings else ()
            upsert(connection, findings, key, told=bool(recipients))
            add_notice(connection, recipients, finding=finding.id, **window)
    if asked_for and audience.every_run:
        marked = connection.execute(windows.update().filter_by(**window, told=False).values(told=True))
        add_notice(connection, audience.every_run if marked.rowcount else (), **window)


def carry_over(connection: Connection, before: Result, after: Result) -> None:
    """Late samples can make a finding start a window sooner or later, which changes its id.

    To its readers it is the same finding, so it stays told and stays acknowledged.
    """
    for old in _only_in(before, after):
        for new in _only_in(after, before):
            if old.kind == new.kind and set(old.tags) & set(new.tags):
                _inherit(connection, after.kpi, old.id, new.id)


def _only_in(result: Result, other: Result) -> list[Finding]:
    shared = {finding.id for finding in other.findings}
    return [found for found in result.findings if found.state != "resolved" and found.id not in shared]


def _inherit(connection: Connection, kpi: str, old_id: str, new_id: str) -> None:
    old = connection.execute(select(findings).filter_by(kpi=kpi, id=old_id)).one()
    key = {"kpi": kpi, "id": new_id}
    if old.acknowledged_at:
        upsert(connection, findings, key, told=True, acknowledged_at=old.acknowledged_at)
    not_yet_written = connection.execute(select(notices.c.id).filter_by(kpi=kpi, finding=old_id)).first()
    if old.told and not not_yet_written:
        upsert(connection, findings, key, told=True)
        connection.execute(notices.delete().filter_by(kpi=kpi, finding=new_id))
