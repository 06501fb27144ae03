"""The sentences that the page, the email and the terminal share."""

from collections.abc import Sequence
from dataclasses import dataclass

from plantrank_reports.formats import (
    capitalised,
    count,
    listing,
    moment,
    numbers,
    percent,
    period,
    sentence,
    with_unit,
)
from plantrank_reports.ranking import (
    amount,
    label_of,
    main_measure,
    models_disagree,
    places,
    sound_measures,
    tags_of,
    unit_of,
)
from plantrank_reports.result import SHAPLEY_MEASURES, WEAK_R2, Effect, Finding, Result, Score

ASSOCIATION = "These are associations in the data, not proof of cause: test before you move a setpoint."
DISAGREEMENT = "The models disagree on which tags matter most, so their combined order is not shown."
TIES = "Tags marked “=” are too close to tell apart."
ACKNOWLEDGE = "If this is known, quiet it with"
FINDING_KINDS = {"instrument": "Instrument", "kpi_shift": "KPI shift", "ranking_drift": "Ranking drift"}
_TAG_KINDS = {"state": "A state", "lab": "Lab values", "counter": "A counter", "angle": "An angle"}
_TRUST_LEVELS = (("high", 0.8), ("moderate", 0.5), ("low", WEAK_R2))


@dataclass(frozen=True)
class MeasureWords:
    name: str
    title: str
    meaning: str
    shapley: bool


_MEASURES = {
    "svim": ("SVIM", "Shapley shares", "Each tag's share of the variation in {kpi}."),
    "asvim": ("ASVIM", "Approximate Shapley shares", "Each tag's share of the variation in {kpi}."),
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
    return MeasureWords(name, title, meaning.format(kpi=explained_thing(result)), measure in SHAPLEY_MEASURES)


def explained_thing(result: Result) -> str:
    label = label_of(result, result.target)
    return f"the changes in {label}" if result.response == "change" else label


def window_words(result: Result) -> str:
    if result.start is None or result.end is None:
        return count(result.rows, "row")
    return f"{period(result.start, result.end, result.timezone)} ({result.timezone})"


def kpi_scale(result: Result) -> float:
    """A categorical KPI is the percentage of rows in one state."""
    return 1 if result.target_state is None else 100


def kpi_unit(result: Result) -> str | None:
    return unit_of(result, result.target) if result.target_state is None else "%"


def kpi_numbers(result: Result, values: Sequence[float]) -> list[str]:
    return numbers(values if result.target_state is None else [round(100 * value, 1) for value in values])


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
    if finding.state == "new":
        return "New"
    return f"Open since {moment(finding.raised, zone)}" if finding.raised else "Open"


def acknowledge_command(finding: Finding) -> str:
    return f"plantrank acknowledge {finding.id}"


def player_name(result: Result, player: str) -> str:
    tags = tags_of(result, player)
    return label_of(result, player) + (f" ({len(tags)} tags)" if len(tags) > 1 else "")


def score_detail(measure: str, score: Score, earlier: Score | None) -> str:
    value, low, high = (amount(measure, end) for end in (score.value, score.low, score.high))
    return f"{value}, likely {low} to {high}" + (f"; was {amount(measure, earlier.value)}" if earlier else "")


def judged_words(share: float) -> str:
    return f"The baseline knows the conditions of {percent(share)} of this period; only that part is judged."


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


def shown_effects(result: Result) -> dict[str, Effect]:
    """In the ranking's order. Where nothing is ranked, a choice of leading tags would mislead."""
    measure = main_measure(result)
    players = [place.player for place in places(result, measure) if place.position] if measure else []
    return {
        name: result.effects[name] for name in players if name in result.effects and result.effects[name].y
    }


def effect_subject(result: Result) -> str:
    return f"the change in {kpi_quantity(result)}" if result.response == "change" else kpi_quantity(result)


def effect_sentence(result: Result, player: str) -> str | None:
    """Which way the KPI goes with a player, and how far, in the plant's units."""
    effect = result.effects.get(player)
    if effect is None or not effect.y:
        return None
    subject = effect_subject(result)
    tag = "this " if effect.tag == player else f"{label_of(result, effect.tag)} "
    return capitalised(_trend(result, effect, subject, tag) or _extremes(result, effect, subject, tag))


def _trend(result: Result, effect: Effect, subject: str, tag: str) -> str | None:
    """From the tag's lowest quarter to its highest, unless that would hide most of the curve."""
    if effect.low_x is None or effect.high_x is None or effect.low_y is None or effect.high_y is None:
        return None
    rise = effect.high_y - effect.low_y
    if effect.low_x == effect.high_x or abs(rise) <= (max(effect.y) - min(effect.y)) / 3:
        return None
    start, end = kpi_numbers(result, [effect.low_y, effect.high_y])
    low, high = (with_unit(x, unit_of(result, effect.tag)) for x in numbers([effect.low_x, effect.high_x]))
    return (
        f"{subject} {'rises' if rise > 0 else 'falls'} from {start} to {with_unit(end, kpi_unit(result))} "
        f"as {tag}goes from low (up to {low}) to high ({high} or more)."
    )


def _extremes(result: Result, effect: Effect, subject: str, tag: str) -> str:
    top, bottom = effect.y.index(max(effect.y)), effect.y.index(min(effect.y))
    highest, lowest = (
        with_unit(y, kpi_unit(result)) for y in kpi_numbers(result, [max(effect.y), min(effect.y)])
    )
    if highest == lowest:
        return f"{subject} hardly moves with {tag}alone."
    at_top, at_bottom = effect.x[top], effect.x[bottom]
    if isinstance(at_top, str) or isinstance(at_bottom, str):
        where = [f"“{at_top}”", f"“{at_bottom}”"]
    else:
        where = [f"near {with_unit(x, unit_of(result, effect.tag))}" for x in numbers([at_top, at_bottom])]
    return (
        f"{subject} is highest ({highest}) when {tag}is {where[0]}, "
        f"and lowest ({lowest}) when it is {where[1]}."
    )


@dataclass(frozen=True)
class Trust:
    level: str
    why: str


def trust_of(result: Result) -> Trust | None:
    """How far to believe the ranking. None where no model was fitted."""
    r2 = result.measure_r2.get(next(iter(sound_measures(result)), ""), result.r2)
    if r2 is None or result.ranking_status == "no_data":
        return None
    doubts = _doubts(result)
    level = next((name for name, least in _TRUST_LEVELS if r2 >= least), "low")
    if not sound_measures(result):
        level = "too low to rank"
    elif main_measure(result) is None:
        level = "low"
    elif doubts and level == "high":
        level = "moderate"
    return Trust(level, " ".join([_skill(result, r2), *doubts, *_method(result), _instruments(result)]))


def _skill(result: Result, r2: float) -> str:
    unseen = "rows" if result.start is None or result.settings.get("preset") == "paper" else "periods"
    share = percent(r2) if r2 >= 0.005 else "none"
    return f"The model explains {share} of the variation on {unseen} it has not seen."


def _doubts(result: Result) -> list[str]:
    """What keeps even a well-fitting model from high trust."""
    if not sound_measures(result):
        return []
    doubts = [DISAGREEMENT] if models_disagree(result) else []
    if any(suspect.kind == "consequence" for suspect in result.suspects):
        doubts.append("Much of that may come from a tag that only follows the KPI.")
    if result.settings.get("preset") == "paper" and result.start is not None:
        doubts.append("Those rows were picked at random, which flatters a model of a time series.")
    return doubts


def _method(result: Result) -> list[str]:
    said = []
    if result.response == "change":
        kpi = label_of(result, result.target)
        said.append(f"It explains how {kpi} changes from one reading to the next, not its level.")
    if result.delays:
        said.append("Each tag counts together with its delayed effects.")
    return said


def _instruments(result: Result) -> str:
    faults = [found for found in result.findings if found.kind == "instrument"]
    tags = list(dict.fromkeys(label_of(result, tag) for found in faults for tag in found.tags))
    return (
        f"Faulty readings of {listing(tags)} were left out." if tags else "No instrument faults were found."
    )
