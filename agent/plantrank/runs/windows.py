"""Judges a KPI's windows in time order: builds their tables, measures them, and follows the findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from plantrank.analysis.measurement import Job, Measurement
from plantrank.analysis.players import Response
from plantrank.config.plant import Config
from plantrank.findings.baseline import BaselineCalendar
from plantrank.findings.departure import MIN_HISTORY
from plantrank.findings.judge import FUSED_WINDOWS, Judge, drift_measure, masked_shares, with_fused_opinion
from plantrank.findings.normal import Normal
from plantrank.findings.watch import (
    Memory,
    Window,
    follow,
    habits_start,
    moment_of,
    prepare_window,
    remembered,
    window_ending,
)
from plantrank.ingest.plant_data import PlantData
from plantrank.runs.measuring import Measuring
from plantrank.store.store import Store
from plantrank.table.prepare import prepare
from plantrank_reports.result import WEAK_R2, Result

_BATCH = 16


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


@dataclass
class WindowSeries:
    """One KPI's windows. Its samples must not change while this lasts."""

    config: Config
    kpi: str
    data: PlantData
    store: Store
    measuring: Measuring
    _normal: Normal | None = None

    def outcomes(self, ends: Sequence[datetime]) -> Iterator[Outcome]:
        """Windows are measured a batch at a time, in parallel, and judged one by one."""
        memory = _stored_memory(self.store, self.kpi, ends[0])
        for first in range(0, len(ends), _BATCH):
            windows = [self._window(end, memory) for end in ends[first : first + _BATCH]]
            measurements = self.measuring.all([window.job for window in windows])
            for window, measurement in zip(windows, measurements, strict=True):
                memory = _memory_for(self.config, self.kpi, window.span.end, memory, self.store)
                result, memory = self._judge(window, measurement, memory)
                yield Outcome(result, memory.model_dump(mode="json"))

    def _window(self, end: datetime, memory: Memory | None) -> Window:
        settings, clock = self.config.kpis[self.kpi], self.config.clock
        span = window_ending(end, settings, clock)
        raw = self.data.table(self.kpi, habits_start(span.start, settings, clock), end)
        return prepare_window(raw, span, settings, memory.response if memory else "plain")

    def _judge(self, window: Window, measurement: Measurement, memory: Memory) -> tuple[Result, Memory]:
        settings, clock = self.config.kpis[self.kpi], self.config.clock
        normal = self._baseline(window, memory)
        job, measurement = self._settle_response(window.job, measurement, memory.response, normal)
        name = drift_measure(settings, measurement)
        history = (
            self.measuring.trusted_shares(normal.jobs(job.response, name), name) if normal and name else []
        )
        moment, masked = moment_of(self.kpi, window, memory, clock), masked_shares(window.prepared, job.table)
        rate = (settings.window, settings.false_alerts_per_year)
        judge = Judge(job, measurement, normal, history, history, settings, moment, masked, *rate)
        result, memory = follow(window, judge, memory, self.store.acknowledged(self.kpi), clock)
        drifts = any(tracked.finding.moves for tracked in memory.findings)
        if normal and drifts and name == "asvim" and (fused := measurement.trusted_shares("fused")):
            jobs = normal.jobs(job.response, "fused")[-FUSED_WINDOWS:]
            result = with_fused_opinion(result, fused, self.measuring.trusted_shares(jobs, "fused"))
        return result, memory

    def _baseline(self, window: Window, memory: Memory) -> Normal | None:
        settings, clock = self.config.kpis[self.kpi], self.config.clock
        first_sample = clock.floor((self.data.extent(self.kpi) or (window.span.end,))[0], settings.interval)
        spans = BaselineCalendar(settings, clock).windows(memory.baseline, first_sample, window.span.start)
        if spans and not (self._normal and self._normal.spans == spans):
            table = prepare(self.data.table(self.kpi, spans[0].start, spans[-1].end)).table
            self._normal = Normal(table, spans, settings)
        return self._normal if spans else None

    def _settle_response(
        self, job: Job, measurement: Measurement, kept: Response, normal: Normal | None
    ) -> tuple[Job, Measurement]:
        """Keep the response in use, unless it is weak today and the baseline does not vouch for it."""
        if job.response != kept:
            job = replace(job, response=kept)
            (measurement,) = self.measuring.all([job])
        if measurement.better_response and normal and len(normal.spans) >= MIN_HISTORY:
            r2 = [
                one.shares["asvim"].r2 for one in self.measuring.all(normal.jobs(kept, "asvim")) if one.shares
            ]
            if r2 and np.median(r2) >= WEAK_R2:
                return job, measurement
        return self.measuring.best(job) if measurement.better_response else (job, measurement)


def _stored_memory(store: Store, kpi: str, end: datetime) -> Memory | None:
    previous = store.memory_before(kpi, end)
    return Memory.model_validate(previous) if previous else None


def _memory_for(config: Config, kpi: str, end: datetime, previous: Memory | None, store: Store) -> Memory:
    settings, clock = config.kpis[kpi], config.clock
    accepted = store.rebaselined_at(kpi, end)
    return remembered(
        previous, window_ending(end, settings, clock), accepted, BaselineCalendar(settings, clock)
    )
