"""The thirty-second version of a result: how the KPI did and why, what moves it, and what to try."""

from dataclasses import dataclass

from plantrank_reports.formats import listing
from plantrank_reports.narrative import performance, sentences, trials
from plantrank_reports.narrative.account import Account, Moved, account_of, moved_tags, switched_off
from plantrank_reports.narrative.effects import place_remark
from plantrank_reports.narrative.ranking import (
    Place,
    label_of,
    leading_places,
    main_measure,
    with_short_labels,
)
from plantrank_reports.narrative.timing import timing_remarks
from plantrank_reports.narrative.trust import Trust, trust_of
from plantrank_reports.narrative.verdict import (
    OF_THE_LEVEL,
    Standing,
    Verdict,
    finding_order,
    in_hindsight,
    level_standing,
    usual_standing,
    verdict_of,
    why_not_judged,
)
from plantrank_reports.result import Diagnosis, Finding, Result

Notice = tuple[Standing, str]


@dataclass(frozen=True)
class Opening:
    """How the KPI did."""

    label: str  # empty where nothing is known to be usual
    tone: str
    headline: str
    detail: str
    trend: performance.SmallTrend | None


@dataclass(frozen=True)
class Leader:
    place: Place
    name: str
    remark: str  # its effect and its delay
    length: float  # of its bar, from 0 to 1


@dataclass(frozen=True)
class Summary:
    kpi: str
    title: str
    zone: str
    facts: list[str]  # the period, and the KPI's average
    verdict: Verdict
    opening: Opening | None
    account: Account | None
    moved: list[Moved]
    moved_columns: tuple[str, str]  # what the moved tags' two values are called
    switched_off: list[str]
    active: list[Finding]  # worst first
    quiet: list[Finding]  # acknowledged or resolved
    notices: list[Notice]  # how it stands, as far as neither the opening nor a finding says that
    diagnoses: list[Diagnosis]
    suspects: list[str]
    heading: str  # of the leaders
    leaders: list[Leader]
    legend: str  # how to read the leaders
    timing: list[str]  # followers and control loops
    trust: Trust | None
    trials: list[trials.Proposal]
    no_trial: list[str]


def summarize(result: Result, n_leaders: int = 3, *, current: bool = True) -> Summary:
    """`current` is false for a window that is not how its KPI stands now."""
    findings = [
        found.model_copy(update={"headline": with_short_labels(result, found.headline)})
        for found in sorted(result.findings, key=finding_order)
    ]
    n_active = len(result.active_findings)
    verdict = verdict_of(result) if current else in_hindsight(verdict_of(result))
    ranked = leading_places(result)
    return Summary(
        kpi=result.kpi,
        title=label_of(result, result.target),
        zone=result.timezone,
        facts=list(filter(None, [sentences.window_words(result), sentences.average_words(result)])),
        verdict=verdict,
        opening=_opening(result),
        account=account_of(result),
        moved=moved_tags(result),
        moved_columns=("After", "Before") if result.compared else ("Now", "Usual"),
        switched_off=switched_off(result),
        active=findings[:n_active],
        quiet=findings[n_active:],
        notices=_notices(result, verdict),
        diagnoses=result.diagnoses,
        suspects=[suspect.message for suspect in result.suspects] if ranked else [],
        heading=f"What moves with {sentences.explained_thing(result)}",
        leaders=[_leader(result, place, ranked[0]) for place in ranked[:n_leaders]],
        legend=_legend(result, ranked, n_leaders),
        timing=timing_remarks(result),
        trust=trust_of(result),
        trials=trials.proposals(result),
        no_trial=trials.why_no_trial(result),
    )


def _opening(result: Result) -> Opening | None:
    if not (headline := performance.performance_headline(result)):
        return None
    detail, trend = performance.performance_detail(result), performance.small_trend(result)
    label, tone = _comparison_label(result) if result.compared else _step_label(result)
    return Opening(label, tone, headline, detail, trend)


def _step_label(result: Result) -> tuple[str, str]:
    if level := level_standing(result):
        alerts = level.tone != "good" and any(found.kind == "kpi_change" for found in result.active_findings)
        also = usual_standing(result) if level is Standing.OFF_LIMITS else None
        label = f"{also.label}, and outside its limits" if also else level.label
        return label, "alert" if alerts else level.tone
    return performance.usual_label(result), "quiet"


def _comparison_label(result: Result) -> tuple[str, str]:
    change = result.difference.change if result.difference else None
    if change is None or not sentences.is_sure(change):
        return "No sure change" if change else "", "quiet"
    if result.performance and (judgement := result.performance.judgement):
        return judgement.capitalize(), "good" if judgement == "better" else "caution"
    return "Higher" if change.value > 0 else "Lower", "quiet"


def _notices(result: Result, verdict: Verdict) -> list[Notice]:
    said: dict[Standing, str] = (
        {} if verdict.standing in (Standing.FINDING, *OF_THE_LEVEL) else {verdict.standing: verdict.sentence}
    )
    if result.compared and result.difference and result.ranking_status == "no_data":
        # The levels were compared, and a comparison has no window to lengthen.
        said.pop(Standing.NO_DATA, None)
        said[Standing.WEAK] = "The second period has too few values to rank the tags."
    elif not_judged := why_not_judged(result):
        said[not_judged[0]] = result.reason or not_judged[1]
    return list(said.items())


def _leader(result: Result, place: Place, first: Place) -> Leader:
    length = max(place.score.value, 0.0) / first.score.value if first.score.value > 0 else 0.0
    return Leader(place, sentences.place_name(result, place), place_remark(result, place), length)


def _legend(result: Result, ranked: list[Place], n_leaders: int) -> str:
    if not (ranked and (measure := main_measure(result))):
        return ""
    leaders = ranked[:n_leaders]
    said = [sentences.measure_words(result, measure).meaning]
    if any(place.players[1:] for place in leaders):
        said.append(sentences.LINKED)
    if any(place.tied for place in leaders):
        said.append(sentences.TIES)
        if unseen := [place.label for place in ranked[n_leaders:] if place.position == leaders[-1].position]:
            said.append(f"{leaders[-1].label} is also tied with {listing(unseen, 3)}.")
    return " ".join(said)
