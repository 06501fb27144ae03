"""The KPI, the leading tags and their effects for each grade, mode or shift."""

from dataclasses import dataclass

from plantrank_reports.formats import exact, listing, percent, short_names, with_unit
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.ranking import (
    is_linked,
    label_of,
    leading_places,
    linked_sets,
    set_label,
    spokesman,
    unit_of,
)
from plantrank_reports.result import Estimate, Result, Split, StateSummary

_MOST_STATES = 12
_MOST_EFFECTS = 5
_N_LEADERS = 3
_WEEK = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


@dataclass(frozen=True)
class StateRow:
    name: str
    rows: int
    mean: str
    leaders: str  # with their shares


@dataclass(frozen=True)
class StateEffects:
    title: str
    linked: bool  # the amounts are those of the tag together with its linked tags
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
    how = "changes sign" if split.differing.get(player) == "sign" else "changes in size"
    return f"{how} with {split.label}"


def move_words(result: Result, split: Split, player: str) -> str:
    """The move that the player's amounts are for."""
    low, high = split.between[player]
    tag = result.effects[player].tag if player in result.effects else player
    return f"from {exact(low)} to {with_unit(exact(high), unit_of(result, tag))}"


def _words(result: Result, split: Split) -> SplitWords:
    common = sorted(split.states, key=lambda state: -split.states[state].rows)[:_MOST_STATES]
    names = short_names(tuple(common))
    states = {names[state]: split.states[state] for state in _in_order(common)}
    means = sentences.kpi_numbers(result, [rows.mean for rows in states.values()])
    measured = [player for rows in states.values() for player in rows.own]
    ranked = [player for place in leading_places(result) for player in place.players]
    others = [player for player in ranked if player in measured and split.asked]
    sets = linked_sets(result, list(dict.fromkeys([*split.differing, *others])))
    players = [spokesman(result, [one for one in same if one in split.differing] or same) for same in sets]
    effects = [_effects(result, split, player, states) for player in players if player in measured]
    differences = [
        f"The effect of {label_of(result, player)} {how_it_differs(split, player)}."
        for player in players
        if player in split.differing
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


def _in_order(states: list[str]) -> list[str]:
    """The same in every window: days as in the week, and other states by name."""
    if all(state[:3].lower() in _WEEK for state in states):
        return sorted(states, key=lambda state: _WEEK.index(state[:3].lower()))
    return sorted(states, key=lambda state: (len(state) if state.isdecimal() else 0, state))


def _leaders(result: Result, rows: StateSummary) -> str:
    sure = [player for player, score in rows.scores.items() if score.low > 0 and result.ranked_measures]
    lines = [
        (sum(rows.scores[player].value for player in players), players)
        for players in linked_sets(result, sorted(rows.scores, key=lambda player: rows.scores[player].rank))
        if set(players) & set(sure)
    ]
    return listing(
        [
            f"{set_label(result, players)}{' (linked)' if players[1:] else ''} {percent(share)}"
            for share, players in sorted(lines, key=lambda line: -line[0])[:_N_LEADERS]
        ]
    )


def _effects(result: Result, split: Split, player: str, states: dict[str, StateSummary]) -> StateEffects:
    effect = result.effects.get(player)
    title = f"{label_of(result, effect.tag if effect else player)} {move_words(result, split, player)}"
    own = {name: rows.own[player] for name, rows in states.items() if player in rows.own}
    return StateEffects(title, is_linked(result, player), own)
