"""A KPI's table from the cache, built a calendar week at a time so that finished weeks can be kept.

A week's rows follow from the settings and from the samples up to a day after it, or up to the table's
end if that is sooner. So a table is the same whichever weeks were kept, and whatever ran before it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from plantrank.config.plant import Config
from plantrank.ingest.names import Address
from plantrank.ingest.selection import Selection
from plantrank.store.cache.format import Entry
from plantrank.store.cache.reader import SampleCache
from plantrank.store.cache.series import Series, as_samples, times
from plantrank.store.cache.tables import TableCache
from plantrank.store.cache_key import cache_key
from plantrank.table.build import TableSpec, build_table, lead_time, needed_tags
from plantrank.table.joining import join_tables
from plantrank.table.spans import Span, micros
from plantrank.table.table import COUNT_FIELDS, Table
from plantrank.table.timelines import SourceSamples
from plantrank_connectors.samples import TagInfo

SAMPLES_AT_ONCE = 2_500_000  # a week with more is built a few columns at a time

_LOOK_AHEAD = timedelta(days=1)  # a counter's or a linear tag's last rows need its next sample


@dataclass
class KpiTables:
    config: Config
    kpi: str
    selection: Selection
    samples: SampleCache
    kept: TableCache

    def wanted(self, source: str, start: datetime, end: datetime) -> Span:
        """The span of this source's samples that `table` reads."""
        return self._span(source, self._chunk_start(start), end)

    def table(self, start: datetime, end: datetime) -> Table:
        chunks = [self._chunk(first, last, end) for first, last in self._chunk_bounds(start, end)]
        table = replace(join_tables(chunks).between(start, end), interval=self.selection.spec.interval)
        tags = {name: replace(facts, source=self._source_of(name)) for name, facts in table.tags.items()}
        table = replace(table, tags=tags)
        # A tag that was created later must not alter the tables of earlier windows.
        return table.without([name for name in self.selection.by_pattern if not self._exists(name, end)])

    def _source_of(self, name: str) -> str | None:
        """Of a formula, that of its first input."""
        return next(iter(self.selection.by_source(self.selection.spec.raw_tags([name]))), None)

    @cached_property
    def _chunk_length(self) -> timedelta:
        interval, week = self.selection.spec.interval, timedelta(weeks=1)
        return week if interval <= timedelta(days=1) else interval * -(-week // interval)

    @cached_property
    def _lead_time(self) -> timedelta:
        return lead_time(self.selection.spec)

    def _chunk_start(self, time: datetime) -> datetime:
        return self.config.clock.floor(time, self._chunk_length)

    def _chunk_bounds(self, start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
        first = self._chunk_start(start)
        while first < end:
            last = self._chunk_start(first + 1.5 * self._chunk_length)
            yield first, min(last, end)
            first = last

    def _span(self, source: str, start: datetime, end: datetime) -> Span:
        """With `stamp = "end"`, the sample at `end` describes the last row."""
        return micros(start - self._lead_time), micros(end) + (self.config.sources[source].stamp == "end")

    def _exists(self, name: str, end: datetime) -> bool:
        by_source = self.selection.by_source(self.selection.spec.raw_tags([name]))
        extents = {source: self.samples.extent(source, tags) for source, tags in by_source.items()}
        return any(found and found[0] < self._span(source, end, end)[1] for source, found in extents.items())

    def _chunk(self, start: datetime, end: datetime, table_end: datetime) -> Table:
        until = min(end + _LOOK_AHEAD, table_end)
        entries = [
            entry
            for source, tags in self.selection.by_source().items()
            for entry in self.samples.entries(source, tags, self._span(source, start, until)).values()
        ]
        places = [[(entry.file, entry.offset) for entry in of_tag] for of_tag in entries]
        key = cache_key(self._recipe, start, end, until, places)
        finished = until == end + _LOOK_AHEAD
        table = self.kept.get(self.kpi, start, key) if finished else None
        if table is None:
            table = self._build(start, until, [entry for of_tag in entries for entry in of_tag])
            table = table.between(start, end)
            if finished:
                self.kept.keep(self.kpi, start, key, table)
        return table

    @cached_property
    def _recipe(self) -> str:
        """Everything but the samples that a chunk follows from."""
        stamps = [self.config.sources[source].stamp for source in self.selection.by_source()]
        return cache_key(self.selection.spec, self.selection.addresses, self._infos, stamps, SAMPLES_AT_ONCE)

    @cached_property
    def _infos(self) -> dict[str, TagInfo]:
        infos = {}
        for name, addresses in self.selection.addresses.items():
            known = ((self.samples.catalog(str(source)) or {}).get(tag) for source, tag in addresses)
            infos[name] = TagInfo(name, *next(filter(None, known), ()))
        return infos

    def _build(self, start: datetime, until: datetime, entries: Sequence[Entry]) -> Table:
        whole = self.selection.spec
        if all(entry.last < micros(start - self._lead_time) for entry in entries):
            # Alone, each tag's last sample would pass for a setpoint. But every tag has fallen silent.
            return build_table([], whole, start, until)
        parts: Iterable[tuple[TableSpec, dict[str, Series]]]
        if sum(entry.rows for entry in entries) <= SAMPLES_AT_ONCE:
            parts = [(whole, self._read(needed_tags(whole), start, until))]
        else:
            parts = self._few_columns_at_a_time(start, until)
        return _side_by_side(
            [build_table(self._as_sources(found), spec, start, until) for spec, found in parts]
        )

    def _few_columns_at_a_time(
        self, start: datetime, until: datetime
    ) -> Iterator[tuple[TableSpec, dict[str, Series]]]:
        """The first part has the target and the running filter."""
        whole = self.selection.spec
        spec = replace(whole, columns=whole.columns[:1])
        series_of = self._read(needed_tags(spec), start, until)
        for column in whole.columns[1:]:
            own = self._read(whole.raw_tags([column]), start, until)
            if sum(series.num_rows for series in (series_of | own).values()) > SAMPLES_AT_ONCE:
                yield spec, series_of
                series_of.clear()
                spec = replace(whole, target=None, columns=(), running=())
            spec = replace(spec, columns=(*spec.columns, column))
            series_of |= own
        yield spec, series_of

    def _read(self, names: Sequence[str], start: datetime, until: datetime) -> dict[str, Series]:
        found = {
            Address(source, tag): series
            for source, tags in self.selection.by_source(names).items()
            for tag, series in self.samples.read(source, tags, self._span(source, start, until)).items()
        }
        return {name: _spliced([found[at] for at in self.selection.addresses[name]]) for name in names}

    def _as_sources(self, series_of: Mapping[str, Series]) -> list[SourceSamples]:
        by_source: dict[str, dict[str, Series]] = {}
        for name, series in series_of.items():
            by_source.setdefault(str(self.selection.addresses[name][0].source), {})[name] = series
        return [
            SourceSamples(
                as_samples(own).drop_columns("origin"),
                {name: self._infos[name] for name in own},
                self.config.sources[source].stamp,
            )
            for source, own in by_source.items()
        ]


def _spliced(names: Sequence[Series]) -> Series:
    """A renamed tag: an earlier name counts until the first good sample of the name before it in the list."""
    series, *former = names
    for earlier in former:
        good = np.flatnonzero(series["good"].to_numpy())
        if len(good):
            earlier = earlier.slice(0, np.searchsorted(times(earlier), times(series)[good[0]]))
        after = np.searchsorted(times(series), times(earlier)[-1], side="right") if earlier.num_rows else 0
        series = pa.concat_tables([earlier, series.slice(after)])
    return series


def _side_by_side(parts: Sequence[Table]) -> Table:
    frames: dict[str, Any] = {
        name: pd.concat([getattr(part, name) for part in parts], axis=1) for name in ("frame", *COUNT_FIELDS)
    }
    seams = dict(parts[0].seams)
    for tag, seam in (item for part in parts[1:] for item in part.seams.items()):
        seams[tag] = replace(seams[tag], columns=seams[tag].columns + seam.columns) if tag in seams else seam
    tags = {name: facts for part in parts for name, facts in part.tags.items()}
    return replace(parts[0], tags=tags, seams=seams, **frames)
