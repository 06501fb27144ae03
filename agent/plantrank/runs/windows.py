"""Joins the analysis to the cache, the store and the executor, for a KPI's windows."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from plantrank.analysis.measurement import Job, Measurement, measure
from plantrank.config.plant import Config
from plantrank.findings.baseline import BaselineCalendar
from plantrank.findings.watch import Memory, Watch, Window, habits_start, remembered, window_ending
from plantrank.ingest.plant_data import PlantData
from plantrank.runs.comparison import compare_periods
from plantrank.runs.executor import Executor, open_executor
from plantrank.store.store import Store
from plantrank_reports.result import Result, Span


@dataclass(frozen=True)
class Outcome:
    result: Result
    memory: dict[str, Any]  # to store with the result: the next window starts from it


def history_start(config: Config, kpi: str, end: datetime, store: Store) -> datetime:
    """The earliest time that judging the window which ends at `end` can need."""
    settings, clock = config.kpis[kpi], config.clock
    memory = _memory_for(config, kpi, end, _stored_memory(store, kpi, end), store)
    baseline_start = BaselineCalendar(settings, clock).earliest(memory.baseline)
    return min(baseline_start, habits_start(window_ending(end, settings, clock).start, settings, clock))


def evaluate(
    config: Config, kpi: str, ends: Sequence[datetime], data: PlantData, store: Store, executor: Executor
) -> Iterator[Outcome]:
    """Windows are measured ahead, in parallel, and judged one by one in time order."""
    if not ends:
        return
    extent = data.extent(kpi)
    watch = Watch(
        kpi,
        config.kpis[kpi],
        config.clock,
        extent[0] if extent else ends[0],
        partial(data.table, kpi),
        lambda jobs: list(_measurements(jobs, store, executor)),
    )
    memory = _stored_memory(store, kpi, ends[0])
    waiting: deque[Window] = deque()

    def jobs() -> Iterator[Job]:
        for end in ends:
            waiting.append(watch.window(end, memory.response if memory else "plain"))
            yield waiting[-1].job

    for measurement in _measurements(jobs(), store, executor):
        window = waiting.popleft()
        known = _memory_for(config, kpi, window.span.end, memory, store)
        result, memory = watch.judge(window, measurement, known, store.acknowledged(kpi))
        yield Outcome(result, memory.model_dump(mode="json"))


def compare(config: Config, kpi: str, before: Span, after: Span) -> tuple[Result, Result]:
    """Stores no result, and touches no finding."""
    settings, data = config.kpis[kpi], PlantData(config)
    tables = []
    for period in (before, after):
        start = habits_start(period.start, settings, config.clock)
        data.sync(kpi, start, period.end)
        tables.append(data.table(kpi, start, period.end))
    with open_executor(config) as executor:
        return compare_periods(
            kpi,
            settings,
            config.clock,
            (before, after),
            (tables[0], tables[1]),
            lambda jobs: list(executor.map(measure, jobs)),
        )


def _stored_memory(store: Store, kpi: str, end: datetime) -> Memory | None:
    previous = store.latest_before(kpi, end)
    return Memory.model_validate(previous.memory) if previous else None


def _memory_for(config: Config, kpi: str, end: datetime, previous: Memory | None, store: Store) -> Memory:
    settings, clock = config.kpis[kpi], config.clock
    accepted = store.rebaselined_at(kpi, end)
    return remembered(
        previous, window_ending(end, settings, clock), accepted, BaselineCalendar(settings, clock)
    )


def _measurements(jobs: Iterable[Job], store: Store, executor: Executor) -> Iterator[Measurement]:
    """In order. What the store already holds passes through the executor untouched, to keep its place."""
    fresh_keys: deque[str | None] = deque()

    def work() -> Iterator[Job | dict[str, Any]]:
        for job in jobs:
            kept = store.measurement(job.key)
            fresh_keys.append(None if kept else job.key)
            yield kept or job

    for measured in executor.map(measure_unless_kept, work()):
        if key := fresh_keys.popleft():
            store.keep_measurement(key, measured)
        yield Measurement.model_validate(measured)


def measure_unless_kept(work: Job | dict[str, Any], n_jobs: int) -> dict[str, Any]:
    return measure(work, n_jobs).model_dump(mode="json") if isinstance(work, Job) else work
