"""The thirty-second version of a result: what happened, what moves the KPI, and how far to trust it."""

from dataclasses import dataclass

from plantrank_reports.formats import listing
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.effects import effect_sentence
from plantrank_reports.narrative.ranking import Place, label_of, main_measure, places
from plantrank_reports.narrative.trust import Trust, trust_of
from plantrank_reports.narrative.verdict import NOT_JUDGED, Verdict, finding_order, verdict_of
from plantrank_reports.result import Finding, Result


@dataclass(frozen=True)
class Leader:
    place: Place
    name: str
    remark: str  # its effect, and the tags that it is linked with
    length: float  # of its bar, from 0 to 1


@dataclass(frozen=True)
class Summary:
    kpi: str
    title: str
    zone: str
    facts: list[str]  # the period, and the KPI's average
    verdict: Verdict
    reason: str | None
    active: list[Finding]  # worst first
    quiet: list[Finding]  # acknowledged or resolved
    heading: str  # of the leaders
    leaders: list[Leader]
    legend: str  # how to read the leaders
    suspects: list[str]
    trust: Trust | None

    @property
    def explanation(self) -> str:
        """What to say where no finding is active."""
        explained = self.reason and self.verdict.standing in NOT_JUDGED
        return " ".join(filter(None, [None if explained else self.verdict.sentence, self.reason]))


def summarize(result: Result, n_leaders: int = 3) -> Summary:
    findings = sorted(result.findings, key=finding_order)
    n_active = len(result.active_findings)
    measure = main_measure(result)
    leaders = _leaders(result, measure, n_leaders) if measure else []
    return Summary(
        kpi=result.kpi,
        title=label_of(result, result.target),
        zone=result.timezone,
        facts=list(filter(None, [sentences.window_words(result), sentences.average_words(result)])),
        verdict=verdict_of(result),
        reason=result.reason,
        active=findings[:n_active],
        quiet=findings[n_active:],
        heading=f"What moves with {sentences.explained_thing(result)}",
        leaders=leaders,
        legend=_legend(result, measure, leaders) if measure else "",
        suspects=[suspect.message for suspect in result.suspects],
        trust=trust_of(result),
    )


def _leaders(result: Result, measure: str, most: int) -> list[Leader]:
    ranked = [place for place in places(result, measure) if place.position]
    longest = max([0.0, *(place.score.value for place in ranked)]) or 1.0
    return [
        Leader(
            place,
            sentences.player_name(result, place.player),
            " ".join(filter(None, [effect_sentence(result, place.player), _links(place, ranked)])),
            max(place.score.value, 0.0) / longest,
        )
        for place in ranked[:most]
    ]


def _links(place: Place, ranked: list[Place]) -> str | None:
    others = [other.label for other in ranked if other is not place and other.cluster == place.cluster]
    return f"Linked with {listing(others, 3)}." if others and place.cluster is not None else None


def _legend(result: Result, measure: str, leaders: list[Leader]) -> str:
    said = [sentences.measure_words(result, measure).meaning]
    if any(leader.place.tied for leader in leaders):
        said.append(sentences.TIES)
        last = leaders[-1].place
        below = places(result, measure)[len(leaders) :]
        if unseen := [place.label for place in below if place.position == last.position]:
            said.append(f"{last.label} is also tied with {listing(unseen, 3)}.")
    return " ".join(said)
