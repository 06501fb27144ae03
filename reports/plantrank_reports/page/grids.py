"""The report's tables of numbers: the measures' ranks, the fusion's heat map, and correlations."""

import math
from dataclasses import dataclass

from plantrank_reports.formats import number, percent
from plantrank_reports.narrative import sentences
from plantrank_reports.narrative.ranking import best_first, label_of, models_disagree, ordered_measures
from plantrank_reports.page.bars import MOST_ROWS
from plantrank_reports.result import Collinearity, Result

_BLUE, _ORANGE = (0, 90, 150), (190, 80, 0)
_MOST_CORRELATED = 9
_PLAIN_NAMES = {
    "forest": "Random forest",
    "boosting": "Boosted trees",
    "linear": "Linear model",
    "network": "Neural network",
    "permutation": "shuffle",
    "shap": "SHAP",
    "integrated_gradients": "gradients",
}


@dataclass(frozen=True)
class Cell:
    text: str
    heat: float = 0.0  # from -1 to 1

    @property
    def style(self) -> str:
        depth = min(abs(self.heat), 1.0)
        # Neither dark nor white text reads well on the middle shades, so the scale skips them.
        strength = 0.85 * depth if depth < 0.65 else 0.6 + 0.4 * depth
        colour = "".join(
            f"{round(255 + strength * (full - 255)):02x}" for full in (_BLUE if self.heat > 0 else _ORANGE)
        )
        return f"background:#{colour}" + (";color:#fff" if depth >= 0.65 else "")


@dataclass(frozen=True)
class Grid:
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]
    n_hidden: int  # rows left out for want of room
    footer: tuple[tuple[str, list[Cell]], ...] = ()


def rank_grid(result: Result) -> Grid | None:
    """Each measure's rank of the players that any of them puts near the top."""
    measures = ordered_measures(result)
    if len(measures) < 2:
        return None
    by_measure = [result.measures[measure] for measure in measures]
    best = {
        player: min(scores[player].rank for scores in by_measure if player in scores)
        for player in by_measure[0]
    }
    chosen = sorted(best, key=best.__getitem__)[:MOST_ROWS]
    rows = [
        (
            label_of(result, player),
            [
                Cell(str(scores[player].rank), 0.6 / scores[player].rank) if player in scores else Cell("")
                for scores in by_measure
            ],
        )
        for player in best_first(result, measures[0])
        if player in chosen
    ]
    return Grid(
        [sentences.measure_words(result, name).name for name in measures], rows, len(best) - len(rows)
    )


def vector_name(name: str) -> str:
    """Of a model, or of a "model/method" vector."""
    return ", ".join(_PLAIN_NAMES.get(part, part) for part in name.split("/"))


def fusion_grid(result: Result) -> Grid | None:
    """The share that each model and method gives each player. Where they disagree, rows are by name."""
    fusion = result.fusion
    if fusion is None or not fusion.vectors or "fused" not in result.ranked_measures:
        return None
    vectors = [_shares(vector) for vector in fusion.vectors.values()]
    everyone = best_first(result, "fused")
    peak = {player: max(vector.get(player, 0.0) for vector in vectors) for player in everyone}
    chosen = sorted(peak, key=peak.__getitem__, reverse=True)[:MOST_ROWS]
    shown = [player for player in everyone if player in chosen]
    if models_disagree(result):
        shown.sort(key=lambda player: label_of(result, player).casefold())
    hottest = max(peak.values(), default=0.0) or 1.0
    rows = []
    for player in shown:
        shares = [vector.get(player, 0.0) for vector in vectors]
        cells = [Cell(f"{100 * share:.0f}", share / hottest) for share in shares]
        rows.append((label_of(result, player), [*cells, _percent_cell(fusion.player_agreement.get(player))]))
    skills = [_percent_cell(fusion.skill.get(name.split("/")[0])) for name in fusion.vectors]
    weights = [_percent_cell(fusion.weights.get(name, 0.0)) for name in fusion.vectors]
    footer = (("Model explains", [*skills, Cell("")]), ("Weight given", [*weights, Cell("")]))
    return Grid([*map(vector_name, fusion.vectors), "Agreement"], rows, len(everyone) - len(rows), footer)


def _shares(vector: dict[str, float]) -> dict[str, float]:
    total = sum(value for value in vector.values() if value > 0) or 1.0
    return {player: max(value, 0.0) / total for player, value in vector.items()}


def _percent_cell(share: float | None) -> Cell:
    return Cell("" if share is None else percent(max(share, 0.0)).removesuffix("%").replace("over ", ""))


def correlation_grid(result: Result) -> Grid | None:
    """The tags that the others reproduce best, with linked ones side by side."""
    linked = result.collinearity
    if linked is None or len(linked.tags) < 2 or not result.ranked_measures:
        return None
    inflation = {tag: math.inf if vif is None else vif for tag, vif in linked.vif.items()}
    chosen = sorted(linked.tags, key=lambda tag: -inflation.get(tag, 0.0))[:_MOST_CORRELATED]
    in_order = dict.fromkeys([*(tag for cluster in linked.clusters for tag in cluster), *linked.tags])
    tags = [tag for tag in in_order if tag in chosen]
    rows = [
        (f"{letter}. {label_of(result, tag)}", [_correlation_cell(linked, tag, other) for other in tags])
        for letter, tag in zip(_letters(tags), tags, strict=True)
    ]
    return Grid(_letters(tags), rows, len(linked.tags) - len(tags))


def _letters(tags: list[str]) -> list[str]:
    return [chr(ord("A") + tag_idx) for tag_idx in range(len(tags))]


def _correlation_cell(linked: Collinearity, tag: str, other: str) -> Cell:
    correlation = linked.correlation[linked.tags.index(tag)][linked.tags.index(other)]
    return Cell("") if correlation is None or tag == other else Cell(f"{100 * correlation:z.0f}", correlation)


def inflation_words(result: Result) -> dict[str, str]:
    vifs = result.collinearity.vif if result.collinearity and result.ranked_measures else {}
    return {
        tag: "∞" if vif is None else f"{vif:.1f}" if vif < 100 else number(vif) for tag, vif in vifs.items()
    }
