"""Which measures may be shown as an order, and that order with its ties and linked tags."""

from dataclasses import dataclass
from math import hypot

from plantrank_reports.formats import listing, number, percent, short_names
from plantrank_reports.result import SHAPLEY_MEASURES, Result, Score

SHARE_MEASURES = (*SHAPLEY_MEASURES, "fused")
_LONGEST_SET_LABEL = 70
_SMALLEST_SHARE = 0.005  # shown as 0% below this


@dataclass(frozen=True)
class Place:
    """A line of a ranking: a player, or a set of linked ones with their summed share."""

    players: list[str]  # best first
    label: str
    score: Score
    amount: str
    position: int | None  # None: it does not surely act. Lines too close to tell apart have the same one.
    tied: bool

    @property
    def mark(self) -> str:
        return "–" if self.position is None else f"{self.position}{'=' if self.tied else ''}"


def _short_labels(result: Result) -> dict[str, str]:
    return short_names(
        (*(one.label for one in result.players.values()), *(one.label for one in result.tags.values()))
    )


def label_of(result: Result, name: str) -> str:
    """The plant's name for a player or a tag."""
    known = result.players.get(name) or result.tags.get(name)
    return _short_labels(result)[known.label] if known else name


def labels_of(result: Result, names: list[str], most: int = 4) -> str:
    return listing([label_of(result, name) for name in names], most)


def with_short_labels(result: Result, text: str) -> str:
    for label, short in sorted(_short_labels(result).items(), key=lambda item: -len(item[0])):
        text = text.replace(label, short)
    return text


def unit_of(result: Result, tag: str) -> str | None:
    return result.tags[tag].unit if tag in result.tags else None


def tags_of(result: Result, player: str) -> list[str]:
    return result.players[player].tags if player in result.players else [player]


def is_linked(result: Result, player: str) -> bool:
    return any(player in members for members in result.linked)


def models_disagree(result: Result) -> bool:
    return "fused" in result.ranked_measures and result.fusion is not None and not result.fusion.agreed


def ordered_measures(result: Result) -> list[str]:
    """The measures that may be shown as an order, the main one first."""
    return [name for name in result.ranked_measures if name != "fused" or not models_disagree(result)]


def main_measure(result: Result) -> str | None:
    return next(iter(ordered_measures(result)), None)


def amount(measure: str, value: float) -> str:
    return percent(value) if measure in SHARE_MEASURES else number(value)


def best_first(result: Result, measure: str) -> list[str]:
    scores = result.measures[measure]
    return sorted(scores, key=lambda player: scores[player].rank)


def places(result: Result, measure: str) -> list[Place]:
    """Best first. A line is tied with the first of a tier while their intervals overlap."""
    scores = result.measures[measure]
    lines = [(players, _summed([scores[one] for one in players])) for players in _sets(result, measure)]
    lines.sort(key=lambda line: (-line[1].value, line[1].rank))
    tiers: list[list[tuple[list[str], Score]]] = []
    unplaced = []
    for players, score in lines:
        if not _surely_acts(result, measure, players, score):
            unplaced.append((players, score))
        elif tiers and score.high >= tiers[-1][0][1].low:
            tiers[-1].append((players, score))
        else:
            tiers.append([(players, score)])
    found: list[Place] = []
    for tier in [*tiers, unplaced]:
        position = None if tier is unplaced else len(found) + 1
        tied = tier is not unplaced and len(tier) > 1
        found += [
            Place(players, set_label(result, players), score, amount(measure, score.value), position, tied)
            for players, score in tier
        ]
    return found


def leading_places(result: Result) -> list[Place]:
    measure = main_measure(result)
    return [place for place in places(result, measure) if place.position] if measure else []


def spokesman(result: Result, players: list[str]) -> str:
    """Through which linked players, best first, are told.

    Their order changes from window to window, so one that the user has given a role comes first.
    """
    told = [player for player in players if player in result.effects]
    with_role = [one for one in told if (tag := result.tags.get(result.effects[one].tag)) and tag.role]
    return (with_role or told or players)[0]


def set_label(result: Result, players: list[str]) -> str:
    everyone = labels_of(result, players, len(players))
    if len(everyone) <= _LONGEST_SET_LABEL:
        return everyone
    return labels_of(result, list(dict.fromkeys([spokesman(result, players), *players])), 3)


def _sets(result: Result, measure: str) -> list[list[str]]:
    """Only shares can be summed."""
    players = best_first(result, measure)
    return linked_sets(result, players) if measure in SHARE_MEASURES else [[player] for player in players]


def linked_sets(result: Result, players: list[str]) -> list[list[str]]:
    """The players in their order, with each linked one moved up to the first of its set."""
    first_of = {player: members[0] for members in result.linked for player in members}
    sets: dict[str, list[str]] = {}
    for player in players:
        sets.setdefault(first_of.get(player, player), []).append(player)
    return list(sets.values())


def _summed(scores: list[Score]) -> Score:
    """The interval of a sum only decides ties, and is not shown."""
    if len(scores) == 1:
        return scores[0]
    value = sum(score.value for score in scores)
    margin = hypot(*((score.high - score.low) / 2 for score in scores))
    return Score(value=value, low=value - margin, high=value + margin, rank=scores[0].rank)


def _surely_acts(result: Result, measure: str, players: list[str], score: Score) -> bool:
    if measure == "boruta" and players[0] in result.boruta:
        return result.boruta[players[0]].verdict != "rejected"
    if result.drivers is not None and not set(players) & set(result.drivers):
        return False
    return score.value >= _SMALLEST_SHARE if measure in SHARE_MEASURES else score.value > 0
