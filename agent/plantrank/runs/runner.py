"""`run` and `backfill`."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from plantrank.config.plant import Config
from plantrank.errors import DataError, UsageError
from plantrank.ingest.freshness import Freshness
from plantrank.publish.delivery import deliver
from plantrank.publish.metrics import write_textfile
from plantrank.publish.report_files import report_path
from plantrank.runs.kpi_run import KpiRun
from plantrank.runs.site_run import open_site_run
from plantrank.store.health import Attempt
from plantrank.store.state import working_store
from plantrank.store.store import Now, open_store, utc_now
from plantrank_reports.formats import moment
from plantrank_reports.result import Result

Progress = Callable[[int, int], None]  # windows done, and in all; the total changes as the work is found

MAX_BACKFILL_WINDOWS = 100_000
_SECONDS_BETWEEN_LOOKS = 60


@dataclass(frozen=True)
class Failure:
    kpi: str
    message: str
    wrong_config: bool = False


@dataclass
class RunReport:
    config: Config = field(repr=False)
    ends: dict[str, list[datetime]] = field(default_factory=dict)  # by KPI: those asked for, now stored
    failures: list[Failure] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)  # by KPI: its source is stale
    problems: list[str] = field(default_factory=list)  # of no one KPI: undelivered mail, for one

    @property
    def reports(self) -> dict[str, Path]:
        """Of each KPI's last window."""
        return {kpi: report_path(self.config, kpi, ends[-1]) for kpi, ends in self.ends.items()}

    @cached_property
    def results(self) -> list[Result]:
        return list(self.each_result())

    def each_result(self) -> Iterator[Result]:
        """From the store, one at a time: a site's backfill would not fit in memory."""
        if self.ends:
            with open_store(self.config) as store:
                yield from (store.result(kpi, end) for kpi, ends in self.ends.items() for end in ends)


def run(
    config: Config,
    at: datetime | None = None,
    *,
    kpis: Iterable[str] | None = None,
    refresh: bool = False,
    progress: Progress | None = None,
    wait: timedelta = timedelta(0),
    now: Now = utc_now,
) -> RunReport:
    """Judge each KPI's window that ends at `at`, or its latest, and send the digests.

    A source that has not delivered the whole window is waited for, for at most `wait` in all.
    """
    clock, started = config.clock, now()
    asked = {
        kpi: [clock.utc(at) if at else clock.floor(started, config.kpis[kpi].step)]
        for kpi in map(config.kpi_name, kpis or config.kpis)
    }
    work = partial(_run_window, refresh=refresh, give_up=time.monotonic() + wait.total_seconds())
    return _work_through(config, asked, work, progress, now, quiet=False)


def backfill(
    config: Config,
    first: datetime,
    last: datetime,
    *,
    kpis: Iterable[str] | None = None,
    refresh: bool = False,
    progress: Progress | None = None,
    now: Now = utc_now,
) -> RunReport:
    """Judge a window that ends at each step from `first` to `last`, keeping those already stored."""
    clock = config.clock
    first, last = clock.utc(first), clock.utc(last)
    if first > last:
        raise UsageError("--from must not be after --to")
    asked = {}
    for kpi in map(config.kpi_name, kpis or config.kpis):
        asked[kpi] = list(islice(clock.steps(first, last, config.kpis[kpi].step), MAX_BACKFILL_WINDOWS + 1))
        if len(asked[kpi]) > MAX_BACKFILL_WINDOWS:
            raise UsageError(f"{kpi}: that is over {MAX_BACKFILL_WINDOWS:,} windows; backfill it in parts")
    return _work_through(config, asked, partial(_fill_windows, refresh=refresh), progress, now, quiet=True)


def _run_window(run: KpiRun, *, ends: list[datetime], refresh: bool, give_up: float) -> Attempt:
    (end,) = ends
    freshness = run.pull(ends, refresh=refresh)
    while freshness.lags(end) and (left := give_up - time.monotonic()) > 0:
        time.sleep(min(left, _SECONDS_BETWEEN_LOOKS))
        freshness = run.pull(ends)
    run.judge(_ended(run, ends, freshness), refuse_empty=True)
    stale = freshness.is_stale(end)
    return Attempt(freshness.describe() if stale else None, stale=stale, last_sample=freshness.last_sample)


def _fill_windows(run: KpiRun, *, ends: list[datetime], refresh: bool) -> Attempt:
    ends[:] = _ended(run, ends, run.pull(ends, refresh=refresh))
    extent = run.data.extent(run.kpi)
    start = run.config.clock.shift(ends[0], run.config.kpis[run.kpi].window, -1)
    if extent is None or extent[0] >= ends[-1] or extent[1] < start:
        raise DataError(f"none of these windows has any data{run.reach()}")
    run.judge(ends)
    return Attempt()


def _ended(run: KpiRun, ends: Sequence[datetime], freshness: Freshness) -> list[datetime]:
    """A window that is stored before its time would take the place of that day's run."""
    now = run.store.now()
    ended = [end for end in ends if end <= now or not (freshness.lags(end) or freshness.is_stale(end))]
    if not ended:
        when = moment(ends[0], run.config.timezone)
        raise DataError(f"the window that ends at {when} is in the future and has no data yet{run.reach()}")
    return ended


def _work_through(
    config: Config,
    asked: dict[str, list[datetime]],
    work: Callable[..., Attempt],
    progress: Progress | None,
    now: Now,
    *,
    quiet: bool,
) -> RunReport:
    report = RunReport(config)
    counts = {kpi: (0, len(ends)) for kpi, ends in asked.items()}

    def count(kpi: str, done: int, total: int) -> None:
        counts[kpi] = done, total
        if progress:
            progress(sum(pair[0] for pair in counts.values()), sum(pair[1] for pair in counts.values()))

    with working_store(config, now) as store, open_site_run(config, store) as site:
        for kpi, ends in asked.items():
            with site.attempt(kpi, partial(count, kpi), quiet=quiet) as kpi_run:
                kpi_run.outcome = work(kpi_run, ends=ends)
            attempt = kpi_run.outcome
            if attempt.failed:
                report.failures.append(Failure(kpi, str(attempt.trouble), attempt.wrong_config))
                count(kpi, counts[kpi][0], counts[kpi][0])
                continue
            report.ends[kpi] = ends
            if attempt.trouble:
                report.warnings[kpi] = attempt.trouble
        report.problems += site.tidy()
        if not quiet:
            report.problems += deliver(config, store)
        report.problems += write_textfile(config, store)
    return report
