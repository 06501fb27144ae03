"""Rankings, drifts and repeated runs as rows of bars and boxes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from plantrank_reports.formats import listing, numbers, percent, signed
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
from plantrank_reports.narrative.timing import delay_words
from plantrank_reports.page.axes import Axis, number_axis
from plantrank_reports.page.charts import Bar, Box, bar_axis, notched_box
from plantrank_reports.result import Estimate, Move, Result, Score

MOST_ROWS = 12


@dataclass(frozen=True)
class Ranking:
    words: sentences.MeasureWords
    axis: Axis
    bars: list[Bar]
    rest: list[Place]  # too far down for a bar
    unplaced: bool
    tied: bool
    linked: bool


def ranking_of(result: Result, measure: str, before: Result | None = None) -> Ranking:
    """The leading players against the baseline, or against `before`. A linked set lists its members."""
    earlier = _earlier_scores(result, measure, before)
    everyone = places(result, measure)
    led_before = {player for player, score in earlier.items() if score.rank <= 3}
    shown = [place for i, place in enumerate(everyone) if i < MOST_ROWS or led_before & set(place.players)]
    bars = [bar for place in shown for bar in _bars(result, measure, place, earlier)]
    return Ranking(
        words=sentences.measure_words(result, measure),
        axis=bar_axis(bars, shares=measure in SHARE_MEASURES),
        bars=bars,
        rest=[place for place in everyone if place not in shown],
        tied=any(place.tied for place in shown),
        linked=any(place.players[1:] for place in shown),
        unplaced=result.drivers is not None and any(place.position is None for place in shown),
    )


def _earlier_scores(result: Result, measure: str, before: Result | None) -> dict[str, Score]:
    if before:
        comparable = measure in ordered_measures(before) and before.response == result.response
        return before.measures[measure] if comparable else {}
    return result.baseline.scores if result.baseline and result.baseline.measure == measure else {}


def _bars(result: Result, measure: str, place: Place, earlier: dict[str, Score]) -> list[Bar]:
    members = [_bar(result, measure, player, earlier.get(player)) for player in place.players[:MOST_ROWS]]
    if len(members) == 1:
        return [replace(members[0], mark=place.mark)]
    was = [earlier[player].value for player in place.players if player in earlier]
    whole = Bar(
        f"{len(place.players)} linked tags",
        place.amount,
        place.score.value,
        earlier=sum(was) if was else None,
        mark=place.mark,
    )
    return [whole, *(replace(member, nested=True) for member in members)]


def _bar(result: Result, measure: str, player: str, earlier: Score | None) -> Bar:
    score, tags = result.measures[measure][player], tags_of(result, player)
    full_label = result.players[player].label if player in result.players else player
    notes = [listing(tags, 6)] if tags != [full_label] else []
    if player in result.tags and (role := result.tags[player].role):
        notes.append(role)
    if measure == "boruta" and (test := result.boruta.get(player)):
        notes.append(f"{test.verdict}: won {test.hits} of {test.trials}")
    if len(tags) == 1 and player in (result.drivers or []) and (delay := delay_words(result, tags[0])):
        notes.append(delay)
    return Bar(
        label=label_of(result, player),
        text=amount(measure, score.value),
        value=score.value,
        interval=(score.low, score.high) if score.low < score.high else None,
        earlier=earlier.value if earlier else None,
        note=" · ".join(notes),
        detail=sentences.score_detail(measure, score, earlier),
    )


def state_bars(result: Result, own: Mapping[str, Estimate]) -> tuple[Axis, list[Bar]]:
    """One tag's effect in each state."""
    shown = partial(sentences.kpi_amount, result)
    written = numbers([shown(effect.value) for effect in own.values()], digits=2)
    bars = [
        Bar(
            state,
            signed(text),
            shown(effect.value),
            interval=(shown(effect.low), shown(effect.high)),
            detail=sentences.estimate_words(result, effect),
        )
        for (state, effect), text in zip(own.items(), written, strict=True)
    ]
    return bar_axis(bars, shares=False), bars


def drift_bars(result: Result, moves: Sequence[Move]) -> tuple[Axis, list[Bar]]:
    bars = [
        Bar(
            label=label_of(result, move.player),
            text=percent(move.new_share),
            value=move.new_share,
            earlier=move.old_share,
            note=f"was {percent(move.old_share)}"
            + (f", rank {move.old_rank} → {move.new_rank}" if move.old_rank != move.new_rank else ""),
        )
        for move in moves[:MOST_ROWS]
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
