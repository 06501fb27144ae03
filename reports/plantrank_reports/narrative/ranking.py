"""Which measures may be shown as an order, and that order with its ties and linked tags."""

from collections import Counter
from dataclasses import dataclass

from plantrank_reports.formats import clip_name, number, percent
from plantrank_reports.result import SHAPLEY_MEASURES, Result, Score

SHARE_MEASURES = (*SHAPLEY_MEASURES, "fused")
_SMALLEST_SHARE = 0.005  # shown as 0% below this


@dataclass(frozen=True)
class Place:
    """A player's place in a ranking. Players that cannot be told apart have the same position."""

    player: str
    label: str
    score: Score
    amount: str
    position: int | None  # None: its value is too small to count
    tied: bool
    cluster: int | None  # players with the same number are linked

    @property
    def mark(self) -> str:
        return "–" if self.position is None else f"{self.position}{'=' if self.tied else ''}"


def label_of(result: Result, name: str) -> str:
    """The plant's name for a player or a tag."""
    known = result.players.get(name) or result.tags.get(name)
    return clip_name(known.label if known else name)


def unit_of(result: Result, tag: str) -> str | None:
    return result.tags[tag].unit if tag in result.tags else None


def tags_of(result: Result, player: str) -> list[str]:
    return result.players[player].tags if player in result.players else [player]


def models_disagree(result: Result) -> bool:
    return "fused" in result.ranked_measures and result.fusion is not None and not result.fusion.agreed


def ordered_measures(result: Result) -> list[str]:
    """The measures that may be shown as an order, the main one first."""
    return [name for name in result.ranked_measures if name != "fused" or not models_disagree(result)]


def main_measure(result: Result) -> str | None:
    return next(iter(ordered_measures(result)), None)


def amount(measure: str, value: float) -> str:
    return percent(value) if measure in SHARE_MEASURES else number(value)


def places(result: Result, measure: str) -> list[Place]:
    """Best first. A player is tied with the first of a tier while their intervals overlap."""
    scores = result.measures[measure]
    players = sorted(scores, key=lambda player: scores[player].rank)
    tiers: list[list[str]] = []
    for player in players:
        if not _stands_out(result, measure, player):
            continue
        if tiers and scores[player].high >= scores[tiers[-1][0]].low:
            tiers[-1].append(player)
        else:
            tiers.append([player])
    positions: dict[str, int] = {}
    for tier in tiers:
        positions |= dict.fromkeys(tier, len(positions) + 1)
    tier_sizes = Counter(positions.values())
    clusters = _clusters(result, players)
    return [
        Place(
            player,
            label_of(result, player),
            scores[player],
            amount(measure, scores[player].value),
            positions.get(player),
            tier_sizes[positions.get(player, 0)] > 1,
            clusters.get(player),
        )
        for player in players
    ]


def _stands_out(result: Result, measure: str, player: str) -> bool:
    if measure == "boruta" and player in result.boruta:
        return result.boruta[player].verdict != "rejected"
    score = result.measures[measure][player]
    return score.value >= _SMALLEST_SHARE if measure in SHARE_MEASURES else score.value > 0


def _clusters(result: Result, players: list[str]) -> dict[str, int]:
    """The cluster of each player that shares one with another player."""
    player_of = {tag: player for player in players for tag in tags_of(result, player)}
    found: dict[str, int] = {}
    for cluster_idx, tags in enumerate(result.collinearity.clusters if result.collinearity else []):
        members = {player_of[tag] for tag in tags if tag in player_of} - found.keys()
        if len(members) > 1:
            found |= dict.fromkeys(members, cluster_idx)
    return found
