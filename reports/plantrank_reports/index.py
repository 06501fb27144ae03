"""The index page: every KPI, worst first, with its past reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from zoneinfo import ZoneInfo

from plantrank_reports.narrative.summary import summarize
from plantrank_reports.result import Result
from plantrank_reports.templating import render


@dataclass(frozen=True)
class ReportLink:
    end: datetime
    href: str  # a relative URL, already percent-encoded
    status: str  # the result's ranking_status
    open_findings: int


@dataclass(frozen=True)
class IndexEntry:
    latest: Result
    links: Sequence[ReportLink]


def render_index(entries: Sequence[IndexEntry]) -> str:
    kpis = [
        (summarize(entry.latest), max(entry.links, key=lambda link: link.end, default=None), _months(entry))
        for entry in entries
    ]
    return render("index.html", kpis=sorted(kpis, key=lambda kpi: kpi[0].verdict.order))


def _months(entry: IndexEntry) -> list[tuple[str, list[tuple[str, ReportLink]]]]:
    """The links by month, newest first, each under its day, and its time where a day has several."""
    zone = ZoneInfo(entry.latest.timezone)
    links = sorted(entry.links, key=lambda link: link.end, reverse=True)
    dated = [(link.end.astimezone(zone), link) for link in links]
    daily = len({end.date() for end, _ in dated}) == len(dated)
    return [
        (month, [(str(end.day) if daily else f"{end.day}, {end:%H:%M}", link) for end, link in of_month])
        for month, of_month in groupby(dated, key=lambda pair: f"{pair[0]:%b %Y}")
    ]
