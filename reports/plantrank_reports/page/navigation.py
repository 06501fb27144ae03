"""Where a stored window's report lies among the other pages."""

from dataclasses import dataclass
from datetime import datetime

from plantrank_reports.narrative.verdict import Verdict


@dataclass(frozen=True)
class Navigation:
    """Links are relative URLs, already percent-encoded. A neighbour's comes after its window's end."""

    index: str
    earlier: tuple[datetime, str] | None = None
    later: tuple[datetime, str] | None = None
    trouble: Verdict | None = None  # of the KPI, on its latest report
