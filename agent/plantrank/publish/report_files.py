"""The pages that are made from the store: a report for each window, and the index."""

import re
from bisect import bisect_left
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from filelock import BaseFileLock, FileLock

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.publish.status import read_kpis
from plantrank.store.files import write_whole
from plantrank.store.store import Store
from plantrank_reports.index import IndexEntry, ReportLink, render_index
from plantrank_reports.page import render_report
from plantrank_reports.page.navigation import Navigation

INDEX = "index.html"
_HISTORY_WINDOWS = 366  # in a report's chart and in the index, so that neither grows with the years
_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]*")


def reports_folder(config: Config) -> Path:
    return config.state_path / "reports"


def folder_name(kpi: str) -> str:
    """Safe on every file system, and distinct even where letter case is ignored."""
    if _PLAIN_NAME.fullmatch(kpi):
        return kpi
    readable = "-".join(re.findall(r"\w+", kpi))[:40]
    return f"{readable}-{sha256(kpi.encode()).hexdigest()[:8]}".lstrip("-")


def report_href(kpi: str, end: datetime) -> str:
    """From the index."""
    return quote(f"{folder_name(kpi)}/{_file_name(end)}")


def report_path(config: Config, kpi: str, end: datetime) -> Path:
    return reports_folder(config) / folder_name(kpi) / _file_name(end)


def _file_name(end: datetime) -> str:
    return f"{end.astimezone(UTC):%Y-%m-%dT%H%M%SZ}.html"


class KpiReports:
    """Renders one KPI's reports from the store. Several in a row share the reading of their history."""

    def __init__(self, config: Config, store: Store, kpi: str) -> None:
        self._config, self._store, self._kpi = config, store, kpi
        self._entries = store.entries(kpi)
        self._ends = [entry.window_end for entry in self._entries]
        self._summary = lru_cache(2 * _HISTORY_WINDOWS)(partial(store.summary, kpi))

    def end_of(self, file_name: str) -> datetime | None:
        return next((end for end in self._ends if _file_name(end) == file_name), None)

    def render(self, end: datetime) -> str:
        at = bisect_left(self._ends, end)
        earlier, later = self._ends[max(at - _HISTORY_WINDOWS, 0) : at], self._ends[at + 1 : at + 2]
        trouble = None if later else read_kpis(self._config, self._store, [self._kpi])[0].trouble
        navigation = Navigation(
            f"../{INDEX}",
            _file_name(earlier[-1]) if earlier else None,
            _file_name(later[0]) if later else None,
            trouble.verdict if trouble else None,
        )
        return render_report(
            self._store.result(self._kpi, end), list(map(self._summary, earlier)), navigation
        )

    def write(self, end: datetime) -> Path:
        path, entry = report_path(self._config, self._kpi, end), self._entries[self._ends.index(end)]
        with _writing_pages(self._config):
            write_whole(path, self.render(end))
            if entry.report_changes:
                self._store.record_report(self._kpi, entry)
        return path

    def changed(self) -> list[datetime]:
        """The windows whose report no longer shows what the store holds."""
        return [
            one.window_end for one in self._entries if one.report_changes and self._is_kept(one.window_end)
        ]

    def missing(self) -> list[datetime]:
        written = _file_names(self._config, self._kpi)
        return [end for end in self._ends if _file_name(end) not in written and self._is_kept(end)]

    def remove_expired(self, but: Collection[datetime]) -> None:
        """Those that `retention` does not keep, and those that were written under the KPI's old name."""
        written = _file_names(self._config, self._kpi)
        for end in self._ends:
            if _file_name(end) in written and not self._is_kept(end) and end not in but:
                _remove(report_path(self._config, self._kpi, end))
        if (old := self._config.kpis[self._kpi].renamed_from) and not self._store.entries(old, newest=1):
            for end in self._ends if _file_names(self._config, old) else ():
                _remove(report_path(self._config, old, end))

    def _is_kept(self, end: datetime) -> bool:
        retention = self._config.retention
        return retention is None or end >= utc_now() - retention or end == self._ends[-1]


def render_site_index(config: Config, store: Store, *, only_files: bool = False) -> str:
    entries = []
    for state in read_kpis(config, store, config.kpis):
        windows = store.entries(state.kpi, newest=_HISTORY_WINDOWS)
        written = _file_names(config, state.kpi) if only_files else set()
        links = [
            ReportLink(
                one.window_end, report_href(state.kpi, one.window_end), one.ranking_status, one.open_findings
            )
            for one in windows
            if not only_files or _file_name(one.window_end) in written
        ]
        latest = store.result(state.kpi, windows[-1].window_end) if windows else None
        entries.append(IndexEntry(latest, links, state.trouble))
    return render_index(entries, utc_now(), config.timezone)


def write_index(config: Config, store: Store) -> None:
    with _writing_pages(config):
        write_whole(reports_folder(config) / INDEX, render_site_index(config, store, only_files=True))


def _remove(report: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):  # Windows keeps a file that a reader holds open
        report.unlink()


def _file_names(config: Config, kpi: str) -> set[str]:
    return {path.name for path in (reports_folder(config) / folder_name(kpi)).glob("*.html")}


def _writing_pages(config: Config) -> BaseFileLock:
    """`acknowledge` writes pages beside a run. One at a time, so that the last one written is the newest."""
    return FileLock(config.state_path / "pages.lock")
