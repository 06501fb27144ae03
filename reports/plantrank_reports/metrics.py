"""The state of every KPI as Prometheus metrics. A value that is not known is absent, never 0."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from plantrank_reports.narrative.ranking import best_first, ordered_measures
from plantrank_reports.result import FindingKind, RankingStatus, Result
from plantrank_reports.site import KpiState, SiteState

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# Without the prefix: the help text, then the labels.
METRICS = {
    "standing": ("Always 1. The label says how the KPI stands, as on the index page.", "kpi", "standing"),
    "kpi_mean": ("The KPI's mean in the latest step, in its own unit.", "kpi"),
    "kpi_usual": ("Its usual level.", "kpi"),
    "kpi_bound": ("The ends of its usual range, and its limits.", "kpi", "range", "side"),
    "kpi_outside_limits_seconds": ("How long it was outside its limits in the latest step.", "kpi"),
    "account": ("What accounts for its gap from the usual level, in its own unit.", "kpi", "cause", "tag"),
    "share": ("A tag's or group's importance in the latest window.", "kpi", "measure", "tag"),
    "rank": ("Its place in the ranking; 1 matters most.", "kpi", "measure", "tag"),
    "driver": ("1 if it surely moves the KPI, 0 if its share may be chance.", "kpi", "tag"),
    "r2": ("Held-out R squared of the full model.", "kpi"),
    "ranking_status": ("1 for the latest window's status, 0 for the others.", "kpi", "status"),
    "open_findings": ("Findings that are neither resolved nor acknowledged.", "kpi", "kind"),
    "rank_agreement": ("Kendall's tau between the ranking and the baseline's.", "kpi"),
    "coverage_ratio": ("Share of the running rows in which the target has a usable value.", "kpi"),
    "tag_coverage_ratio": ("The same for the least covered tags.", "kpi", "tag"),
    "window_rows": ("Rows analysed in the latest window.", "kpi"),
    "window_end_timestamp_seconds": ("The end of the latest window.", "kpi"),
    "last_sample_timestamp_seconds": ("The source's newest sample, as of the last run.", "kpi"),
    "data_age_seconds": ("How old that sample was at the last run.", "kpi"),
    "data_stale": ("1 if the last run found that the source had stopped delivering.", "kpi"),
    "last_success_timestamp_seconds": ("When a run last judged its window.", "kpi"),
    "success_due_timestamp_seconds": ("When two scheduled runs will have passed without success.", "kpi"),
    "last_run_failed": ("1 if the last run failed.", "kpi"),
    "run_duration_seconds": ("How long the last run took.", "kpi"),
    "run_failures_total": ("Runs that failed, retries included.", "kpi"),
    "outbox_messages": ("Digests that wait to be sent, or that were refused for good.", "state"),
    "outbox_oldest_timestamp_seconds": ("Since when the oldest waiting digest has waited.",),
    "build_info": ("Always 1.", "version"),
}

Sample = tuple[str, tuple[str, ...], float | datetime | None]  # name, label values, value


def render_metrics(site: SiteState, max_players: int) -> str:
    """Prometheus's text format, with at most `max_players` tags for each KPI and measure."""
    return generate_latest(_Collector(list(_samples(site, max_players)))).decode()


class _Collector(Collector):
    def __init__(self, samples: list[Sample]) -> None:
        self._samples = samples

    def collect(self) -> Iterator[Metric]:
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                f"plantrank_{name}", help_text, labels=labels
            )
            for name, (help_text, *labels) in METRICS.items()
        }
        for name, labels, value in self._samples:
            if value is not None:
                families[name].add_metric(labels, value.timestamp() if isinstance(value, datetime) else value)
        return (family for family in families.values() if family.samples)


def _samples(site: SiteState, max_players: int) -> Iterator[Sample]:
    yield "build_info", (version("plantrank"),), 1
    yield "outbox_messages", ("waiting",), len(site.waiting_since)
    yield "outbox_messages", ("refused",), site.refused
    yield "outbox_oldest_timestamp_seconds", (), min(site.waiting_since, default=None)
    for kpi in site.kpis:
        yield from _of_runs(kpi)
        if kpi.latest:
            yield from _of_kpi(kpi.latest)
            yield from _of_account(kpi.latest, max_players)
            yield from _of_window(kpi.latest, max_players)
            yield from _of_ranking(kpi.latest, max_players)


def _of_runs(state: KpiState) -> Iterator[Sample]:
    kpi, health = (state.kpi,), state.health
    yield "standing", (state.kpi, state.standing.label), 1
    yield "run_failures_total", kpi, health.failures
    yield "last_run_failed", kpi, health.failed if health.last_run else None
    yield "run_duration_seconds", kpi, health.duration_seconds
    yield "last_success_timestamp_seconds", kpi, health.last_success
    yield "success_due_timestamp_seconds", kpi, state.success_due
    yield "last_sample_timestamp_seconds", kpi, health.last_sample
    yield "data_stale", kpi, health.stale if health.stale or health.last_sample else None
    if health.last_run and health.last_sample and not health.failed:  # a run that failed did not learn it
        yield "data_age_seconds", kpi, max(0.0, (health.last_run - health.last_sample).total_seconds())


def _of_kpi(result: Result) -> Iterator[Sample]:
    if (did := result.performance) is None:
        return
    kpi = result.kpi
    yield "kpi_mean", (kpi,), did.mean
    yield "kpi_usual", (kpi,), did.usual
    yield "kpi_bound", (kpi, "usual", "low"), did.low
    yield "kpi_bound", (kpi, "usual", "high"), did.high
    yield "kpi_bound", (kpi, "limit", "low"), did.low_limit
    yield "kpi_bound", (kpi, "limit", "high"), did.high_limit
    yield "kpi_outside_limits_seconds", (kpi,), did.hours_outside and 3600 * did.hours_outside


def _of_account(result: Result, max_players: int) -> Iterator[Sample]:
    """The series sum to the gap."""
    if (difference := result.difference) is None:
        return
    amounts: dict[tuple[str, str], float] = defaultdict(float)
    for line in difference.lines[:max_players]:
        amounts[line.cause, " + ".join(line.players)] += line.amount.value
    amounts["rest", "everything else"] = difference.after - difference.before - sum(amounts.values())
    for labels, amount in amounts.items():
        yield "account", (result.kpi, *labels), amount


def _of_window(result: Result, max_players: int) -> Iterator[Sample]:
    kpi = result.kpi
    yield "window_end_timestamp_seconds", (kpi,), result.end
    yield "window_rows", (kpi,), result.rows
    yield "r2", (kpi,), result.r2
    for status in get_args(RankingStatus):
        yield "ranking_status", (kpi, status), status == result.ranking_status
    for kind in get_args(FindingKind):
        yield "open_findings", (kpi, kind), sum(found.kind == kind for found in result.active_findings)
    coverage = {tag: health.coverage for tag, health in result.tags.items()}
    yield "coverage_ratio", (kpi,), coverage.pop(result.target, None)
    for tag in sorted(coverage, key=coverage.__getitem__)[:max_players]:
        yield "tag_coverage_ratio", (kpi, tag), coverage[tag]


def _of_ranking(result: Result, max_players: int) -> Iterator[Sample]:
    """Nothing for a ranking that a report would not show either."""
    measures = ordered_measures(result)
    if measures and result.baseline:
        yield "rank_agreement", (result.kpi,), result.baseline.kendall_tau
    if measures and result.drivers is not None:
        for player in best_first(result, measures[0])[:max_players]:
            yield "driver", (result.kpi, player), player in result.drivers
    for measure in measures:
        for player in best_first(result, measure)[:max_players]:
            yield "share", (result.kpi, measure, player), result.measures[measure][player].value
            yield "rank", (result.kpi, measure, player), result.measures[measure][player].rank
