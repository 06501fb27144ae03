"""The reports folder: a folder for each KPI, a page for each run, and the index. Also the export."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from plantrank.config.plant import Config
from plantrank.errors import DataError, UsageError
from plantrank.store.files import replacing, write_whole
from plantrank.store.store import Store, open_store
from plantrank_reports.export import write_history
from plantrank_reports.index import IndexEntry, ReportLink, render_index
from plantrank_reports.page import render_report

_HISTORY_WINDOWS = 366  # in a report's chart and in the index, so that neither grows with the years
_TIME_IN_NAME = "%Y-%m-%dT%H%M%SZ"
_WITHDRAWN = ".withdrawn"
_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]*")


def reports_folder(config: Config) -> Path:
    return config.state_path / "reports"


def folder_name(kpi: str) -> str:
    """Safe on every file system, and distinct even where letter case is ignored."""
    if _PLAIN_NAME.fullmatch(kpi):
        return kpi
    readable = "-".join(re.findall(r"\w+", kpi))[:40]
    return f"{readable}-{sha256(kpi.encode()).hexdigest()[:8]}".lstrip("-")


def report_path(config: Config, kpi: str, end: datetime) -> Path:
    return reports_folder(config) / folder_name(kpi) / f"{end.astimezone(UTC):{_TIME_IN_NAME}}.html"


def write_report(config: Config, store: Store, kpi: str, end: datetime) -> Path:
    """Of a stored window."""
    path = report_path(config, kpi, end)
    history = store.summaries_before(kpi, end, _HISTORY_WINDOWS)
    write_whole(path, render_report(store.result(kpi, end), history))
    path.with_suffix(_WITHDRAWN).unlink(missing_ok=True)
    return path


def withdraw_report(config: Config, kpi: str, end: datetime) -> None:
    """Before its window is judged again: no report is better than an outdated one.

    A marker takes its place, so that even after a kill it is known to need writing.
    """
    path = report_path(config, kpi, end)
    if path.exists():
        path.with_suffix(_WITHDRAWN).touch()
        _remove(path)


def _remove(report: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):  # Windows keeps a file that a reader holds open
        report.unlink()


def rewrite_withdrawn_reports(config: Config, store: Store, kpi: str) -> None:
    withdrawn = {path.stem for path in (reports_folder(config) / folder_name(kpi)).glob(f"*{_WITHDRAWN}")}
    for entry in store.entries(kpi) if withdrawn else ():
        if report_path(config, kpi, entry.window_end).stem in withdrawn:
            write_report(config, store, kpi, entry.window_end)


def write_index(config: Config, store: Store) -> None:
    entries = [entry for kpi in config.kpis if (entry := _index_entry(config, store, kpi))]
    if entries:
        write_whole(reports_folder(config) / "index.html", render_index(entries))


def _index_entry(config: Config, store: Store, kpi: str) -> IndexEntry | None:
    windows = store.entries(kpi, newest=_HISTORY_WINDOWS)
    if not windows:
        return None
    links = [
        ReportLink(
            one.window_end, quote(f"{path.parent.name}/{path.name}"), one.ranking_status, one.open_findings
        )
        for one in windows
        if (path := report_path(config, kpi, one.window_end)).exists()
    ]
    return IndexEntry(store.result(kpi, windows[-1].window_end), links)


def remove_reports(config: Config, store: Store, before: datetime) -> None:
    """Each KPI keeps its latest. `run --at` writes any other again from its stored result."""
    for kpi in config.kpis:
        for window in store.entries(kpi)[:-1]:
            if window.window_end < before:
                _remove(report_path(config, kpi, window.window_end))


def export_history(config: Config, kpis: Sequence[str], path: Path) -> int:
    """Writes the stored history as a table, and returns the number of windows in it."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise UsageError(f"cannot export to {path}: the name must end in .csv or .parquet")
    with open_store(config, create=False) as store:
        n_windows = sum(len(store.entries(kpi)) for kpi in kpis)
        if not n_windows:
            raise DataError(f"there is no result yet for {', '.join(kpis)}")
        with replacing(path) as draft:
            write_history(
                (one for kpi in kpis for one in store.results(kpi)), draft, parquet=suffix != ".csv"
            )
    return n_windows
