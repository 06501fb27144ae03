"""`run`, `backfill` and the rounds of `serve`: each KPI in turn, then the tidying up and the mail."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice
from pathlib import Path

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.errors import UsageError
from plantrank.publish.delivery import deliver
from plantrank.publish.report_files import KpiReports, report_path, write_index
from plantrank.publish.status import read_kpis, write_textfile
from plantrank.runs.explaining import explain
from plantrank.runs.requests import Backfill, Event, Finished, Problem, Progress, Request, Run, Writing
from plantrank.store.state import working_store
from plantrank.store.store import Store, open_store
from plantrank_reports.result import Result

ShowProgress = Callable[[int, int], None]  # windows done, and in all

MAX_BACKFILL_WINDOWS = 100_000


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
    warnings: dict[str, str] = field(default_factory=dict)  # by KPI: its source is stale, for example
    problems: list[str] = field(default_factory=list)

    @property
    def reports(self) -> dict[str, Path]:
        """Of each KPI's last window."""
        return {kpi: report_path(self.config, kpi, ends[-1]) for kpi, ends in self.ends.items()}

    def tells_the_present(self, result: Result) -> bool:
        """Whether this result is how its KPI stands now."""
        with open_store(self.config) as store:
            (state,) = read_kpis(self.config, store, [result.kpi])
        return bool(state.latest and state.latest.end == result.end and not state.trouble)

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
    progress: ShowProgress | None = None,
    wait: timedelta = timedelta(0),
) -> RunReport:
    """Judge each KPI's window that ends at `at`, or its latest, and send the digests.

    A source that has not delivered the whole window is waited for, for at most `wait` in all.
    """
    clock, now, give_up = config.clock, utc_now(), time.monotonic() + wait.total_seconds()
    requests = {
        kpi: Run(clock.utc(at) if at else clock.floor(now, config.kpis[kpi].step), refresh, give_up)
        for kpi in map(config.kpi_name, kpis or config.kpis)
    }
    return _report(config, work_through(config, requests), dict.fromkeys(requests, 1), progress)


def backfill(
    config: Config,
    first: datetime,
    last: datetime,
    *,
    kpis: Iterable[str] | None = None,
    refresh: bool = False,
    progress: ShowProgress | None = None,
) -> RunReport:
    """Judge a window that ends at each step from `first` to `last`, keeping those already stored."""
    clock = config.clock
    first, last = clock.utc(first), clock.utc(last)
    if first > last:
        raise UsageError("--from must not be after --to")
    requests = {}
    for kpi in map(config.kpi_name, kpis or config.kpis):
        ends = list(islice(clock.steps(first, last, config.kpis[kpi].step), MAX_BACKFILL_WINDOWS + 1))
        if len(ends) > MAX_BACKFILL_WINDOWS:
            raise UsageError(f"{kpi}: that is over {MAX_BACKFILL_WINDOWS:,} windows; backfill it in parts")
        requests[kpi] = Backfill(ends, refresh)
    totals = {kpi: len(request.ends) for kpi, request in requests.items()}
    return _report(config, work_through(config, requests, send=False), totals, progress)


def work_through(
    config: Config, requests: Mapping[str, Request], *, send: bool = True
) -> Generator[Event, None, None]:
    """Holds the state's lock until it is exhausted or closed. With no requests it only sends the mail."""
    with working_store(config) as store:
        if requests:
            from plantrank.runs.site_run import run_kpis  # the models are slow to load, and mail needs none

            yield from run_kpis(config, store, requests)
        if send:
            yield from map(Problem, deliver(config, store))
        yield from update_pages(config, store)


def update_pages(config: Config, store: Store) -> Iterator[Writing | Problem]:
    """Brings the reports, the index and the metrics file in line with the store."""
    for kpi in config.kpis:
        try:
            reports = KpiReports(config, store, kpi)
            for end in sorted({*reports.changed(), *reports.missing()}):
                reports.write(end)
                yield Writing()
        except Exception as error:
            yield Problem(f"a report of {kpi} could not be written: {explain(error, config)}")
    try:
        write_index(config, store)
    except Exception as error:
        yield Problem(f"the index could not be written: {explain(error, config)}")
    yield from map(Problem, write_textfile(config, store))


def _report(
    config: Config, events: Generator[Event, None, None], totals: dict[str, int], show: ShowProgress | None
) -> RunReport:
    report, done = RunReport(config), dict.fromkeys(totals, 0)
    with closing(events):
        for event in events:
            match event:
                case Progress(kpi, total=total) if total:
                    done[kpi], totals[kpi] = event.done, total
                    if show:
                        show(sum(done.values()), sum(totals.values()))
                case Finished(kpi, attempt) if attempt.failed:
                    totals[kpi] = done[kpi]
                    report.failures.append(Failure(kpi, str(attempt.trouble), attempt.wrong_config))
                case Finished(kpi, attempt):
                    totals[kpi], report.ends[kpi] = done[kpi], attempt.ends
                    if warning := " ".join(filter(None, [attempt.trouble, attempt.remark])):
                        report.warnings[kpi] = warning
                case Problem(message) if message not in report.problems:
                    report.problems.append(message)
    return report
