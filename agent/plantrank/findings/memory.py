"""What one window hands on to the next."""

from datetime import datetime, timedelta

from pydantic import BaseModel

from plantrank.findings.baseline import BaselineCalendar, BaselineMemory, merged
from plantrank.findings.life import Tracked, resolved
from plantrank_reports.result import Period

_OF_THE_MODEL = ("kpi_shift", "ranking_drift")
_MOST_EXCURSIONS = 20


class Memory(BaseModel):
    """Stored with each result, so it must open in every later release."""

    baseline: BaselineMemory
    findings: list[Tracked] = []
    excursions: list[Period] = []  # changes of the KPI from which it came back
    end: datetime | None = None  # of the window that left this memory
    target: str | None = None

    def after(self, followed: list[Tracked], window: Period, target: str) -> "Memory":
        troubles, excursions = list(self.baseline.troubles), list(self.excursions)
        for tracked in followed:
            finding = tracked.finding
            # To the window's end without a break, so that weeks in which nobody ran it stay out too.
            span = Period(start=min(finding.began or window.start, window.end), end=window.end)
            if finding.kind in _OF_THE_MODEL and finding.state != "resolved" and not tracked.is_harmless:
                troubles.append(span)
            elif finding.kind == "kpi_change" and finding.state == "resolved" and tracked.quiet:
                excursions.append(span)
        return Memory(
            baseline=self.baseline.model_copy(update={"troubles": merged(troubles)}),
            findings=[tracked for tracked in followed if tracked.finding.state != "resolved"],
            excursions=merged(excursions)[-_MOST_EXCURSIONS:],
            end=window.end,
            target=target,
        )


def remembered(
    memory: Memory | None, span: Period, accepted: datetime | None, calendar: BaselineCalendar
) -> Memory:
    """The memory to judge `span` with. After `rebaseline`, normal begins when the last change did."""
    memory = memory or Memory(baseline=BaselineMemory(anchor=span.start))
    shifted = [one.finding.tags[0] for one in memory.findings if one.finding.kind == "kpi_shift"]
    if (memory.target or next(iter(shifted), None)) not in (None, calendar.settings.target):
        baseline = memory.baseline.model_copy(update={"troubles": []})
        memory = _closed(memory, baseline, "The KPI has been given another target.")
    if accepted is None or accepted == memory.baseline.rebaselined:
        return memory
    changes = [
        one.finding
        for one in memory.findings
        if one.finding.kind != "instrument" and one.finding.state != "resolved"
    ]
    anchor = max((finding.raised or accepted for finding in changes), default=accepted)
    baseline = BaselineMemory(anchor=anchor, rebaselined=accepted, overrides=calendar.configured_key)
    return _closed(memory, baseline, "It was accepted as normal.")


def _closed(memory: Memory, baseline: BaselineMemory, why: str) -> Memory:
    findings = [
        one
        if one.finding.kind == "instrument"
        else resolved(one, why).model_copy(update={"quiet": timedelta(0)})
        for one in memory.findings
    ]
    return Memory(baseline=baseline, findings=findings, end=memory.end)
