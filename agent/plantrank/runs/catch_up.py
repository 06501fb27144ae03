"""One KPI's scheduled work: the window that is due, and those that were missed."""

import logging
from datetime import datetime, timedelta

from plantrank.config.clock import Clock
from plantrank.config.cron import next_fire
from plantrank.runs.kpi_run import KpiRun
from plantrank.store.health import Attempt
from plantrank_reports.formats import moment

log = logging.getLogger(__name__)

MAX_MISSED_WINDOWS = 400  # a longer gap is for `backfill`
_AN_INSTANT = timedelta(microseconds=1)


def catch_up(run: KpiRun, fired: datetime) -> Attempt:
    config, settings = run.config, run.config.kpis[run.kpi]
    ends = _missed(run, config.clock.floor(fired, settings.step))
    freshness = run.pull(ends)
    if _is_overtaken(run, ends[-1]):
        return Attempt(last_sample=freshness.last_sample)
    now = run.store.now()
    ready = [end for end in ends if not freshness.lags(end) or now >= _deadline(run, end)]
    waiting = len(ready) < len(ends)
    if not ready:
        return Attempt(judged=False, waiting=True)
    stale = freshness.is_stale(ready[-1])
    trouble = freshness.describe() if stale else None
    # After a source has gone stale there is nothing new to judge. Those windows wait for their data,
    # which also keeps a clock that jumped ahead from filling the store with empty ones.
    fed = [end for end in ready if not freshness.is_stale(config.clock.shift(end, settings.step, -1))]
    if fed:
        result = run.judge(fed)
        trouble = trouble or run.nothing_to_explain(result)
        until, found = moment(fed[-1], config.timezone), len(result.active_findings)
        log.info("judged up to %s: %s, %d open", until, result.ranking_status, found, extra={"kpi": run.kpi})
    return Attempt(trouble, stale=stale, judged=bool(fed), waiting=waiting, last_sample=freshness.last_sample)


def _is_overtaken(run: KpiRun, due: datetime) -> bool:
    """It is stored and so is a later one, as after the clock is set back. Its digest would pass for news."""
    entries = run.store.entries(run.kpi)
    return due in [entry.window_end for entry in entries[:-1]] and not any(one.outdated for one in entries)


def _missed(run: KpiRun, due: datetime) -> list[datetime]:
    """`due`, after every step between it and the window that was stored last before it."""
    stored = [entry.window_end for entry in run.store.entries(run.kpi) if entry.window_end <= due]
    clock, step = run.config.clock, run.config.kpis[run.kpi].step
    ends = [due]
    while (
        stored
        and len(ends) < MAX_MISSED_WINDOWS
        and (end := _step_before(clock, ends[-1], step)) > stored[-1]
    ):
        ends.append(end)
    return ends[::-1]


def _step_before(clock: Clock, end: datetime, step: timedelta) -> datetime:
    before = clock.floor(end - _AN_INSTANT, step)
    # A step in the hour that the clocks skip is moved forward, and may land on `end` again.
    return before if before < end else clock.floor(end - max(step, timedelta(hours=1)) - _AN_INSTANT, step)


def _deadline(run: KpiRun, end: datetime) -> datetime:
    """Counted from when the window first fell due, so neither a restart nor the next firing moves it."""
    settings = run.config.kpis[run.kpi]
    return next_fire(settings.schedule, run.config.clock.zone, end - _AN_INSTANT) + settings.wait_for_data
