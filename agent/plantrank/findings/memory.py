"""What one window hands on to the next."""

from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from plantrank.findings.baseline import BaselineCalendar, BaselineMemory, merged
from plantrank.findings.life import Tracked, resolved
from plantrank_reports.result import Finding, Period

_OF_THE_MODEL = ("kpi_shift", "ranking_drift")
_MOST_EXCURSIONS = 20


class Memory(BaseModel):
    """Stored with each result, so it must open in every later release."""

    baseline: BaselineMemory
    findings: list[Tracked] = []
    excursions: list[Period] = []  # changes of the KPI from which it came back
    end: datetime | None = None  # of the window that left this memory
    target: str | None = None
    untold: list[str] = Field(default=[], exclude=True)  # findings that no stored window has shown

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

    def unseen(self, before: "Memory", shown: list[Finding]) -> "Memory":
        """After a window that is not stored: the next must still tell what began or ended in it."""
        told = {one.finding.id for one in before.findings} - set(before.untold)
        ended = [Tracked(finding=one) for one in shown if one.state == "resolved" and one.id in told]
        untold = [one.finding.id for one in self.findings if one.finding.id not in told]
        return self.model_copy(update={"findings": [*self.findings, *ended], "untold": untold})

    def as_told(self, findings: list[Finding]) -> list[Finding]:
        return [
            one.model_copy(update={"state": "new"}) if one.id in self.untold else one
            for one in findings
            if not (one.id in self.untold and one.state == "resolved")
        ]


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
