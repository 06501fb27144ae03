"""Brings one KPI's stored windows up to date.

Each window is judged from the memory of the one before it. So once a window is added or judged again,
every later one is judged again too, and the store reads as if they had all been run in order.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256

from plantrank.analysis.measurement import VERSION
from plantrank.config.delivery import KpiDelivery
from plantrank.config.plant import Config
from plantrank.errors import DataError
from plantrank.ingest.freshness import Freshness
from plantrank.ingest.plant_data import PlantData
from plantrank.publish.report_files import rewrite_withdrawn_reports, withdraw_report, write_report
from plantrank.runs.executor import Executor
from plantrank.runs.measuring import Measuring
from plantrank.runs.windows import WindowSeries, history_start
from plantrank.store.health import Attempt
from plantrank.store.outbox import Audience
from plantrank.store.store import Store
from plantrank_reports.formats import period
from plantrank_reports.result import Result


@dataclass
class KpiRun:
    config: Config
    kpi: str
    data: PlantData
    store: Store
    executor: Executor
    audience: Audience
    on_window: Callable[[int, int], None]  # done, and to do in all
    outcome: Attempt = field(default_factory=Attempt)

    def pull(self, ends: Sequence[datetime], *, refresh: bool = False) -> Freshness:
        """Fetch what these windows need, and what any stored window needs that has to be judged again."""
        last = max([ends[-1], *(entry.window_end for entry in self.store.entries(self.kpi, newest=1))])
        synced_from = None
        while True:
            outdated = [entry.window_end for entry in self.store.entries(self.kpi) if entry.outdated]
            start = history_start(self.config, self.kpi, min([ends[0], *outdated]), self.store)
            if synced_from and synced_from <= start:
                extent = self.data.extent(self.kpi)
                return Freshness(self.config, self.kpi, extent and extent[1])
            self.data.sync(self.kpi, start, last, refresh=refresh and not synced_from)
            synced_from = start
            self._mark_changed_windows()

    def _mark_changed_windows(self) -> None:
        checked, revision = self.store.revision(self.kpi), self.data.revision()
        if checked != revision:
            changed = None if checked is None else self.data.changed_since(self.kpi, checked)
            self.store.advance_revision(self.kpi, revision, changed, fingerprint(self.config, self.kpi))

    def judge(self, ends: Sequence[datetime], *, refuse_empty: bool = False) -> Result:
        """Store these windows and give the last, with its report written. Call `pull` first."""
        to_judge = self._to_judge(ends)
        self.on_window(0, len(to_judge))
        if to_judge:
            self._judge_in_order(to_judge, ends[-1], refuse_empty)
        result = self.store.result(self.kpi, ends[-1])
        if refuse_empty:
            self._refuse_if_empty(result)
        self.store.announce(result, self.audience)
        write_report(self.config, self.store, self.kpi, ends[-1])
        rewrite_withdrawn_reports(self.config, self.store, self.kpi)
        return result

    def _to_judge(self, ends: Sequence[datetime]) -> list[datetime]:
        """From the first window that is missing or out of date, to the last."""
        stored, settings = self.store.entries(self.kpi), fingerprint(self.config, self.kpi)
        # The latest is cheap to judge again, and so takes up a `rebaseline` at once.
        current = {entry.window_end for entry in stored[:-1] if entry.fingerprint == settings}
        needed = {entry.window_end for entry in stored if entry.outdated} | (set(ends) - current)
        first = min(needed, default=None)
        return sorted(end for end in {*ends, *(one.window_end for one in stored)} if first and end >= first)

    def _judge_in_order(self, to_judge: list[datetime], asked: datetime, refuse_empty: bool) -> None:
        settings = fingerprint(self.config, self.kpi)
        measuring = Measuring(self.executor, self.store)
        outcomes = WindowSeries(self.config, self.kpi, self.data, self.store, measuring).outcomes(to_judge)
        for done, (end, outcome) in enumerate(zip(to_judge, outcomes, strict=True), 1):
            if refuse_empty and end == asked:
                self._refuse_if_empty(outcome.result)
            withdraw_report(self.config, self.kpi, end)
            self.store.save(outcome.result, outcome.memory, settings, self.audience, asked_for=end == asked)
            self.on_window(done, len(to_judge))

    def _refuse_if_empty(self, result: Result) -> None:
        if message := self.nothing_to_explain(result):
            raise DataError(message)

    def nothing_to_explain(self, result: Result) -> str | None:
        """Why, for an empty window or a constant target. A stop or a few lab values are no such fault."""
        if result.no_data_cause not in ("empty", "constant") or not (result.start and result.end):
            return None
        stopped = sum((stop.end - stop.start).total_seconds() for stop in result.stops)
        if stopped > (result.end - result.start).total_seconds() / 2:
            return None
        window = period(result.start, result.end, result.timezone)
        return f"{result.reason} The window is {window}{self.reach()}."

    def reach(self) -> str:
        """The end of a sentence that says when there are samples."""
        extent = self.data.extent(self.kpi)
        return f"; the source has samples for {period(*extent, self.config.timezone)}" if extent else ""


def fingerprint(config: Config, kpi: str) -> str:
    """Of all that a result depends on, apart from the samples and the windows before it."""
    settings = [
        VERSION,
        config.timezone,
        config.kpis[kpi].model_dump(exclude=set(KpiDelivery.model_fields)),
        {name: tag.model_dump() for name, tag in config.tags.items()},
        {name: source.stamp for name, source in config.sources.items()},
        # "1d" and "24h" are written out alike, yet differ on the days when the clocks change.
        [type(getattr(config.kpis[kpi], key)).__name__ for key in ("interval", "window", "step")],
    ]
    return sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()[:16]
