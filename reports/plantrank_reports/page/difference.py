"""Why the KPI differs between two periods, in words and as bars."""

from dataclasses import dataclass

from plantrank_reports.formats import capitalised, count, numbers, with_unit
from plantrank_reports.narrative import sentences
from plantrank_reports.page.axes import Axis
from plantrank_reports.page.charts import Bar, bar_axis
from plantrank_reports.result import Difference, Result

_MOST_PARTS = 6


@dataclass(frozen=True)
class Breakdown:
    headline: str
    legend: str
    axis: Axis
    bars: list[Bar]  # none where the model is too weak to say


def breakdown_of(result: Result) -> Breakdown | None:
    if (difference := result.difference) is None:
        return None
    before, after = sentences.kpi_numbers(result, [difference.before, difference.after])
    kpi = sentences.kpi_quantity(result)
    way = "rose" if difference.after > difference.before else "fell"
    went = "stayed at" if before == after else f"{way} from {before} to"
    headline = capitalised(f"{kpi} {went} {with_unit(after, sentences.kpi_unit(result))}.")
    unit = sentences.kpi_unit(result) if result.target_state is None else "percentage points"
    bars = _bars(result, difference) if result.ranked_measures else []
    legend = f"How much of that goes with each tag's change of level{f', in {unit}' if unit else ''}."
    return Breakdown(headline, legend, bar_axis(bars, shares=False), bars)


def _bars(result: Result, difference: Difference) -> list[Bar]:
    parts = [(sentences.player_name(result, player), part) for player, part in difference.by_player.items()]
    if len(parts) > _MOST_PARTS + 1:
        rest = [part for _, part in parts[_MOST_PARTS:]]
        parts[_MOST_PARTS:] = [(count(len(rest), "other tag"), sum(rest))]
    parts += [
        ("Tags acting together", difference.other),
        ("Not explained by any tag", difference.unexplained),
    ]
    values = [part if result.target_state is None else 100 * part for _, part in parts]
    return [
        Bar(label, f"+{text}" if value > 0 and text.strip("0.") else text, value)
        for (label, _), value, text in zip(parts, values, numbers(values, digits=2), strict=True)
    ]
