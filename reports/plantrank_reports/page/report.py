"""The report: one HTML file that needs no network and no script."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from plantrank_reports.narrative.health import baseline_words, health_remarks
from plantrank_reports.narrative.ranking import label_of, labels_of, models_disagree, ordered_measures
from plantrank_reports.narrative.splits import splits_of
from plantrank_reports.narrative.summary import summarize
from plantrank_reports.page import bars, grids, plots
from plantrank_reports.page.cards import cards_of
from plantrank_reports.page.evidence import evidence_panels
from plantrank_reports.page.navigation import Navigation
from plantrank_reports.page.timeline import shares_timeline
from plantrank_reports.result import Result, TagHealth
from plantrank_reports.templating import render

_MOST_HEALTH_ROWS = 15
_WELL_COVERED = 0.95


def render_report(
    result: Result, history: Sequence[Result] = (), navigation: Navigation | None = None
) -> str:
    """`history` holds earlier results of the same KPI, oldest first."""
    current = not (navigation and (navigation.later or navigation.trouble))
    parts = _parts(result, None, current=current)
    return render("report.html", timeline=shares_timeline(result, history), navigation=navigation, **parts)


def render_comparison(before: Result, after: Result) -> str:
    """`after` has `before` as its baseline, and findings that explain the difference."""
    after = after.model_copy(update={"compared": True})
    charts = plots.on_one_scale([plots.kpi_chart(before), plots.kpi_chart(after)])
    sides = list(zip(("Before", "After"), map(summarize, (before, after)), charts, strict=True))
    return render("report.html", sides=sides, timeline=None, navigation=None, **_parts(after, before))


def _parts(result: Result, before: Result | None, *, current: bool = True) -> dict[str, Any]:
    summary = summarize(result, current=current)
    measures = ordered_measures(result)
    cards = cards_of(result, summary.active)
    kpi_is_plotted = any(card.trace and card.finding.kind != "instrument" for card in cards)
    return {
        "result": result,
        "summary": summary,
        "label": partial(label_of, result),
        "labels": partial(labels_of, result),
        "trend": plots.trend_chart(result),
        "cards": cards,
        "kpi_chart": None if kpi_is_plotted else plots.kpi_chart(result),
        "rankings": {measure: bars.ranking_of(result, measure, before) for measure in measures},
        "evidence": evidence_panels(result),
        "splits": splits_of(result),
        "state_bars": partial(bars.state_bars, result),
        "repeats": list(filter(None, (bars.repeats_of(result, measure) for measure in measures))),
        "rank_grid": grids.rank_grid(result),
        "fusion_grid": grids.fusion_grid(result),
        "disagree": models_disagree(result),
        "vector_name": grids.vector_name,
        "correlation_grid": grids.correlation_grid(result),
        "inflation": grids.inflation_words(result),
        "baseline": baseline_words(result),
        "health": _health(result),
        "health_remarks": partial(health_remarks, result),
    }


def _health(result: Result) -> tuple[list[tuple[str, TagHealth]], list[tuple[str, TagHealth]]]:
    """The KPI and the tags with something to tell, the worst first, and then those to fold away."""
    eventful = {event.tag for event in result.events}

    def order(item: tuple[str, TagHealth]) -> tuple[bool, bool, bool, float, bool]:
        tag, health = item
        coverage = min(health.coverage, _WELL_COVERED)
        return tag != result.target, tag not in eventful, not health.left_out, coverage, not health.notes

    tags = sorted(result.tags.items(), key=order)
    n_shown = min(
        sum(order(item) < (True, True, True, _WELL_COVERED, True) for item in tags), _MOST_HEALTH_ROWS
    )
    return tags[:n_shown], tags[n_shown:]
