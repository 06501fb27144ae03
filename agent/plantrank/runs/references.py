"""Learns a KPI's baseline, or takes what an earlier run learnt from the same samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from plantrank.analysis.days import day_length
from plantrank.analysis.measurement import Job
from plantrank.config.kpi import KpiSettings
from plantrank.config.plant import Config
from plantrank.findings.reference import Reference, learn_reference, within
from plantrank.ingest.plant_data import PlantData
from plantrank.model.stored import Stored
from plantrank.runs.measuring import Measuring
from plantrank.runs.rejudging import fingerprint
from plantrank.store.cache_key import cache_key
from plantrank.store.store import Store
from plantrank.table.prepare import Habits, prepare
from plantrank.table.table import Table
from plantrank_reports.result import Period

_FEWEST_DAYS = 18  # of running, in a baseline of four weeks or more
_RANKED_WINDOWS = 4
_FULL_ENOUGH = 0.5  # of the rows of the baseline's fullest window


class Learnt(Stored):
    revision: int = 0  # of the sample cache
    habits: Habits | None = None
    reference: Reference | None = None
    shares: list[dict[str, float]] = []  # of some of its windows


@dataclass
class References:
    config: Config
    kpi: str
    data: PlantData
    store: Store
    measuring: Measuring
    _kept: dict[str, Learnt] = field(default_factory=dict)

    def learnt(self, periods: list[Period], dead: Sequence[str] = ()) -> Learnt:
        if not periods:
            return Learnt()
        key = cache_key(
            self.kpi, fingerprint(self.config, self.kpi), [one.model_dump_json() for one in periods], dead
        )
        if key not in self._kept:
            self._kept = dict(list(self._kept.items())[-1:]) | {
                key: self._stored(key, periods) or self._learn(key, periods, dead)
            }
        return self._kept[key]

    def _stored(self, key: str, periods: list[Period]) -> Learnt | None:
        document = self.store.measurement(key)
        changed = document and self.data.changed_since(self.kpi, document["revision"])
        return (
            None
            if document is None or (changed and changed <= periods[-1].end)
            else Learnt.model_validate(document)
        )

    def _learn(self, key: str, periods: list[Period], dead: Sequence[str]) -> Learnt:
        settings, clock = self.config.kpis[self.kpi], self.config.clock
        start, end = (clock.floor(time, settings.interval) for time in (periods[0].start, periods[-1].end))
        prepared = prepare(self.data.table(self.kpi, start, max(end, start + settings.interval)))
        reference = learn_reference(
            prepared.table, periods, settings, day_length(settings.window, settings.interval), dead
        )
        if reference and reference.n_days < _FEWEST_DAYS:
            reference = None
        learnt = Learnt(
            revision=self.data.revision(),
            habits=prepared.habits,
            reference=reference,
            shares=self._shares(within(prepared.table, periods), reference, settings)
            if reference and not dead
            else [],
        )
        self.store.keep_measurement(key, learnt.model_dump(mode="json"))
        return learnt

    def _shares(self, table: Table, reference: Reference, settings: KpiSettings) -> list[dict[str, float]]:
        name, end = settings.ranked_by, reference.periods[-1].end
        n_windows = max(1, (end - reference.periods[0].start) // settings.window)
        spans = [
            Period(start=end - (idx + 1) * settings.window, end=end - idx * settings.window)
            for idx in range(n_windows)
        ]
        known = table.frame.index[table.running & table.frame[table.target].notna()]
        counts = np.array([np.ptp(known.searchsorted([span.start, span.end])) for span in spans])
        full = np.flatnonzero(counts >= _FULL_ENOUGH * counts.max())
        chosen = full[np.unique(np.linspace(0, len(full) - 1, _RANKED_WINDOWS).round().astype(int))]
        jobs = [
            Job.of(table, spans[idx], settings.only(name), prior=reference.structure, shares_only=True)
            for idx in chosen
        ]
        return [
            {player: score.value for player, score in measured.measures[name].items()}
            for measured in self.measuring.all(jobs)
            if measured.has_ranking
        ]
