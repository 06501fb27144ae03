"""A KPI's history follows it to a new name, and is never left behind by accident."""

import json

from sqlalchemy import Connection, select

from plantrank.config.plant import Config
from plantrank.errors import UsageError
from plantrank.store.database import Database, mark_reports, newest_first
from plantrank.store.schema import findings, kpis, notices, rebaselines, windows
from plantrank_reports.formats import setting


def follow_renames(config: Config, database: Database) -> None:
    for kpi, settings in config.kpis.items():
        if not (old := settings.renamed_from):
            continue
        with database.reading() as connection:
            if not _can_take_over(connection, old, kpi):
                continue
        with database.writing() as connection:
            if _can_take_over(connection, old, kpi):  # another process may have been quicker
                for table in (windows, findings, rebaselines, kpis, notices):
                    connection.execute(table.delete().filter_by(kpi=kpi))  # failed runs under the new name
                    connection.execute(table.update().filter_by(kpi=old).values(kpi=kpi))
                mark_reports(connection, windows.c.kpi == kpi)


def refuse_unclear_name(config: Config, database: Database, kpi: str) -> None:
    """Stops a KPI that has no results while one with the same target has gone from the config."""
    settings = config.kpis[kpi]
    with database.reading() as connection:
        if _latest_target(connection, kpi):
            if settings.renamed_from and _latest_target(connection, settings.renamed_from):
                raise UsageError(
                    f"{kpi!r} has results of its own, so it cannot take over those of "
                    f"{settings.renamed_from!r}; remove its renamed_from"
                )
            return
        if settings.renamed_from == "":
            return
        tag = config.tags.get(settings.target)
        names = {settings.target, *(tag.aliases if tag else ())}
        spoken_for = {*config.kpis, *(one.renamed_from for one in config.kpis.values())}
        for gone in connection.scalars(select(kpis.c.kpi).order_by(kpis.c.kpi)).all():
            if gone not in spoken_for and _latest_target(connection, gone) in names:
                raise UsageError(
                    f"{kpi!r} is new, and {gone!r}, which had the same target, has gone. To keep its "
                    f"history, give {kpi!r} the key renamed_from = {setting(gone)}; "
                    'to start afresh, renamed_from = "". If `serve` is running, restart it'
                )


def _can_take_over(connection: Connection, old: str, new: str) -> bool:
    return bool(_latest_target(connection, old)) and not _latest_target(connection, new)


def _latest_target(connection: Connection, kpi: str) -> str | None:
    """None for a KPI with no results."""
    summary = connection.scalar(newest_first(kpi, windows.c.summary).limit(1))
    return summary and json.loads(summary)["target"]
