"""The sentences that the page, the email and the terminal share."""

from collections.abc import Sequence
from dataclasses import dataclass

from plantrank_reports.formats import (
    count,
    moment,
    numbers,
    period,
    sentence,
    with_unit,
)
from plantrank_reports.narrative.ranking import (
    amount,
    label_of,
    tags_of,
    unit_of,
)
from plantrank_reports.result import Finding, Result, Score

ASSOCIATION = "These are associations in the data, not proof of cause: test before you move a setpoint."
DISAGREEMENT = "The models disagree on which tags matter most, so no order is certain."
TIES = "Tags marked “=” are too close to tell apart."
ACKNOWLEDGE = "To acknowledge:"
FINDING_KINDS = {"instrument": "Instrument", "kpi_shift": "KPI shift", "ranking_drift": "Ranking drift"}
_TAG_KINDS = {"state": "A state", "lab": "Lab values", "counter": "A counter", "angle": "An angle"}


@dataclass(frozen=True)
class MeasureWords:
    name: str
    title: str
    meaning: str


_MEASURES = {
    "svim": ("SVIM", "Shapley shares", "Each tag's share of {variation}."),
    "asvim": ("ASVIM", "Approximate Shapley shares", "Each tag's share of {variation}."),
    "fused": ("Fused", "Several models combined", "Each tag's share of what several kinds of model rely on."),
    "pvim": ("PVIM", "Shuffle test", "How much the forest's error grows when a tag's values are shuffled."),
    "ivim": ("IVIM", "Use in the trees", "How much the forest's splits on a tag reduce its training error."),
    "boruta": (
        "Boruta",
        "Test against chance",
        "Whether a tag does better than shuffled copies of the tags.",
    ),
}


def measure_words(result: Result, measure: str) -> MeasureWords:
    name, title, meaning = _MEASURES.get(measure, (measure, measure, ""))
    variation = ("" if result.response == "change" else "the variation in ") + explained_thing(result)
    return MeasureWords(name, title, meaning.format(variation=variation))


def explained_thing(result: Result) -> str:
    label = label_of(result, result.target)
    return f"the changes in {label}" if result.response == "change" else label


def window_words(result: Result) -> str:
    if result.start is None or result.end is None:
        return count(result.rows, "row")
    return f"{period(result.start, result.end, result.timezone)} ({result.timezone})"


def kpi_level(result: Result, value: float) -> float:
    """A categorical KPI is the percentage of rows in one state, which a model's curve can overshoot."""
    return value if result.target_state is None else round(100 * min(max(value, 0.0), 1.0), 1)


def kpi_unit(result: Result) -> str | None:
    return unit_of(result, result.target) if result.target_state is None else "%"


def kpi_numbers(result: Result, values: Sequence[float]) -> list[str]:
    return numbers([kpi_level(result, value) for value in values])


def kpi_quantity(result: Result) -> str:
    if result.target_state is None:
        return label_of(result, result.target)
    return f"the share of “{result.target_state}”"


def average_words(result: Result) -> str | None:
    if result.target_mean is None:
        return None
    average = with_unit(kpi_numbers(result, [result.target_mean])[0], kpi_unit(result))
    return f"average {average}" if result.target_state is None else f"{average} “{result.target_state}”"


def finding_status(finding: Finding, zone: str) -> str:
    if finding.state == "resolved":
        return "Resolved"
    if finding.acknowledged:
        return "Acknowledged"
    if finding.raised is None:  # from a one-off analysis, where nothing is new or old
        return FINDING_KINDS[finding.kind]
    return "New" if finding.state == "new" else f"Open since {moment(finding.raised, zone)}"


def acknowledge_command(finding: Finding) -> str:
    return f"plantrank acknowledge {finding.id}"


def player_name(result: Result, player: str) -> str:
    tags = tags_of(result, player)
    return label_of(result, player) + (f" ({len(tags)} tags)" if len(tags) > 1 else "")


def score_detail(measure: str, score: Score, earlier: Score | None) -> str:
    value, low, high = (amount(measure, end) for end in (score.value, score.low, score.high))
    return f"{value}, likely {low} to {high}" + (f"; was {amount(measure, earlier.value)}" if earlier else "")


def health_remarks(result: Result, tag: str) -> str:
    health = result.tags[tag]
    remarks = ["The KPI"] if tag == result.target else []
    if health.kind in _TAG_KINDS:
        remarks.append(_TAG_KINDS[health.kind])
    if health.samples is not None:
        remarks.append(
            count(health.samples, "sample") + (f", {health.bad_samples:,} bad" if health.bad_samples else "")
        )
    return " ".join(map(sentence, [*remarks, *health.notes]))
