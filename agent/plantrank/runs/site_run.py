"""The KPIs of one run, and the tidying up after them."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.ingest.plant_data import PlantData
from plantrank.publish.audience import all_recipients
from plantrank.runs.executor import open_executor
from plantrank.runs.explaining import explain
from plantrank.runs.kpi_run import KpiRun
from plantrank.runs.requests import Event, Problem, Request
from plantrank.runs.windows import history_start
from plantrank.store.store import Store

_KEEP_UNUSED = timedelta(days=35)  # measurements, and mail that cannot be delivered


def run_kpis(config: Config, store: Store, requests: Mapping[str, Request]) -> Iterator[Event]:
    data = PlantData(config)  # shared, so that a tag which several KPIs need is pulled once
    with open_executor(config) as executor:
        for kpi, request in requests.items():
            yield from KpiRun(config, kpi, request, data, store, executor).events()
    try:
        _forget_unused(config, store, data)
    except Exception as error:  # it must not keep the mail from going out
        yield Problem(explain(error, config))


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
