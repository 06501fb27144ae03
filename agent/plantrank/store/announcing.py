"""Decides, inside the transaction that stores a window, what in it is news. Nobody hears of it twice."""

from sqlalchemy import Connection, select

from plantrank.store.database import upsert
from plantrank.store.outbox import Audience, add_notices, not_yet_told
from plantrank.store.schema import EVERYONE, findings, notices, windows
from plantrank_reports.result import Finding, Result


def announce_findings(
    connection: Connection, result: Result, audience: Audience, *, also_known: bool
) -> None:
    """Of those that the KPI meets for the first time, or of all, since a backfill tells nobody."""
    known = set(connection.scalars(select(findings.c.id).filter_by(kpi=result.kpi)))
    for finding in result.findings:
        if finding.id not in known:
            connection.execute(findings.insert().values(kpi=result.kpi, id=finding.id))
    for finding in result.active_findings:
        acknowledged = (
            select(findings).filter_by(id=finding.id).where(findings.c.acknowledged_at.is_not(None))
        )
        if (also_known or finding.id not in known) and not connection.execute(acknowledged).first():
            recipients = not_yet_told(connection, audience.everyone, finding=finding.id)
            add_notices(connection, recipients, "finding", result.kpi, result.end, finding=finding.id)


def announce_window(connection: Connection, result: Result, audience: Audience) -> None:
    untold = windows.update().filter_by(kpi=result.kpi, window_end=result.end, told=False)
    if audience.every_run and connection.execute(untold.values(told=True)).rowcount:
        add_notices(connection, audience.every_run, "window", result.kpi, result.end)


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
    for when in connection.scalars(select(findings.c.acknowledged_at).filter_by(id=old_id)).all():
        if when:
            upsert(connection, findings, {"kpi": kpi, "id": new_id}, acknowledged_at=when)
    heard = connection.scalars(select(notices.c.recipient).filter_by(finding=old_id, sent=True)).all()
    repeated = notices.delete().filter_by(finding=new_id)
    connection.execute(repeated if EVERYONE in heard else repeated.where(notices.c.recipient.in_(heard)))
    add_notices(connection, heard, "finding", kpi, None, finding=new_id, sent=True)
