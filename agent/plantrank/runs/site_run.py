"""The KPIs of one run, side by side where there are many, and the tidying up after them."""

import logging
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from logging.handlers import QueueHandler
from queue import SimpleQueue
from threading import Event as Signal
from typing import Any

from joblib import cpu_count

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.errors import PlantrankError
from plantrank.ingest.plant_data import PlantData
from plantrank.publish.audience import all_recipients, audience_of
from plantrank.runs.child import run_in_child
from plantrank.runs.executor import open_executor
from plantrank.runs.explaining import explain
from plantrank.runs.kpi_run import KpiRun
from plantrank.runs.requests import Backfill, Event, Finished, Problem, Request
from plantrank.runs.windows import history_start
from plantrank.store.health import Attempt
from plantrank.store.store import Store, open_store

_KEEP_UNUSED = timedelta(days=35)  # measurements, and mail that cannot be delivered
_KPIS_PER_LANE = 4  # at least: a further process takes as long to start as a few KPIs do to run
_MOST_LANES = 4  # each holds its own copy of the libraries


def run_kpis(config: Config, store: Store, requests: Mapping[str, Request]) -> Iterator[Event]:
    cores = config.compute.cores or cpu_count()
    n_lanes = 1 if config.compute.dask else max(1, min(cores, _MOST_LANES, len(requests) // _KPIS_PER_LANE))
    own, *others = (dict(list(requests.items())[lane::n_lanes]) for lane in range(n_lanes))
    narrowed = config.model_copy(
        update={"compute": config.compute.model_copy(update={"cores": cores // n_lanes})}
    )
    heard, stop = SimpleQueue[Event | None](), Signal()
    with ThreadPoolExecutor(n_lanes) as pool:
        lanes = [pool.submit(_watch_lane, narrowed, store, lane, heard, stop) for lane in others]
        try:
            n_ended = 0
            for event in _in_turn(narrowed, store, own):
                while not heard.empty():
                    n_ended += (other := heard.get()) is None
                    yield from filter(None, [other])
                yield event
            for _ in range(len(lanes) - n_ended):
                yield from iter(heard.get, None)
        finally:
            stop.set()
    for lane in lanes:
        lane.result()
    try:
        _forget_unused(config, store, PlantData(config))
    except Exception as error:  # it must not keep the mail from going out
        yield Problem(explain(error, config))


def _in_turn(config: Config, store: Store, requests: Mapping[str, Request]) -> Iterator[Event]:
    data = PlantData(config)  # shared, so that a tag which several KPIs need is pulled once
    with open_executor(config) as executor:
        for kpi, request in requests.items():
            yield from KpiRun(config, kpi, request, data, store, executor).events()


def _watch_lane(
    config: Config, store: Store, requests: dict[str, Request], heard: SimpleQueue, stop: Signal
) -> None:
    """Passes a child's events on, and then None. A KPI that takes the child down fails alone."""
    level, silence = logging.getLogger("plantrank").getEffectiveLevel(), config.server.timeout.total_seconds()
    try:
        while requests and not stop.is_set():
            try:
                for event in run_in_child(
                    partial(_lane, config, dict(requests), level), silence, stop.is_set
                ):
                    if isinstance(event, logging.LogRecord):
                        logging.getLogger(event.name).handle(event)
                        continue
                    if isinstance(event, Finished):
                        del requests[event.kpi]
                    heard.put(event)
            except (PlantrankError, OSError) as error:
                for kpi in list(requests)[:1]:
                    attempt = Attempt(str(error), failed=True)
                    if not isinstance(requests.pop(kpi), Backfill):
                        store.health.record(kpi, attempt, 0.0, audience_of(config, kpi), config.due_end(kpi))
                    heard.put(Finished(kpi, attempt))
    finally:
        heard.put(None)


def _lane(config: Config, requests: Mapping[str, Request], log_level: int) -> Iterator[Any]:
    """In a child, whose log records are its parent's to write."""
    records, log = SimpleQueue[logging.LogRecord](), logging.getLogger("plantrank")
    log.addHandler(QueueHandler(records))
    log.setLevel(log_level)
    with open_store(config) as store:
        for event in _in_turn(config, store, requests):
            while not records.empty():
                yield records.get()
            yield event


def _forget_unused(config: Config, store: Store, data: PlantData) -> None:
    store.forget_measurements(utc_now() - _KEEP_UNUSED)
    store.outbox.forget_undeliverable(all_recipients(config), utc_now() - _KEEP_UNUSED)
    if config.retention is None:
        return
    before = utc_now() - config.retention
    latest = {kpi: entry for kpi in config.kpis for entry in store.entries(kpi, newest=1)}
    if len(latest) == len(config.kpis):  # else a KPI's baseline is not known yet
        needed = [history_start(config, kpi, latest[kpi].window_end, store) for kpi in latest]
        data.prune(min(before, *needed))
