"""How the site stands, for `status` and the metrics. It only reads the store, and loads nothing heavy."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from typing import Any

from plantrank.config.clock import AN_INSTANT, utc_now
from plantrank.config.cron import next_fire
from plantrank.config.plant import Config
from plantrank.publish.audience import all_recipients
from plantrank.store.files import write_whole
from plantrank.store.opening import NoStoreError
from plantrank.store.store import Store, open_store
from plantrank_reports.formats import count, listing, moment, plain
from plantrank_reports.metrics import render_metrics
from plantrank_reports.result import Finding
from plantrank_reports.site import Health, KpiState, SiteState


def read_site(config: Config, store: Store) -> SiteState:
    recipients = all_recipients(config)
    refused = sum(letter.refused for letter in store.outbox.letters(recipients))
    return SiteState(read_kpis(config, store, config.kpis), store.outbox.waiting_since(recipients), refused)


def read_kpis(config: Config, store: Store, kpis: Iterable[str]) -> list[KpiState]:
    healths, states = store.health.by_kpi(), []
    for kpi in kpis:
        health, latest = healths.get(kpi, Health()), store.latest_summary(kpi)
        due = health.last_success and _after_two_runs(config, kpi, health.last_success)
        next_end = config.clock.shift(latest.end, config.kpis[kpi].step) if latest and latest.end else None
        out_of_date = next_end is not None and utc_now() > _after_two_runs(config, kpi, next_end - AN_INSTANT)
        states.append(KpiState(kpi, health, latest, due, out_of_date))
    return states


def _after_two_runs(config: Config, kpi: str, time: datetime) -> datetime:
    """When two scheduled runs after `time` must have ended, on an hourly, daily or weekday schedule alike."""
    settings, zone = config.kpis[kpi], config.clock.zone
    second = next_fire(settings.schedule, zone, next_fire(settings.schedule, zone, time))
    return second + settings.wait_for_data + config.server.timeout


def scrape(config: Config, store: Store) -> str:
    return render_metrics(read_site(config, store), config.metrics.max_players)


def write_textfile(config: Config, store: Store) -> Iterator[str]:
    """The metrics for node_exporter, where the config asks for them. Yields what went wrong."""
    if config.metrics.textfile:
        try:
            write_whole(config.folder / config.metrics.textfile, scrape(config, store))
        except OSError as error:
            yield f"the metrics could not be written to {error.filename}: {error.strerror}"


def describe_status(config: Config, *, as_json: bool) -> str:
    site, letters = SiteState([KpiState(kpi) for kpi in config.kpis]), []
    with suppress(NoStoreError), open_store(config, create=False) as store:
        site, letters = read_site(config, store), store.outbox.letters(all_recipients(config))
    touched = defaultdict(list)  # the KPIs of each finding
    for state in site.kpis:
        for found in _unresolved(state):
            touched[found.id].append(state.kpi)
    if as_json:
        outbox = {"waiting": len(site.waiting_since), "messages": list(map(asdict, letters))}
        document = {"kpis": {state.kpi: _as_dict(state, touched) for state in site.kpis}, "outbox": outbox}
        return json.dumps(document, default=datetime.isoformat)
    lines = [line for state in site.kpis for line in _lines(state, touched, config.timezone)]
    if site.waiting_since:
        lines.append(f"Outbox: {count(len(site.waiting_since), 'digest')} waiting")
    for letter in {letter.recipient: letter for letter in letters if letter.error}.values():
        lines.append(f"{'Refused' if letter.refused else 'Not yet sent'}, {letter.recipient}: {letter.error}")
    return "\n".join(map(plain, lines))


def _lines(state: KpiState, touched: Mapping[str, list[str]], zone: str) -> Iterator[str]:
    health, latest = state.health, state.latest
    yield f"{state.kpi}: {state.standing.label}"
    if latest and latest.end:
        fit = "" if latest.r2 is None else f", R2 {latest.r2:.2f}"
        yield f"  Latest window ends {moment(latest.end, zone)}: {latest.ranking_status}{fit}"
    if health.last_run:
        outcome = "failed" if health.failed else f"took {health.duration_seconds:,.0f} s"
        yield f"  Last run {moment(health.last_run, zone)} {outcome}"
    if health.trouble:
        yield f"  {health.trouble}"
    if health.last_success and health.last_success != health.last_run:
        yield f"  Last success {moment(health.last_success, zone)}"
    for found in _unresolved(state):
        first, *others = touched[found.id]
        if first != state.kpi:
            yield f"  Shares a finding with {first}"
            continue
        also = f" It also touches {listing(others, 8)}." if others else ""
        yield f"  {'Acknowledged' if found.acknowledged else 'Open'} {found.id}: {found.headline}{also}"


def _as_dict(state: KpiState, touched: Mapping[str, list[str]]) -> dict[str, Any]:
    window = state.latest and state.latest.model_dump(include={"end", "ranking_status", "rows", "r2"})
    shown = {"id", "kind", "tags", "state", "acknowledged", "raised", "headline"}
    findings = [found.model_dump(include=shown) | {"kpis": touched[found.id]} for found in _unresolved(state)]
    return {"standing": state.standing.label, "latest": window, **asdict(state.health), "findings": findings}


def _unresolved(state: KpiState) -> list[Finding]:
    return [found for found in (state.latest.findings if state.latest else ()) if found.state != "resolved"]
