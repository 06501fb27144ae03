"""Each finding with the plots that show it."""

from dataclasses import dataclass

from plantrank_reports.narrative.ranking import ordered_measures
from plantrank_reports.page import plots
from plantrank_reports.page.axes import Axis
from plantrank_reports.page.bars import drift_bars
from plantrank_reports.page.charts import Bar, LineChart
from plantrank_reports.page.evidence import changed_effect_chart
from plantrank_reports.result import Finding, Result

_MOST_PLOTTED = 8  # findings; a dead network switch can raise one for every tag
_MOST_CURVES = 4


@dataclass(frozen=True)
class Card:
    finding: Finding
    trace: LineChart | None = None
    curves: tuple[LineChart, ...] = ()  # effects, before and after
    shares: tuple[Axis, list[Bar]] | None = None  # of the players that have no such curve


def cards_of(result: Result, findings: list[Finding]) -> list[Card]:
    return [_card(result, one) if i < _MOST_PLOTTED else Card(one) for i, one in enumerate(findings)]


def _card(result: Result, finding: Finding) -> Card:
    if finding.kind == "instrument":
        return Card(finding, plots.fault_chart(result, finding))
    if finding.kind != "ranking_drift":
        return Card(finding, None if result.compared else plots.kpi_chart(result, finding))
    curves = [changed_effect_chart(result, move.effect) if move.effect else None for move in finding.moves]
    others = [move for move, curve in zip(finding.moves, curves, strict=True) if not curve]
    return Card(
        finding,
        curves=tuple(filter(None, curves))[:_MOST_CURVES],
        shares=drift_bars(result, others) if others and ordered_measures(result) else None,
    )
