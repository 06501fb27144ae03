"""What lies between the sources and the analysis: each KPI's table, from a cache that is kept up to date."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.errors import DataError, UsageError
from plantrank.ingest.freshness import Freshness
from plantrank.ingest.names import TagNames
from plantrank.ingest.selection import Selection, searched_sources, select_tags
from plantrank.ingest.sources import Sources
from plantrank.ingest.weekly_tables import KpiTables
from plantrank.store.cache.folder import CacheFolder, DamagedCacheError
from plantrank.store.cache.reader import SampleCache
from plantrank.store.cache.series import times
from plantrank.store.cache.tables import TableCache
from plantrank.store.cache.writer import CacheWriter, writing
from plantrank.store.owner import claim_state
from plantrank.table.spans import DAY, Span, as_time, micros, without
from plantrank.table.table import Table, check_size
from plantrank_connectors.errors import TagError

Answer = TypeVar("Answer")

_MOST_NOTES = 20


class PlantData:
    """KPIs that are synced in turn share what the sources said. Syncing one again asks afresh."""

    def __init__(self, config: Config) -> None:
        claim_state(config)
        self._config = config
        self._folder = CacheFolder(config.state_path / "cache")
        self._tables = TableCache(self._folder.path / "tables")
        self._sources = Sources(config)
        self._asked: dict[str, tuple[datetime, datetime]] = {}
        self._snapshot: SampleCache | None = None  # as this object last wrote it
        self._extents: dict[tuple[str, str], Span | None] = {}  # by KPI and historian
        self._names: tuple[list[str], TagNames] | None = None

    def sync(self, kpi: str, start: datetime, end: datetime, *, refresh: bool = False) -> None:
        """Make the cache whole for a table over [start, end). Only this and `survey` ask the sources."""
        before = self._asked.get(kpi)
        if before and not (start < before[0] and end == before[1]):  # unless it only reaches further back
            self._sources, self._asked = Sources(self._config), {}
        self._asked[kpi] = start, end
        self._snapshot = None
        with writing(self._folder) as cache:
            self._sources.follow_renames(cache)
            selection = self._select_afresh(cache, kpi, thorough=refresh)
            check_size((end - start) // selection.spec.interval, len(selection.addresses))
            tables = KpiTables(self._config, kpi, selection, cache, self._tables)
            for source, tags in selection.by_source().items():
                span = tables.wanted(source, start, end)
                self._extents[kpi, source] = self._sources.pull(
                    cache, source, tags, span, refresh=refresh, window=micros(self._config.kpis[kpi].window)
                )
        self._snapshot = cache
        spec = selection.spec
        essential = spec.raw_tags([spec.names[0], *(condition.tag for condition in spec.running)])
        if refusals := self._refusals(selection.by_source(essential)):
            raise refusals[0].with_traceback(None)

    def _refusals(self, by_source: Mapping[str, Iterable[str]]) -> list[TagError]:
        refused = self._sources.refusals
        found = (refused[source].get(tag) for source, tags in by_source.items() for tag in tags)
        return list(filter(None, found))

    def survey(self, source: str) -> tuple[list[str], tuple[str, ...]]:
        """Ask a source, needed or not, for its tags. Gives all that are known, and its broken files."""
        self._snapshot = None
        with writing(self._folder) as cache:
            self._sources.follow_renames(cache)
            self._sources.update_tags(cache, source, thorough=True)
            self._sources.require([source])
            inbox = cache.inbox(source)
            return list(cache.catalog(source) or {}), inbox.problems if inbox else ()

    def table(self, kpi: str, start: datetime, end: datetime) -> Table:
        """The rows that start in [start, end), from the cache alone, and from no sample after `end`."""

        def build(cache: SampleCache) -> Table:
            selection = self._select(cache, kpi)
            check_size((end - start) // selection.spec.interval, len(selection.addresses))
            tables = KpiTables(self._config, kpi, selection, cache, self._tables)
            _require_whole(cache, tables, start, end)
            return tables.table(start, end)

        if start >= end:
            raise UsageError("the start of a table must be before its end")
        table = self._reading(build)
        window_start = self._config.clock.shift(end, self._config.kpis[kpi].window, -1)
        return replace(table, notes=table.notes + self.notes(kpi, max(start, window_start), end))

    def notes(self, kpi: str, start: datetime, end: datetime) -> tuple[str, ...]:
        """The KPI's tags and files that cannot be read, and what was left out of this span's."""

        def gather(cache: SampleCache) -> list[str]:
            by_source = self._select(cache, kpi).by_source()
            notes = [str(refusal) for refusal in self._refusals(by_source)]
            for inbox in filter(None, map(cache.inbox, by_source)):
                notes += inbox.problems
                for receipt in inbox.receipts.values():
                    if receipt.problems and receipt.span[0] < micros(end) and micros(start) < receipt.span[1]:
                        notes += receipt.problems
            return notes

        notes = self._reading(gather)
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES:,} more problems are not shown."]
        return tuple(notes)

    def extent(self, kpi: str) -> tuple[datetime, datetime] | None:
        """The first and last sample of the KPI's tags in the target's source. The last says if it lags."""

        def measure(cache: SampleCache) -> list[Span | None]:
            selection = self._select(cache, kpi)
            inputs = selection.spec.raw_tags([self._config.kpis[kpi].target])
            sources = {selection.addresses[name][0].source for name in inputs}
            return [
                self._extents.get((kpi, source)) or _cached_extent(cache, source, tags)
                for source, tags in selection.by_source().items()
                if source in sources
            ]

        extents = self._reading(measure)
        found = [extent for extent in extents if extent]
        if len(found) < len(extents):
            return None
        return as_time(max(first for first, _ in found)), as_time(min(last for _, last in found))

    def freshness(self, kpi: str) -> Freshness:
        extent, spec = self.extent(kpi), self._reading(lambda cache: self._select(cache, kpi)).spec
        is_lab = any(spec.settings(tag).kind == "lab" for tag in spec.raw_tags(spec.names[:1]))
        return Freshness(self._config, kpi, extent and extent[1], is_lab)

    def revision(self) -> int:
        """Grows whenever the cached samples really change."""
        return self._reading(lambda cache: cache.manifest.revision)

    def changed_since(self, kpi: str, revision: int) -> datetime | None:
        """The earliest time at which a sample of the KPI's tags came, went or changed after `revision`."""

        def earliest(cache: SampleCache) -> int | None:
            since = revision if revision <= cache.manifest.revision else 0  # or the cache was started anew
            by_source = self._select(cache, kpi).by_source()
            changes = (cache.changed_since(source, tags, since) for source, tags in by_source.items())
            return min((time for time in changes if time is not None), default=None)

        time = self._reading(earliest)
        return None if time is None else as_time(time)

    def prune(self, before: datetime) -> None:
        """Remove what no table from `before` on needs, but only samples that a historian can supply again."""
        with writing(self._folder) as cache:
            needed_from = dict.fromkeys(self._config.sources, micros(before))
            for kpi in self._config.kpis:
                with suppress(UsageError):  # then no table of it can be made
                    tables = KpiTables(self._config, kpi, self._select(cache, kpi), cache, self._tables)
                    for source in tables.selection.by_source():
                        needed_from[source] = min(
                            needed_from[source], tables.wanted(source, before, before)[0]
                        )
            for source, time in needed_from.items():
                if not (cache.source(source).inbox or cache.source(source).discards_history):
                    cache.forget(source, time)
        self._tables.forget(as_time(min(needed_from.values())))
        self._snapshot = cache

    def _reading(self, read: Callable[[SampleCache], Answer]) -> Answer:
        """Another process's commit may delete a file of the snapshot: then start over on the new one."""
        while True:
            cache = self._snapshot or SampleCache(self._folder)
            try:
                return read(cache)
            except DamagedCacheError:
                if self._folder.manifest().generation == cache.manifest.generation:
                    raise
                self._snapshot = None

    def _tag_names(self, cache: SampleCache) -> TagNames:
        files = [cache.source(source).catalog for source in self._config.sources]
        if not self._names or self._names[0] != files:
            catalogs = {source: cache.catalog(source) or {} for source in self._config.sources}
            self._names = files, TagNames(catalogs, self._config.tags)
        return self._names[1]

    def _select(self, cache: SampleCache, kpi: str) -> Selection:
        return select_tags(self._config, kpi, self._tag_names(cache))

    def _select_afresh(self, cache: CacheWriter, kpi: str, *, thorough: bool) -> Selection:
        """Ask the sources that the KPI may need for their tags. A failure counts only in a needed one."""

        def ask(sources: Iterable[str], *, thorough: bool) -> None:
            for source in sorted(sources):
                self._sources.update_tags(cache, source, thorough=thorough)

        try:
            ask(self._select(cache, kpi).by_source().keys() | self._searched(cache, kpi), thorough=thorough)
            selection = self._select(cache, kpi)
        except UsageError:
            ask(self._config.sources, thorough=True)
            try:
                selection = self._select(cache, kpi)
            except UsageError as error:
                raise self._sources.explain(error, cache) from None
        unknown = [source for source in self._searched(cache, kpi) if cache.catalog(source) is None]
        self._sources.require([*selection.by_source(), *unknown])
        return selection

    def _searched(self, cache: SampleCache, kpi: str) -> set[str]:
        return searched_sources(self._config, kpi, self._tag_names(cache))


def _cached_extent(cache: SampleCache, source: str, tags: list[str]) -> Span | None:
    """One mistyped year in a file must not hide that the files have stopped coming."""
    extent, now = cache.extent(source, tags), micros(utc_now())
    if extent is None or not extent[0] < now < extent[1] - DAY:
        return extent
    latest = cache.read(source, tags, (now, now + 1)).values()
    return extent[0], max(int(times(series)[-1]) for series in latest if series.num_rows)


def _require_whole(cache: SampleCache, tables: KpiTables, start: datetime, end: datetime) -> None:
    for source, tags in tables.selection.by_source().items():
        wanted = [tables.wanted(source, start, end)]
        for tag in () if cache.source(source).inbox else tags:
            if missing := without(wanted, cache.tag(source, tag).answered):
                raise DataError(
                    f"{tag!r} has not been pulled from source {source} for "
                    f"{as_time(missing[0][0]):%Y-%m-%d %H:%M} to {as_time(missing[-1][1]):%Y-%m-%d %H:%M} UTC"
                )
