"""Pulls from a historian what the cache lacks, in bounded pieces, each committed whole or not at all."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from plantrank.config.clock import utc_now
from plantrank.ingest.gaps import find_gaps
from plantrank.store.cache.format import Catalog, KnownTag
from plantrank.store.cache.series import Clearing, from_origin, in_content_order
from plantrank.store.cache.writer import CacheWriter
from plantrank.table.spans import (
    ALWAYS,
    DAY,
    HOUR,
    WEEK,
    Span,
    as_time,
    micros,
    union,
    week_of,
    week_start,
    within,
    without,
)
from plantrank_connectors.connector import Connector
from plantrank_connectors.samples import TagInfo, split_by_tag
from plantrank_connectors.settings import SourceContext, SourceSettings

PIECE_SAMPLES = 1_000_000  # aimed at, going by the piece before
PIECE_TAGS = 50
PIECE_WEEKS = 4

_NOT_READING = {"overlap", "timeout", "stamp", "password_env", "password_file", "renamed_from"}


def as_catalog(tags: Iterable[TagInfo]) -> Catalog:
    return {tag.name: KnownTag(tag.unit, tag.interpolation) for tag in tags}


@dataclass
class Historian:
    """One historian during one run."""

    connector: Connector
    settings: SourceSettings
    context: SourceContext
    _fresh: dict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))  # pulled in this run
    _listed: bool = False
    _listed_all: bool = False

    def update_tags(self, cache: CacheWriter, *, thorough: bool) -> None:
        """Add to the known tags. None is ever removed, so that a vanished tag can be reported."""
        if self._listed_all or (self._listed and not thorough):
            return
        source, record = self.context.name, cache.source(self.context.name)
        reading = f"{self.context.zone.key} {self.settings.model_dump_json(exclude=_NOT_READING)}"
        reading = hashlib.sha256(reading.encode()).hexdigest()[:16]
        ends = [tag.covered[-1][1] for tag in record.tags.values() if tag.covered]
        if thorough or not ends or reading != record.reading:
            tags, self._listed_all = self.connector.list_tags(), True
        else:
            tags = self.connector.list_recent_tags(as_time(max(ends)) - self.settings.overlap)
        if reading != record.reading:
            for tag in record.tags.values():
                tag.covered = []
        record.reading, self._listed = reading, True
        cache.keep_catalog(source, (cache.catalog(source) or {}) | as_catalog(tags))
        cache.commit()

    def pull(
        self,
        cache: CacheWriter,
        tags: Sequence[str],
        span: Span,
        *,
        refresh: bool,
        passed_over: Iterable[str],
        window: int,
    ) -> Span | None:
        """Make the cache whole for `span`. Gives the times of the tags' first and last sample.

        Gaps are asked for again while they lie in a `window` that ends now, or ended at the last pull.
        """
        source, now = self.context.name, micros(utc_now())
        extent = self.connector.extent(tags)
        cached = cache.extent(source, tags)
        if cached and (not extent or micros(extent[0]) > cached[0] + DAY):
            cache.source(source).discards_history = True
        if extent:
            first, last = map(micros, extent)
            # Nothing is asked, and so nothing is removed, from before what the source still holds.
            bounds = (first, min(max(last, cached[1] if cached else last), now) + 1)
            asked = (min(span[0], last), span[1])  # a last sample still holds after the source's end
            for (part, is_change), group in self._plan(cache, tags, asked, bounds, refresh, window).items():
                self._pull_span(cache, group, part, last if last <= now else None, is_change)
        for tag in (*tags, *passed_over):
            record = cache.tag(source, tag)
            record.answered = union([*record.answered, span])
        cache.commit()
        cached = cache.extent(source, tags)
        if not extent:
            return cached
        # A sample dated in the future says nothing of how far the source has come.
        return min(first, cached[0] if cached else first), last if last <= now or not cached else cached[1]

    def _plan(
        self, cache: CacheWriter, tags: Sequence[str], span: Span, bounds: Span, refresh: bool, window: int
    ) -> dict[tuple[Span, bool], list[str]]:
        """The tags to ask for each span, and whether what comes could alter a table already made."""
        plan = defaultdict(list)
        gaps = self._gaps(cache, tags, (max(span[0], bounds[0]), span[1]), window)
        for tag in tags:
            record = cache.tag(self.context.name, tag)
            overlap = micros(self.settings.overlap)
            settled = [(start, (end - overlap) // HOUR * HOUR) for start, end in record.covered]
            missing = without([span], self._fresh[tag] + ([] if refresh else without(settled, gaps[tag])))
            asked_until = record.answered[-1][1] if record.answered else ALWAYS[0]
            never_used = without(within(missing, (ALWAYS[0], asked_until)), record.answered)
            for parts, is_change in ((never_used, False), (without(missing, never_used), True)):
                for part in within(parts, bounds):
                    plan[part, is_change].append(tag)
        return plan

    def _gaps(
        self, cache: CacheWriter, tags: Sequence[str], span: Span, window: int
    ) -> dict[str, list[Span]]:
        records = {tag: cache.tag(self.context.name, tag) for tag in tags}
        until = min(max((one.covered[-1][1] for one in records.values() if one.covered), default=0), span[1])
        recent = (max(until - window, span[0]), until)
        unseen = [tag for tag in tags if records[tag].covered and without([recent], self._fresh[tag])]
        return find_gaps(cache, self.context.name, unseen, recent)

    def _pull_span(
        self, cache: CacheWriter, tags: list[str], span: Span, last: int | None, is_change: bool
    ) -> None:
        """A first day shows how dense the samples are; then come whole weeks, as the cache keeps them."""
        start, end, n_tags = span[0], span[0] + DAY, PIECE_TAGS
        while start < span[1]:
            piece, most = (start, min(end, span[1])), 0.0
            for at in range(0, len(tags), n_tags):
                group = tags[at : at + n_tags]
                most = max(most, self._pull_piece(cache, group, piece, is_change) / len(group))
                self._mark_pulled(cache, group, (span[0], piece[1]), last)
                cache.commit()
            weekly = max(most * WEEK / (piece[1] - start), 1)
            n_tags = int(min(max(PIECE_SAMPLES / weekly, 1), PIECE_TAGS))
            # After a gap in the data its density is unknown.
            n_weeks = int(min(max(PIECE_SAMPLES / weekly / n_tags, 1), PIECE_WEEKS)) if most > 1 else 1
            start, end = piece[1], week_start(week_of(piece[1]) + n_weeks)

    def _pull_piece(self, cache: CacheWriter, tags: list[str], piece: Span, is_change: bool) -> int:
        samples = self.connector.read(tags, as_time(piece[0]), as_time(piece[1]))
        found = split_by_tag(from_origin(in_content_order(samples), 0))
        cleared = {tag: [Clearing(piece)] for tag in tags}
        cache.put(self.context.name, found, cleared, is_change=is_change)
        return int(samples.num_rows)

    def _mark_pulled(self, cache: CacheWriter, tags: list[str], span: Span, last: int | None) -> None:
        """What lies after the source's last sample stays open: a lagging source is asked again."""
        source = self.context.name
        if last is None:
            last = (cache.extent(source, tags) or ALWAYS[:1])[-1]
        covered = (span[0], min(span[1], last + 1))
        for tag in tags:
            record = cache.tag(source, tag)
            record.covered = union([*record.covered, covered])
            self._fresh[tag] = union([*self._fresh[tag], covered])
