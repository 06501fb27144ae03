"""How a KPI stands, in one sentence, and which of several is worst."""

from dataclasses import dataclass
from enum import Enum
from typing import get_args

from plantrank_reports.formats import count, percent, sentence
from plantrank_reports.narrative.performance import performance_headline
from plantrank_reports.result import Finding, FindingKind, Result

_LEAST_JUDGED = 0.5  # of a window's rows; with fewer, silence about the KPI means little


class Standing(Enum):
    """Worst first. Each has a label, and a tone that sets its colour."""

    FINDING = "Needs a look", "alert"
    FAILED = "Run failed", "alert"
    NO_DATA = "No data", "caution"
    OUT_OF_DATE = "Out of date", "caution"
    NOT_RUN = "No result yet", "caution"
    OFF_LIMITS = "Outside its limits", "caution"
    WORSE = "Worse than usual", "caution"
    HIGHER = "Higher than usual", "caution"
    LOWER = "Lower than usual", "caution"
    WEAK = "No ranking", "caution"
    UNFAMILIAR = "New conditions", "caution"
    UNSETTLED = "Ranking unsettled", "caution"
    ACKNOWLEDGED = "Acknowledged", "quiet"
    NO_BASELINE = "No baseline", "quiet"
    WAS_WELL = "No findings", "quiet"
    BETTER = "Better than usual", "good"
    WELL = "All is well", "good"

    def __init__(self, label: str, tone: str) -> None:
        self.label = label
        self.tone = tone


OF_THE_LEVEL = (Standing.OFF_LIMITS, Standing.WORSE, Standing.HIGHER, Standing.LOWER, Standing.BETTER)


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
    """What happened to the KPI comes ahead of any sensor."""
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


def level_standing(result: Result) -> Standing | None:
    """How the KPI did in the latest step, if that was not as usual."""
    if result.performance is None or result.compared:
        return None
    return Standing.OFF_LIMITS if result.performance.hours_outside else usual_standing(result)


def usual_standing(result: Result) -> Standing | None:
    """The same, with the limits left aside."""
    if (did := result.performance) is None:
        return None
    if did.judgement:
        return Standing.BETTER if did.judgement == "better" else Standing.WORSE
    return {"higher": Standing.HIGHER, "lower": Standing.LOWER}.get(did.standing or "usual")


def why_not_judged(result: Result) -> tuple[Standing, str] | None:
    """What keeps the ranking from being compared with the baseline's."""
    weak = "The tags explain too little of" if result.drivers is None else "No tag surely moves"
    return {
        "no_data": (Standing.NO_DATA, "There is too little data to judge this period."),
        "weak_model": (Standing.WEAK, f"{weak} this KPI, so none is ranked."),
        "no_baseline": (
            Standing.NO_BASELINE,
            "There is no baseline to tell whether the ranking has changed.",
        ),
    }.get(result.ranking_status)


def _without_findings(result: Result) -> tuple[Standing, str]:
    judged = result.baseline.judged if result.baseline else None
    lasting = [found for found in result.findings if found.state != "resolved"]
    level, not_judged = level_standing(result), why_not_judged(result)
    is_known = any(found.kind in ("kpi_change", "kpi_shift") for found in lasting)
    if level and not is_known and result.ranking_status != "no_data":
        return level, performance_headline(result)
    if not_judged and not (lasting and result.ranking_status == "no_baseline"):
        return not_judged
    if lasting:
        return (
            Standing.ACKNOWLEDGED,
            f"Nothing new; {count(len(lasting), 'acknowledged finding')} still open.",
        )
    if judged is not None and judged < _LEAST_JUDGED:
        return Standing.UNFAMILIAR, (
            f"The plant ran in conditions that the {'first period' if result.compared else 'baseline'} has "
            f"not seen for {percent(1 - judged)} of this period, so a shift in the KPI could go unnoticed."
        )
    if result.ranking_status == "drift":
        return Standing.UNSETTLED, "The ranking differs from the baseline's, but no finding is open."
    if result.compared:
        return Standing.WAS_WELL, "No tag's effect surely differs between the two periods."
    return Standing.WELL, "Nothing has changed from the baseline by enough to matter."
