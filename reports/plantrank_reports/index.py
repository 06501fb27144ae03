"""The index page: every KPI, worst first, with its past reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from zoneinfo import ZoneInfo

from plantrank_reports.narrative.summary import summarize
from plantrank_reports.narrative.verdict import Trouble, kpi_verdict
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
    latest: Result | None
    links: Sequence[ReportLink]
    trouble: Trouble | None = None  # always given where there is no result


def render_index(entries: Sequence[IndexEntry], now: datetime, zone: str) -> str:
    kpis = [
        {
            "verdict": kpi_verdict(entry.latest, entry.trouble),
            "summary": entry.latest and summarize(entry.latest),
            "trouble": entry.trouble,
            "newest": max(entry.links, key=lambda link: link.end, default=None),
            "months": _months(entry, ZoneInfo(zone)),
        }
        for entry in sorted(entries, key=lambda entry: kpi_verdict(entry.latest, entry.trouble).order)
    ]
    return render("index.html", kpis=kpis, now=now.astimezone(ZoneInfo(zone)), zone=zone)


def _months(entry: IndexEntry, zone: ZoneInfo) -> list[tuple[str, list[tuple[str, ReportLink]]]]:
    """The links by month, newest first, each under its day, and its time where a day has several."""
    links = sorted(entry.links, key=lambda link: link.end, reverse=True)
    dated = [(link.end.astimezone(zone), link) for link in links]
    daily = len({end.date() for end, _ in dated}) == len(dated)
    return [
        (month, [(str(end.day) if daily else f"{end.day}, {end:%H:%M}", link) for end, link in of_month])
        for month, of_month in groupby(dated, key=lambda pair: f"{pair[0]:%b %Y}")
    ]
