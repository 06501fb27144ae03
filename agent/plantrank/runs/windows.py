"""Judges a KPI's windows in time order: builds their tables, follows the findings, and measures them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from threadpoolctl import threadpool_limits

from plantrank.analysis.measurement import Job, Measurement
from plantrank.analysis.players import check_tags
from plantrank.config.clock import AN_INSTANT
from plantrank.config.plant import Config
from plantrank.findings.baseline import BaselineCalendar
from plantrank.findings.case import Case
from plantrank.findings.life import Moment
from plantrank.findings.memory import Memory, remembered
from plantrank.findings.reference import dead_tags, outside, read
from plantrank.findings.verdict import Judged
from plantrank.findings.watch import habits_start, judge, window_ending
from plantrank.findings.wording import Wording
from plantrank.ingest.plant_data import PlantData
from plantrank.runs.measuring import Measuring
from plantrank.runs.references import References
from plantrank.runs.remedies import with_remedies
from plantrank.store.store import Store
from plantrank.table.prepare import prepare
from plantrank.table.table import Table
from plantrank_reports.result import Finding, Result

_BATCH = 16
_REMEDIES_EVERY = 7  # steps
_DAYS_BETWEEN_LOOKS, _MOST_LOOKS = 7, 60  # at time that no run has covered


@dataclass(frozen=True)
class Outcome:
    result: Result
    memory: dict[str, Any]  # to store with the result: the next window starts from it


def history_start(config: Config, kpi: str, end: datetime, store: Store) -> datetime:
    """The earliest time that judging the window which ends at `end` can need."""
    settings, clock = config.kpis[kpi], config.clock
    memory = _memory_for(config, kpi, end, _stored_memory(store, kpi, end), store)
    baseline_start = clock.floor(
        BaselineCalendar(settings, clock).earliest(memory.baseline), settings.interval
    )
    first = min([end, *_skipped(config, kpi, memory, end)])
    return min(baseline_start, habits_start(window_ending(first, settings, clock).start, settings, clock))


@dataclass
class WindowSeries:
    """One KPI's windows. Its samples must not change while this lasts."""

    config: Config
    kpi: str
    data: PlantData
    store: Store
    measuring: Measuring

    def outcomes(self, ends: Sequence[datetime]) -> Iterator[Outcome]:
        """Windows are judged one by one, and then measured a batch at a time, in parallel."""
        memory = _stored_memory(self.store, self.kpi, ends[0])
        for first in range(0, len(ends), _BATCH):
            batch = []
            with threadpool_limits(1):  # sums in another order would give other last digits
                for end in ends[first : first + _BATCH]:
                    judged, history, memory = self.judged(end, self._caught_up(memory, end))
                    batch.append((judged, history, memory))
            measurements = self.measuring.all([judged.job for judged, _, _ in batch])
            for (judged, history, after), measurement in zip(batch, measurements, strict=True):
                yield Outcome(self._result(judged, history, measurement), after.model_dump(mode="json"))

    @cached_property
    def _references(self) -> References:
        return References(self.config, self.kpi, self.data, self.store, self.measuring)

    def _caught_up(self, memory: Memory | None, end: datetime) -> Memory | None:
        """Judges the weeks in which nobody ran it. A shift that began in them would pass for normal."""
        for look in _skipped(self.config, self.kpi, memory, end):
            assert memory
            judged, _, after = self.judged(look, memory)
            memory = after.unseen(memory, judged.fields["findings"])
        return memory

    def judged(self, end: datetime, previous: Memory | None) -> tuple[Judged, Table, Memory]:
        """All of a window but its ranking; the table that it was read with; and the next one's memory."""
        settings, clock = self.config.kpis[self.kpi], self.config.clock
        span, calendar = window_ending(end, settings, clock), BaselineCalendar(settings, clock)
        memory = _memory_for(self.config, self.kpi, end, previous, self.store)
        since = min(memory.end or span.start, end)
        raw = self.data.table(self.kpi, habits_start(span.start, settings, clock), end)
        check_tags(raw, settings, bool(self.config.shifts))
        first_sample = clock.floor((self.data.extent(self.kpi) or (end,))[0], settings.interval)
        periods = calendar.periods(memory.baseline, first_sample, end, since)
        learnt = self._references.learnt(periods)
        prepared, reference = prepare(raw, learnt.habits), learnt.reference
        table = prepared.table
        # What the baseline leaves out is no more usual for being recent.
        odd = [
            one
            for one in calendar.left_out + (reference.left_out if reference else [])
            if one.end <= span.end - calendar.day
        ]
        read_table = outside(table, odd)
        reading = read(read_table, 0, settings, reference, calendar.day, end)
        if dead := dead_tags(reading):
            reference = self._references.learnt(periods, dead).reference
            reading = read(read_table, 0, settings, reference, calendar.day, end)
        ran_for = int(table.between(since, end).running.sum()) * (table.interval or timedelta(0))
        moment = Moment(self.kpi, span, ran_for, Wording(table.target, table.tags, clock.zone.key))
        fixed = reference.usual if reference and calendar.configured(memory.baseline) else None
        past = memory.baseline.troubles, memory.excursions
        is_faulty = any(table.period(one.rows).end > since for one in prepared.faults)
        elsewhere = self._open_elsewhere(end) if is_faulty else []
        case = Case(prepared, reading, reference, settings, moment, since, *past, elsewhere, fixed)
        judgement = judge(case, memory.findings, raw)
        judgement.fields["findings"] = memory.as_told(judgement.fields["findings"])
        prior = learnt.reference and learnt.reference.structure
        job = Job.of(table, span, settings, prior=prior, shifts=self.config.shifts, zone=clock.zone.key)
        judged = Judged.of(case, judgement, job, learnt.shares, calendar.left_out)
        return judged, table, memory.after(judgement.followed, span, table.target)

    def _open_elsewhere(self, end: datetime) -> list[Finding]:
        """The other KPIs' open findings, as of their last window up to `end`."""
        others = (kpi for kpi in self.config.kpis if kpi != self.kpi)
        memories = (_stored_memory(self.store, kpi, end + AN_INSTANT) for kpi in others)
        return [one.finding for memory in memories if memory for one in memory.findings]

    def _result(self, judged: Judged, history: Table, measurement: Measurement) -> Result:
        result = judged.result(measurement, self.store.acknowledged(self.kpi))
        if result.ranking_status != "weak_model":
            return result
        # On the same rows for some runs together, so that they are measured only once.
        step = self.config.kpis[self.kpi].step
        end = self.config.clock.floor(
            judged.window.end, min(_REMEDIES_EVERY * step, max(step, timedelta(days=7)))
        )
        return with_remedies(result, judged.job, history, self.measuring, end)


def _skipped(config: Config, kpi: str, memory: Memory | None, end: datetime) -> list[datetime]:
    """The ends of windows, a week apart, between the one that left this memory and `end`."""
    if not (memory and memory.end):
        return []
    settings = config.kpis[kpi]
    day = BaselineCalendar(settings, config.clock).day
    week = _DAYS_BETWEEN_LOOKS * day
    n_looks = min((end - memory.end - day) // week, _MOST_LOOKS)
    return [config.clock.floor(end - back * week, settings.interval) for back in range(n_looks, 0, -1)]


def _stored_memory(store: Store, kpi: str, end: datetime) -> Memory | None:
    previous = store.memory_before(kpi, end)
    return Memory.model_validate(previous) if previous else None


def _memory_for(config: Config, kpi: str, end: datetime, previous: Memory | None, store: Store) -> Memory:
    settings, clock = config.kpis[kpi], config.clock
    accepted = store.rebaselined_at(kpi, end)
    return remembered(
        previous, window_ending(end, settings, clock), accepted, BaselineCalendar(settings, clock)
    )
