"""Measures windows on an executor, unless the store already has their measurements."""

from collections.abc import Sequence
from dataclasses import dataclass

from plantrank.analysis.measurement import Job, Measurement, measure
from plantrank.runs.executor import Executor
from plantrank.store.cache_key import cache_key
from plantrank.store.store import Store


@dataclass(frozen=True)
class Measuring:
    executor: Executor
    store: Store | None = None

    def all(self, jobs: Sequence[Job]) -> list[Measurement]:
        if self.store is None:
            return list(self.executor.map(measure, jobs))
        by_key = {cache_key(job.digest): job for job in jobs}
        kept = {key: self.store.measurement(key) for key in by_key}
        missing = [key for key, document in kept.items() if document is None]
        for key, measured in zip(
            missing, self.executor.map(measure, map(by_key.__getitem__, missing)), strict=True
        ):
            kept[key] = document = measured.model_dump(mode="json")
            self.store.keep_measurement(key, document)
        return [Measurement.model_validate(kept[cache_key(job.digest)]) for job in jobs]
