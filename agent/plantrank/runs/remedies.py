"""For a window with no ranking: tries longer intervals and windows, and says which would give one."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from plantrank.analysis.diagnosis import coarser_tables
from plantrank.analysis.measurement import Job
from plantrank.runs.measuring import Measuring
from plantrank.table.table import Table
from plantrank_connectors.durations import format_duration
from plantrank_reports.formats import listing, percent
from plantrank_reports.result import Diagnosis, Period, Result

_WORTH_IT = 0.1  # R²
_LONGER = (2, 3)  # times the window


def with_remedies(
    result: Result, job: Job, history: Table, measuring: Measuring, end: datetime | None = None
) -> Result:
    """With an `end` it tries windows of `history` that end then, and otherwise all of it."""
    found, tried = [], []
    for key, tries in (("interval", _intervals(job, history, end)), ("window", _windows(job, history, end))):
        for length, trial in tries:
            (measured,) = measuring.all([trial])
            tried.append(f'{key} = "{format_duration(length)}"')
            if measured.drivers and (measured.r2 or 0) >= _WORTH_IT:
                leader = history.tags[name].label if (name := measured.drivers[0]) in history.tags else name
                message = (
                    f"With a longer {key} the tags explain {percent(measured.r2 or 0)} "
                    f"of the variation, led by {leader}."
                )
                found.append(Diagnosis(message=message, setting=tried[-1]))
                break
    if not found and tried:
        kpi = history.tags[history.target].label
        message = (
            f"It does not help to set {listing(tried, 9).replace(' and ', ' or ')}, so "
            f"what moves {kpi} is probably not among these tags."
        )
        found.append(Diagnosis(message=message))
    return result.model_copy(update={"diagnoses": [*result.diagnoses, *found]})


def _plain(job: Job, table: Table) -> Job:
    return replace(
        job, table=table, first=0, prior=None, shares_only=True, settings=job.settings.only("asvim")
    )


def _length(job: Job) -> timedelta:
    return len(job.window.frame) * (job.table.interval or timedelta(0))


def _intervals(job: Job, history: Table, end: datetime | None) -> Iterator[tuple[timedelta, Job]]:
    for table in coarser_tables(history.between(end - _length(job), end) if end else history):
        assert table.interval
        yield table.interval, _plain(job, table)


def _windows(job: Job, history: Table, end: datetime | None) -> Iterator[tuple[timedelta, Job]]:
    window = getattr(job.settings, "window", _length(job))
    for length in (times * window for times in _LONGER):
        if end and history.frame[history.target][: end - length + window / 2].notna().any():
            span = Period(start=end - length, end=end)
            yield length, _plain(job, history.between(span.start, span.end))
