"""Tries everything that a run depends on, and goes on past a failure."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from rich.cells import cell_len, set_cell_size

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.errors import PlantrankError, UsageError
from plantrank.findings.watch import habits_start
from plantrank.ingest.names import TagNames
from plantrank.ingest.plant_data import PlantData
from plantrank.publish.audience import WEBHOOK, all_recipients, audience_of
from plantrank.publish.mail import check_mail_server, refused_recipients
from plantrank.setup.latest_window import latest_window_end, local_time
from plantrank.store.opening import NoStoreError
from plantrank.store.renames import refuse_unclear_name
from plantrank.store.store import open_store
from plantrank.table.prepare import prepare
from plantrank.table.rows import MIN_ROWS, model_rows, why_unusable, window_for_rows
from plantrank.table.table import Table, TagFacts
from plantrank_connectors.durations import format_duration
from plantrank_reports.formats import count, percent, period, plain

Status = Literal["ok", "warning", "FAILED"]

_EXPECTED = (PlantrankError, OSError)


@dataclass(frozen=True)
class CheckLine:
    status: Status
    subject: str
    message: str
    details: Sequence[str] = ()


def check_plant(config: Config) -> Iterator[CheckLine]:
    yield CheckLine(
        "ok", "config", f"{count(len(config.sources), 'source')}, {count(len(config.kpis), 'KPI')}"
    )
    data, catalogs = PlantData(config), {}
    told: set[str] = set()
    for source in config.sources:
        try:
            catalogs[source], broken = data.survey(source)
        except _EXPECTED as error:
            yield _failure(f"source {source}", error)
            continue
        told.update(broken)
        status: Status = "warning" if broken else "ok"
        message = count(len(catalogs[source]), "tag") + (", and files that cannot be read:" if broken else "")
        yield CheckLine(status if catalogs[source] else "FAILED", f"source {source}", message, broken)
    if len(catalogs) == len(config.sources):
        yield from _unknown_tags(config, catalogs)
    yield from _check_kpis(config, data, told)
    yield from _check_store(config)
    yield from _check_mail(config)


def _failure(subject: str, error: Exception) -> CheckLine:
    first, *rest = str(error).splitlines() or [""]
    return CheckLine("FAILED", subject, first.removeprefix(f"{subject}: ").removeprefix(f"{subject}, "), rest)


def _unknown_tags(config: Config, catalogs: Mapping[str, list[str]]) -> Iterator[CheckLine]:
    """Settings under a misspelt name would do nothing."""
    names = TagNames(catalogs, config.tags)
    for name, settings in config.tags.items():
        for tag in (tag for tag in (name, *settings.aliases) if not names.candidates(tag)):
            yield CheckLine("warning", f"tags.{name}", str(names.unknown(tag)))


def _check_kpis(config: Config, data: PlantData, told: set[str]) -> Iterator[CheckLine]:
    """In two rounds, so that in each the KPIs share what the sources say."""
    ends = {}
    for kpi in config.kpis:
        try:
            ends[kpi] = latest_window_end(config, kpi, data)
        except _EXPECTED as error:
            yield _failure(f"KPI {kpi!r}", error)
    for kpi, end in ends.items():
        try:
            yield from _check_window(config, kpi, end, data, told)
        except _EXPECTED as error:
            yield _failure(f"KPI {kpi!r}", error)


def _check_window(
    config: Config, kpi: str, end: datetime, data: PlantData, told: set[str]
) -> Iterator[CheckLine]:
    subject, settings, clock = f"KPI {kpi!r}", config.kpis[kpi], config.clock
    start = clock.shift(end, settings.window, -1)
    since = habits_start(start, settings, clock)
    data.sync(kpi, since, end)
    history = data.table(kpi, since, end)
    prepared = prepare(history)
    window = prepared.table.between(start, end)
    rows = model_rows(window)
    remarks = {tag: list(facts.notes) for tag, facts in window.tags.items()}
    for fault in prepared.faults:
        if fault.ongoing:
            remarks[fault.tag].append(f"Instrument fault: {fault.problem.replace('_', ' ')}.")
    for tag, reason in rows.left_out.items() if len(rows.values) else ():
        remarks[tag].append(f"Left out: {reason}.")
    unusable = why_unusable(window, rows.values, rows.columns_of)
    trouble, enough = unusable and unusable.message, window_for_rows(prepared.table, MIN_ROWS)
    if unusable and unusable.cause == "empty" and enough and enough > settings.window:
        trouble = f'{trouble} At its usual rate, window = "{format_duration(enough)}" would do.'
    usable = f"{len(rows.values):,} of {count(len(window.frame), 'row')} are usable"
    if stopped := int((~window.running).sum()):
        usable += f" ({stopped:,} are not running)"
    message = f"{usable} in {period(start, end, config.timezone)}{f'. {trouble}' if trouble else ''}"
    yield CheckLine(
        "FAILED" if trouble else "ok", subject, message, _tag_lines(history.between(start, end), remarks)
    )
    yield from (CheckLine("warning", subject, note) for note in history.notes if note not in told)
    freshness = data.freshness(kpi)
    if freshness.is_stale(clock.floor(utc_now(), settings.step)):
        advice = f"For the data that is there: plantrank run --at {local_time(end, config)}"
        yield CheckLine("warning", subject, freshness.describe(), [advice])


def _tag_lines(table: Table, remarks: Mapping[str, list[str]]) -> list[str]:
    assert table.sample_counts is not None and table.bad_counts is not None
    lines = [["tag", "kind", "coverage", "samples", "bad", "hold", ""]]
    for tag, facts in table.tags.items():
        coverage = percent(table.frame[tag].notna().mean()) if len(table.frame) else ""
        samples, bad = (f"{counts[tag].sum():,}" for counts in (table.sample_counts, table.bad_counts))
        kind = "formula" if facts.inputs else facts.kind
        lines.append([plain(tag), kind, coverage, samples, bad, _hold(facts), " ".join(remarks[tag])])
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines]


def _hold(facts: TagFacts) -> str:
    if facts.inputs:
        return "as its inputs"
    if facts.hold is None:
        return "until the next sample"
    return (
        f"{format_duration(facts.hold)}, regular" if facts.regular else f"up to {format_duration(facts.hold)}"
    )


def _check_store(config: Config) -> Iterator[CheckLine]:
    try:
        with suppress(NoStoreError), open_store(config, create=False) as store:
            for kpi in config.kpis:
                try:
                    refuse_unclear_name(config, store.database, kpi)
                except UsageError as error:
                    yield _failure(f"KPI {kpi!r}", error)
    except _EXPECTED as error:
        yield _failure("store", error)


def _check_mail(config: Config) -> Iterator[CheckLine]:
    if config.email is None:
        yield CheckLine(
            "warning", "mail", "there is no [email] section, so reports are written but not mailed"
        )
        return
    addresses = sorted(one for one in all_recipients(config) if not one.startswith(WEBHOOK))
    try:
        yield CheckLine("ok", "mail", check_mail_server(config.email, config.folder))
        for address, reply in refused_recipients(config.email, config.folder, addresses).items():
            passing = reply.startswith("4")
            yield CheckLine(
                "warning" if passing else "FAILED", f"mail to {address}", f"the server answered {reply}"
            )
    except _EXPECTED as error:
        yield _failure("mail", error)
    for kpi in config.kpis:
        if not audience_of(config, kpi).everyone:
            yield CheckLine(
                "warning", f"KPI {kpi!r}", "nobody hears of it; name someone in `to` or `alerts_to`"
            )
