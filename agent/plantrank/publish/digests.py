"""Gathers each recipient's notices into one digest."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from plantrank.config.plant import Config
from plantrank.publish.report_files import report_path
from plantrank.store.outbox import Notice
from plantrank.store.store import Store
from plantrank_reports.digest import Digest, Trouble, render_digest
from plantrank_reports.result import Result


def compose(config: Config, store: Store, notices: Sequence[Notice]) -> tuple[Digest, list[Path]] | None:
    """The digest and its reports, worst first. None where the news has since been acknowledged."""
    news = {notice.finding for notice in notices if notice.finding}
    troubles = {one.kpi: Trouble(one.kpi, one.trouble, bool(one.failed)) for one in notices if one.trouble}
    shown: dict[tuple[str, datetime], Result] = {}
    for notice in notices:
        if notice.window_end:
            result = store.result(notice.kpi, notice.window_end)
            if not notice.finding or any(found.id in news for found in result.active_findings):
                shown[notice.kpi, notice.window_end] = result
    # News in an old window is shown beside the latest one.
    for kpi in {kpi for kpi, _ in shown} - {one.kpi for one in notices if one.window_end and not one.finding}:
        (entry,) = store.entries(kpi, newest=1)
        shown[kpi, entry.window_end] = store.result(kpi, entry.window_end)
    if not shown and not troubles:
        return None
    digest = render_digest(list(shown.values()), list(troubles.values()), news)
    latest = dict(sorted(shown.keys()))
    return digest, [report_path(config, kpi, latest[kpi]) for kpi in digest.kpis if kpi in latest]
