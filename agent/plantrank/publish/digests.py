"""Gathers each recipient's notices into one digest."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from plantrank.config.plant import Config
from plantrank.publish.report_files import report_path
from plantrank.store.outbox import Notice
from plantrank.store.store import Store
from plantrank_reports.digest import Digest, Failure, render_digest
from plantrank_reports.narrative.verdict import verdict_of
from plantrank_reports.result import Finding, Result


def compose(config: Config, store: Store, notices: Sequence[Notice]) -> tuple[Digest, list[Path]] | None:
    """The digest and its reports, worst first. None where the news has since been acknowledged."""
    by_kpi = defaultdict(list)
    for notice in notices:
        by_kpi[notice.kpi].append(notice)
    shown = {kpi: windows for kpi, own in by_kpi.items() if (windows := _windows_to_show(store, kpi, own))}
    troubles = {one.kpi: Failure(one.kpi, one.trouble, bool(one.failed)) for one in notices if one.trouble}
    if not shown and not troubles:
        return None
    results = [result for windows in shown.values() for result in windows.values()]
    digest = render_digest(results, list(troubles.values()))
    latest = {kpi: max(windows) for kpi, windows in shown.items()}
    worst_first = sorted(latest, key=lambda kpi: verdict_of(shown[kpi][latest[kpi]]).order)
    return digest, [report_path(config, kpi, latest[kpi]) for kpi in worst_first]


def _windows_to_show(store: Store, kpi: str, notices: Sequence[Notice]) -> dict[datetime, Result]:
    """Those that were run, and those with news. News in an old window is shown beside the latest one."""
    ran = {notice.window_end for notice in notices if notice.window_end and not notice.finding}
    news = {notice.finding for notice in notices if notice.finding}
    ends = {notice.window_end for notice in notices if notice.window_end}
    windows = {end: _as_news(store.result(kpi, end), news) for end in ends}
    windows = {end: result for end, result in windows.items() if end in ran or _any_new(result.findings)}
    if windows and not ran:
        (latest,) = store.entries(kpi, newest=1)
        windows[latest.window_end] = _as_news(store.result(kpi, latest.window_end), news)
    return windows


def _as_news(result: Result, news: set[str]) -> Result:
    """To the reader, "new" means not heard of before, whichever window raised it."""

    def restated(finding: Finding) -> Finding:
        if finding.state == "resolved":
            return finding
        is_new = finding.id in news and not finding.acknowledged
        return finding.model_copy(update={"state": "new" if is_new else "open"})

    return result.model_copy(update={"findings": [restated(finding) for finding in result.findings]})


def _any_new(findings: Iterable[Finding]) -> bool:
    return any(finding.state == "new" for finding in findings)
