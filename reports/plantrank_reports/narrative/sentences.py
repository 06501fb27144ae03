"""The sentences that the page, the email and the terminal share."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from plantrank_reports.formats import count, exact_duration, moment, numbers, period, signed, with_unit
from plantrank_reports.narrative.ranking import Place, amount, label_of, tags_of, unit_of
from plantrank_reports.result import Estimate, Finding, Result, Score

ASSOCIATION = "These are associations in the data, not proof of cause: test before you move a setpoint."
DISAGREEMENT = "The models disagree on which tags matter most, so no order is certain."
TIES = "Tags marked “=” are too close to tell apart."
LINKED = "Linked tags move together, so their shares are summed."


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
    return f"the short-term changes in {label}" if result.response == "change" else label


def window_words(result: Result) -> str:
    if result.start is None or result.end is None:
        return count(result.rows, "row")
    return f"{period(result.start, result.end, result.timezone)} ({result.timezone})"


def rows_words(result: Result, n_rows: int) -> str:
    """A number of rows as a length of time, where rows have one. It is exact, so that it can be checked."""
    return (
        exact_duration(n_rows * result.interval_seconds) if result.interval_seconds else count(n_rows, "row")
    )


def kpi_level(result: Result, value: float) -> float:
    """A categorical KPI is the percentage of rows in one state, which a model's curve can overshoot."""
    return value if result.target_state is None else round(100 * min(max(value, 0.0), 1.0), 1)


def kpi_unit(result: Result) -> str | None:
    return unit_of(result, result.target) if result.target_state is None else "%"


def kpi_numbers(result: Result, values: Sequence[float]) -> list[str]:
    return numbers([kpi_level(result, value) for value in values])


def kpi_amount(result: Result, value: float) -> float:
    """A difference between two levels of the KPI."""
    return value if result.target_state is None else 100 * value


def amount_unit(result: Result) -> str | None:
    """A difference of "2%" would read as a fiftieth of the KPI."""
    return "percentage points" if kpi_unit(result) == "%" else kpi_unit(result)


def estimate_words(result: Result, estimate: Estimate, *, sign: int = 0, unit: bool = False) -> str:
    """Such as "-1.5 (-1.7 to -1.3)". Where the sentence gives the `sign`, "1.5 (1.3 to 1.7)"."""
    ends = sorted((sign or 1) * end for end in (estimate.low, estimate.high))
    amounts = [kpi_amount(result, one) for one in ((sign or 1) * estimate.value, *ends)]
    # A third digit where the interval reaches the next power of ten, or the value would equal an end.
    leads = [math.floor(math.log10(abs(one))) if one else -math.inf for one in amounts]
    written = numbers(amounts, digits=2)
    if is_sure(estimate) and (max(leads) > leads[0] or written[0] in written[1:]):
        written = numbers(amounts, digits=3)
    value, low, high = written if sign else map(signed, written)
    return f"{with_unit(value, amount_unit(result) if unit else None)} ({low} to {high})"


def is_sure(estimate: Estimate) -> bool:
    return estimate.low > 0 or estimate.high < 0


def kpi_quantity(result: Result) -> str:
    if result.target_state is None:
        return label_of(result, result.target)
    return f"the share of “{result.target_state}”"


def average_words(result: Result) -> str | None:
    if result.target_mean is None:
        return None
    average = with_unit(kpi_numbers(result, [result.target_mean])[0], kpi_unit(result))
    return f"average {average}" if result.target_state is None else f"{average} “{result.target_state}”"


def kind_name(finding: Finding) -> str:
    return finding.kind.replace("_", " ").capitalize().replace("Kpi", "KPI")


def finding_status(finding: Finding, zone: str) -> str:
    """The one date that it gives is the one in the finding's own words: when it began."""
    if finding.state == "resolved":
        return "Resolved"
    if finding.acknowledged:
        return "Acknowledged"
    if finding.raised is None:  # from a one-off analysis, where nothing is new or old
        return kind_name(finding)
    if finding.state == "new":
        return "New"
    return (
        f"Began {moment(finding.began, zone)}" if finding.began else f"Raised {moment(finding.raised, zone)}"
    )


def finding_commands(finding: Finding, kpi: str) -> list[tuple[str, str]]:
    """What each is for, and the command."""
    if finding.raised is None:
        return []
    commands = [("To acknowledge:", f"plantrank acknowledge {finding.id}")]
    if finding.kind in ("kpi_shift", "ranking_drift") and "rebaseline" not in finding.advice:
        commands.append(("If it is the new normal:", f"plantrank rebaseline --kpi {shlex.quote(kpi)}"))
    return commands


def player_name(result: Result, player: str) -> str:
    tags = tags_of(result, player)
    return label_of(result, player) + (f" ({len(tags)} tags)" if len(tags) > 1 else "")


def place_name(result: Result, place: Place) -> str:
    return f"{place.label} (linked)" if place.players[1:] else player_name(result, place.players[0])


def score_detail(measure: str, score: Score, earlier: Score | None) -> str:
    value, low, high = (amount(measure, end) for end in (score.value, score.low, score.high))
    return f"{value}, likely {low} to {high}" + (f"; was {amount(measure, earlier.value)}" if earlier else "")
