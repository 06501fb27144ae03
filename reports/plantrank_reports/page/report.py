"""The report: one HTML file that needs no network and no script."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from plantrank_reports.narrative.ranking import label_of, models_disagree, ordered_measures
from plantrank_reports.narrative.summary import summarize
from plantrank_reports.narrative.verdict import in_hindsight
from plantrank_reports.page import bars, grids, plots
from plantrank_reports.page.axes import Axis
from plantrank_reports.page.charts import Bar, LineChart
from plantrank_reports.page.difference import breakdown_of
from plantrank_reports.page.navigation import Navigation
from plantrank_reports.result import Finding, Result, TagHealth
from plantrank_reports.templating import render

_MOST_PLOTTED = 8  # findings; a dead network switch can raise one for every tag
_MOST_HEALTH_ROWS = 15
_WELL_COVERED = 0.95


@dataclass(frozen=True)
class _Shown:
    """A finding, with the plot that shows it."""

    finding: Finding
    chart: LineChart | None = None
    moves: tuple[Axis, list[Bar]] | None = None


def render_report(
    result: Result, history: Sequence[Result] = (), navigation: Navigation | None = None
) -> str:
    """`history` holds earlier results of the same KPI, oldest first."""
    parts: dict[str, Any] = {**_parts(result, None), "navigation": navigation}
    if navigation and (navigation.later or navigation.trouble):
        parts["summary"] = replace(parts["summary"], verdict=in_hindsight(parts["summary"].verdict))
    return render("report.html", timeline=plots.shares_timeline(result, history), **parts)


def render_comparison(before: Result, after: Result) -> str:
    """`after` has `before` as its baseline, and findings that explain the difference."""
    charts = plots.on_one_scale([plots.kpi_chart(before), plots.kpi_chart(after)])
    sides = list(zip(("Before", "After"), map(summarize, (before, after)), charts, strict=True))
    return render("report.html", sides=sides, timeline=None, navigation=None, **_parts(after, before))


def _parts(result: Result, before: Result | None) -> dict[str, Any]:
    summary = summarize(result)
    measures = ordered_measures(result)
    findings = _with_plots(result, summary.active)
    kpi_is_plotted = any(shown.chart and shown.finding.kind == "kpi_shift" for shown in findings)
    return {
        "result": result,
        "summary": summary,
        "breakdown": breakdown_of(result),
        "label": partial(label_of, result),
        "label_all": lambda names: [label_of(result, name) for name in names],
        "findings": findings,
        "kpi_chart": None if kpi_is_plotted else plots.kpi_chart(result),
        "rankings": {measure: bars.ranking_of(result, measure, before) for measure in measures},
        "effects": plots.effect_panels(result, before),
        "repeats": list(filter(None, (bars.repeats_of(result, measure) for measure in measures))),
        "rank_grid": grids.rank_grid(result),
        "fusion_grid": grids.fusion_grid(result),
        "disagree": models_disagree(result),
        "vector_name": grids.vector_name,
        "correlation_grid": grids.correlation_grid(result),
        "inflation": grids.inflation_words(result),
        "health": _health(result),
    }


def _with_plots(result: Result, findings: list[Finding]) -> list[_Shown]:
    shown = []
    for finding_idx, finding in enumerate(findings):
        if finding.kind == "kpi_shift":
            shown.append(_Shown(finding, plots.kpi_chart(result, finding)))
        elif finding.moves and ordered_measures(result):
            shown.append(_Shown(finding, moves=bars.drift_bars(result, finding)))
        else:
            shown.append(
                _Shown(finding, plots.fault_chart(result, finding) if finding_idx < _MOST_PLOTTED else None)
            )
    return shown


def _health(result: Result) -> tuple[list[tuple[str, TagHealth]], list[tuple[str, TagHealth]]]:
    """The tags to show, the KPI and the troubled ones first, and those to fold away."""

    def order(item: tuple[str, TagHealth]) -> tuple[bool, bool, float, bool]:
        tag, health = item
        return (
            tag != result.target,
            not health.left_out,
            min(health.coverage, _WELL_COVERED),
            not health.notes,
        )

    tags = sorted(result.tags.items(), key=order)
    return tags[:_MOST_HEALTH_ROWS], tags[_MOST_HEALTH_ROWS:]
