"""The KPI, the leading tags and their effects for each grade, mode or shift."""

from dataclasses import dataclass

from plantrank_reports.formats import exact, listing, percent, short_names, with_unit
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.ranking import label_of, unit_of
from plantrank_reports.result import Estimate, Result, Split, StateSummary

_MOST_STATES = 12
_MOST_EFFECTS = 5
_N_LEADERS = 3


@dataclass(frozen=True)
class StateRow:
    name: str
    rows: int
    mean: str
    leaders: str  # with their shares


@dataclass(frozen=True)
class StateEffects:
    title: str
    own: dict[str, Estimate]  # by state


@dataclass(frozen=True)
class SplitWords:
    label: str
    differences: list[str]
    states: list[StateRow]
    n_hidden: int  # rarer states
    effects: list[StateEffects]


def splits_of(result: Result) -> list[SplitWords]:
    """Those that were asked for come first."""
    splits = sorted(result.splits.values(), key=lambda split: not split.asked)
    return [_words(result, split) for split in splits if split.states]


def how_it_differs(split: Split, player: str) -> str:
    return (
        f"{'changes sign' if split.differing.get(player) == 'sign' else 'changes in size'} with {split.label}"
    )


def _words(result: Result, split: Split) -> SplitWords:
    common = sorted(split.states, key=lambda state: -split.states[state].rows)[:_MOST_STATES]
    names = short_names(tuple(common))
    states = {names[state]: rows for state, rows in split.states.items() if state in common}
    means = sentences.kpi_numbers(result, [rows.mean for rows in states.values()])
    measured = [player for rows in states.values() for player in rows.own]
    players = list(dict.fromkeys([*split.differing, *(measured if split.asked else [])]))
    effects = [_effects(result, player, states) for player in players if player in measured]
    differences = [
        f"The effect of {label_of(result, player)} {how_it_differs(split, player)}."
        for player in split.differing
    ]
    return SplitWords(
        split.label,
        differences or (["No effect below surely differs between them."] if effects else []),
        [
            StateRow(name, rows.rows, with_unit(mean, sentences.kpi_unit(result)), _leaders(result, rows))
            for (name, rows), mean in zip(states.items(), means, strict=True)
        ],
        len(split.states) - len(states),
        effects[:_MOST_EFFECTS],
    )


def _leaders(result: Result, rows: StateSummary) -> str:
    sure = [player for player, score in rows.scores.items() if score.low > 0 and result.ranked_measures]
    best = sorted(sure, key=lambda player: rows.scores[player].rank)[:_N_LEADERS]
    return listing([f"{label_of(result, player)} {percent(rows.scores[player].value)}" for player in best])


def _effects(result: Result, player: str, states: dict[str, StateSummary]) -> StateEffects:
    effect = result.effects.get(player)
    title = label_of(result, effect.tag if effect else player)
    if effect and effect.low_x is not None and effect.high_x is not None:
        title += (
            f" from {exact(effect.low_x)} to {with_unit(exact(effect.high_x), unit_of(result, effect.tag))}"
        )
    return StateEffects(
        title, {name: rows.own[player] for name, rows in states.items() if player in rows.own}
    )
