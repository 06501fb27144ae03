"""`status`: what ran, what failed and what is open. It only reads, and loads nothing heavy."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from plantrank.config.plant import Config
from plantrank.publish.audience import all_recipients
from plantrank.store.health import Health
from plantrank.store.outbox import Letter
from plantrank.store.store import open_store, store_exists
from plantrank_reports.formats import count, moment, plain
from plantrank_reports.narrative.verdict import verdict_of
from plantrank_reports.result import Finding, Result


@dataclass(frozen=True)
class KpiStatus:
    kpi: str
    health: Health
    latest: Result | None = None

    @property
    def findings(self) -> list[Finding]:
        return [found for found in (self.latest.findings if self.latest else ()) if found.state != "resolved"]


@dataclass(frozen=True)
class Status:
    zone: str
    kpis: list[KpiStatus]
    letters: list[Letter]
    n_waiting: int = 0

    def to_json(self) -> str:
        outbox = {"waiting": self.n_waiting, "messages": [asdict(letter) for letter in self.letters]}
        document = {"kpis": {status.kpi: _as_dict(status) for status in self.kpis}, "outbox": outbox}
        return json.dumps(document, default=datetime.isoformat)

    def to_text(self) -> str:
        lines = [line for status in self.kpis for line in self._kpi_lines(status)]
        return "\n".join(map(plain, [*lines, *self._outbox_lines()]))

    def _kpi_lines(self, status: KpiStatus) -> Iterator[str]:
        health, latest = status.health, status.latest
        if latest and latest.end:
            verdict = verdict_of(latest)
            yield f"{status.kpi}: {'Run failed' if health.failed else verdict.standing.label}"
            fit = "" if latest.r2 is None else f", R2 {latest.r2:.2f}"
            yield f"  Latest window ends {moment(latest.end, self.zone)}: {latest.ranking_status}{fit}"
        else:
            yield f"{status.kpi}: {'Run failed' if health.failed else 'No result yet'}"
        if health.last_run:
            outcome = "failed" if health.failed else f"took {health.duration_seconds:,.0f} s"
            yield f"  Last run {moment(health.last_run, self.zone)} {outcome}"
        if health.trouble:
            yield f"  {health.trouble}"
        if health.last_success and health.last_success != health.last_run:
            yield f"  Last success {moment(health.last_success, self.zone)}"
        for found in status.findings:
            yield f"  {'Acknowledged' if found.acknowledged else 'Open'} {found.id}: {found.headline}"

    def _outbox_lines(self) -> Iterator[str]:
        if self.n_waiting:
            yield f"Outbox: {count(self.n_waiting, 'digest')} waiting"
        for letter in {letter.recipient: letter for letter in self.letters if letter.error}.values():
            yield f"{'Refused' if letter.refused else 'Not yet sent'}, {letter.recipient}: {letter.error}"


def _as_dict(status: KpiStatus) -> dict[str, Any]:
    window = status.latest and status.latest.model_dump(include={"end", "ranking_status", "rows", "r2"})
    shown = {"id", "kind", "tags", "state", "acknowledged", "raised", "headline"}
    findings = [found.model_dump(include=shown) for found in status.findings]
    return {"latest": window, **asdict(status.health), "findings": findings}


def read_status(config: Config) -> Status:
    if not store_exists(config):
        return Status(config.timezone, [KpiStatus(kpi, Health()) for kpi in config.kpis], [])
    with open_store(config) as store:
        health, recipients = store.health.by_kpi(), all_recipients(config)
        kpis = [KpiStatus(kpi, health.get(kpi, Health()), store.latest_summary(kpi)) for kpi in config.kpis]
        waiting = store.outbox.waiting_since(recipients)
        return Status(config.timezone, kpis, store.outbox.letters(recipients), len(waiting))
