"""How a KPI stands, in one sentence, and which of several is worst."""

from dataclasses import dataclass
from enum import Enum
from typing import get_args

from plantrank_reports.formats import count, percent, sentence
from plantrank_reports.result import Finding, FindingKind, Result

_LEAST_JUDGED = 0.5  # of a window's rows; with fewer, silence about the KPI means little


class Standing(Enum):
    """Worst first. Each has a label, and a tone that sets its colour."""

    FINDING = "Needs a look", "alert"
    FAILED = "Run failed", "alert"
    NO_DATA = "No data", "caution"
    OUT_OF_DATE = "Out of date", "caution"
    NOT_RUN = "No result yet", "caution"
    WEAK = "No ranking", "caution"
    UNFAMILIAR = "New conditions", "caution"
    UNSETTLED = "Ranking unsettled", "caution"
    ACKNOWLEDGED = "Acknowledged", "quiet"
    NO_BASELINE = "No baseline", "quiet"
    WAS_WELL = "No findings", "quiet"
    ALIKE = "No findings", "good"
    WELL = "All is well", "good"

    def __init__(self, label: str, tone: str) -> None:
        self.label = label
        self.tone = tone


NOT_JUDGED = (Standing.NO_DATA, Standing.WEAK, Standing.UNFAMILIAR, Standing.NO_BASELINE)


@dataclass(frozen=True)
class Verdict:
    standing: Standing
    sentence: str
    order: tuple[int, ...]  # sorts worst first


@dataclass(frozen=True)
class Trouble:
    """Why a KPI's latest result does not tell how it is doing now."""

    kpi: str
    message: str
    standing: Standing = Standing.FAILED

    @property
    def verdict(self) -> Verdict:
        return verdict(self.standing, sentence(self.message))


def finding_order(finding: Finding) -> tuple[int, ...]:
    """Instruments come first, since a bad reading can be behind the other two kinds."""
    kind = get_args(FindingKind).index(finding.kind)
    return finding.state == "resolved", finding.acknowledged, kind, finding.state != "new"


def verdict_of(result: Result) -> Verdict:
    if result.active_findings:
        worst = min(result.active_findings, key=finding_order)
        return verdict(Standing.FINDING, worst.headline, finding_order(worst))
    return verdict(*_without_findings(result))


def kpi_verdict(latest: Result | None, trouble: Trouble | None) -> Verdict:
    """How a KPI stands now. The pages, the mail, `status` and the metrics all take it from here."""
    verdicts = [*([trouble.verdict] if trouble else []), *([verdict_of(latest)] if latest else [])]
    return min(verdicts, key=lambda one: one.order)


def in_hindsight(of_window: Verdict) -> Verdict:
    """For a window that is not how the KPI stands now, which must not read as an all-clear."""
    return (
        verdict(Standing.WAS_WELL, of_window.sentence) if of_window.standing is Standing.WELL else of_window
    )


def verdict(standing: Standing, words: str, within: tuple[int, ...] = ()) -> Verdict:
    return Verdict(standing, words, (list(Standing).index(standing), *within))


def _without_findings(result: Result) -> tuple[Standing, str]:
    judged = result.baseline.judged if result.baseline else None
    lasting = [found for found in result.findings if found.state != "resolved"]
    if result.ranking_status == "no_data":
        return Standing.NO_DATA, "There is too little data to judge this period."
    if result.ranking_status == "weak_model":
        return Standing.WEAK, "The tags explain too little of this KPI to be ranked."
    if lasting:
        return (
            Standing.ACKNOWLEDGED,
            f"Nothing new; {count(len(lasting), 'acknowledged finding')} still open.",
        )
    if result.ranking_status == "no_baseline":
        return Standing.NO_BASELINE, "There is no baseline to tell whether the ranking has changed."
    if judged is not None and judged < _LEAST_JUDGED:
        return Standing.UNFAMILIAR, (
            f"The plant ran in conditions that the baseline has not seen for {percent(1 - judged)} "
            "of this period, so a shift in the KPI could go unnoticed."
        )
    if result.ranking_status == "drift":
        return Standing.UNSETTLED, "The ranking differs from the baseline's, but no finding is open."
    if result.difference:
        return Standing.ALIKE, "As far as the data can tell, the tags move the KPI alike in both periods."
    return Standing.WELL, "Nothing has changed from the baseline by enough to matter."
