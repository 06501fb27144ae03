"""One table on its own: no baseline, and nothing remembered."""

from datetime import timedelta

from plantrank.analysis.describe import describe
from plantrank.analysis.measurement import Job, measure
from plantrank.analysis.measures import FusionExtras
from plantrank.analysis.players import check_tags
from plantrank.analysis.traces import with_trace
from plantrank.config.clock import Clock
from plantrank.config.kpi import MAX_KPI_TAGS, MAX_WINDOW_ROWS
from plantrank.config.method import MethodSettings
from plantrank.errors import DataError
from plantrank.findings.instrument import follow_instruments, untimed_faults, window_events
from plantrank.findings.life import Moment
from plantrank.findings.wording import Wording
from plantrank.runs.executor import LocalExecutor
from plantrank.runs.measuring import Measuring
from plantrank.runs.remedies import with_remedies
from plantrank.table.prepare import Prepared, prepare
from plantrank.table.table import Table
from plantrank_reports.result import Finding, Period, Result

_NO_BASELINE = "This is one period on its own. Scheduled runs and plantrank compare also judge drift."


def analyze_table(
    table: Table, settings: MethodSettings, clock: Clock, n_jobs: int = -1, extras: FusionExtras | None = None
) -> Result:
    check_tags(table, settings)
    check_analysis_size(table)
    # The papers take their rows as they come.
    prepared = Prepared(table, ()) if settings.preset == "paper" else prepare(table)
    job = Job(prepared.table, settings, zone=clock.zone.key, extras=extras or FusionExtras())
    measurement = measure(job, n_jobs)
    if measurement.unusable and measurement.unusable.cause in ("stopped", "empty", "constant"):
        raise DataError(measurement.unusable.message)
    span = table.period(slice(0, len(table.frame))) if table.interval and len(table.frame) else None
    result = describe(table.target, job, measurement, span)
    if result.ranking_status == "weak_model":
        result = with_remedies(result, job, prepared.table, Measuring(LocalExecutor(1)))
    acting = [tag for player in result.drivers or () for tag in result.players[player].tags]
    findings = _faults_within(prepared, table, span, clock, acting or None)
    reason = _NO_BASELINE if result.ranking_status == "no_baseline" else result.reason
    return result.model_copy(
        update={"reason": reason, "findings": findings, "events": window_events(prepared, span, findings)}
    )


def _faults_within(
    prepared: Prepared, raw: Table, span: Period | None, clock: Clock, matters: list[str] | None
) -> list[Finding]:
    """Nothing is stored, so there is nothing to acknowledge: `raised` stays unset."""
    wording = Wording(raw.target, raw.tags, clock.zone.key)
    if span is None:
        return untimed_faults(prepared, wording, matters)
    followed = follow_instruments(
        [], prepared, span.start, Moment(raw.target, span, timedelta(0), wording), matters
    )
    return [
        with_trace(one.finding, raw.between(span.start, span.end)).model_copy(update={"raised": None})
        for one in followed
    ]


def check_analysis_size(table: Table) -> None:
    n_rows, n_tags = table.frame.shape
    if n_tags > MAX_KPI_TAGS or n_rows > MAX_WINDOW_ROWS:
        raise DataError(
            f"{n_rows:,} rows and {n_tags:,} tags are too many to analyse at once (the limits are "
            f"{MAX_WINDOW_ROWS:,} and {MAX_KPI_TAGS:,}); use a longer interval, or exclude tags"
        )
