"""Rankings, drifts and repeated runs as rows of bars and boxes."""

from dataclasses import dataclass

from plantrank_reports.formats import count, listing, percent
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.ranking import (
    SHARE_MEASURES,
    Place,
    amount,
    label_of,
    ordered_measures,
    places,
    tags_of,
)
from plantrank_reports.page.axes import Axis, number_axis
from plantrank_reports.page.charts import Bar, Box, bar_axis, notched_box
from plantrank_reports.result import Finding, Result, Score

MOST_ROWS = 12


@dataclass(frozen=True)
class Ranking:
    words: sentences.MeasureWords
    axis: Axis
    bars: list[Bar]
    rest: list[Place]  # too far down for a bar
    compared: bool
    tied: bool
    linked: bool


def ranking_of(result: Result, measure: str, before: Result | None = None) -> Ranking:
    """The leading players against the baseline, or against `before`. Linked ones follow the best of them."""
    earlier = _earlier_scores(result, measure, before)
    everyone = places(result, measure)
    led_before = {player for player, score in earlier.items() if score.rank <= 3}
    shown = [place for i, place in enumerate(everyone) if i < MOST_ROWS or place.player in led_before]
    blocks: dict[int | str, list[Place]] = {}
    for place in shown:
        blocks.setdefault(place.player if place.cluster is None else place.cluster, []).append(place)
    bars = []
    for block in blocks.values():
        if len(block) > 1:
            bars.append(_linked_heading(measure, block))
        bars += [_bar(result, measure, place, earlier.get(place.player), len(block) > 1) for place in block]
    return Ranking(
        words=sentences.measure_words(result, measure),
        axis=bar_axis(bars, shares=measure in SHARE_MEASURES),
        bars=bars,
        rest=[place for place in everyone if place not in shown],
        compared=bool(earlier),
        tied=any(place.tied for place in shown),
        linked=len(blocks) < len(shown),
    )


def _earlier_scores(result: Result, measure: str, before: Result | None) -> dict[str, Score]:
    if before:
        comparable = measure in ordered_measures(before) and before.response == result.response
        return before.measures[measure] if comparable else {}
    return result.baseline.scores if result.baseline and result.baseline.measure == measure else {}


def _linked_heading(measure: str, block: list[Place]) -> Bar:
    together = f", {percent(sum(place.score.value for place in block))} together"
    return Bar(count(len(block), "linked tag") + together * (measure in SHARE_MEASURES), "")


def _bar(result: Result, measure: str, place: Place, earlier: Score | None, nested: bool) -> Bar:
    score, tags = place.score, tags_of(result, place.player)
    notes = [listing(tags, 6)] if tags != [place.label] else []
    if place.player in result.tags and (role := result.tags[place.player].role):
        notes.append(role)
    if measure == "boruta" and (test := result.boruta.get(place.player)):
        notes.append(f"{test.verdict}: won {test.hits} of {test.trials}")
    return Bar(
        label=place.label,
        text=place.amount,
        value=score.value,
        interval=(score.low, score.high) if score.low < score.high else None,
        earlier=earlier.value if earlier else None,
        mark=place.mark,
        note=" · ".join(notes),
        nested=nested,
        detail=sentences.score_detail(measure, score, earlier),
    )


def drift_bars(result: Result, finding: Finding) -> tuple[Axis, list[Bar]]:
    bars = [
        Bar(
            label=label_of(result, move.player),
            text=percent(move.new_share),
            value=move.new_share,
            earlier=move.old_share,
            note=f"was {percent(move.old_share)}"
            + (f", rank {move.old_rank} → {move.new_rank}" if move.old_rank != move.new_rank else ""),
        )
        for move in finding.moves[:MOST_ROWS]
    ]
    return bar_axis(bars, shares=True), bars


@dataclass(frozen=True)
class Repeats:
    words: sentences.MeasureWords
    n_runs: int
    axis: Axis
    rows: list[tuple[str, str, Box]]  # label, median, box


def repeats_of(result: Result, measure: str) -> Repeats | None:
    runs = {player: values for player, values in result.runs.get(measure, {}).items() if len(values) > 1}
    boxes = {player: notched_box(values) for player, values in runs.items()}
    players = sorted(boxes, key=lambda player: -boxes[player].median)[:MOST_ROWS]
    if not players:
        return None
    ends = [end for player in players for end in (*runs[player], *boxes[player].notch)]
    return Repeats(
        words=sentences.measure_words(result, measure),
        n_runs=len(runs[players[0]]),
        axis=number_axis([0.0, *ends], shares=measure in SHARE_MEASURES),
        rows=[(label_of(result, name), amount(measure, boxes[name].median), boxes[name]) for name in players],
    )
