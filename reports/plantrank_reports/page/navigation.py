"""Where a stored window's report lies among the other pages."""

from dataclasses import dataclass

from plantrank_reports.narrative.verdict import Verdict


@dataclass(frozen=True)
class Navigation:
    """Links are relative URLs, already percent-encoded."""

    index: str
    earlier: str | None = None
    later: str | None = None
    trouble: Verdict | None = None  # of the KPI, on its latest report
