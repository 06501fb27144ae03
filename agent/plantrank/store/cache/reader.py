"""The sample cache, as one commit left it. Reading takes no lock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import pyarrow as pa

from plantrank.store.cache.folder import CacheFolder
from plantrank.store.cache.format import (
    NO_ENTRY,
    ROW_GROUP,
    Catalog,
    Entry,
    Inbox,
    Page,
    SourceRecord,
    TagRecord,
)
from plantrank.store.cache.series import NO_SERIES, Series, times, with_previous
from plantrank.table.arrays import Integers
from plantrank.table.spans import ALWAYS, Span, week_of, within

Key = TypeVar("Key")


class SampleCache:
    def __init__(self, folder: CacheFolder) -> None:
        self.folder = folder
        self.manifest = folder.manifest()

    def source(self, source: str) -> SourceRecord:
        return self.manifest.sources.get(source) or SourceRecord()

    def tag(self, source: str, tag: str) -> TagRecord:
        return self.source(source).tags.get(tag) or TagRecord()

    def catalog(self, source: str) -> Catalog | None:
        """Every tag that the source has ever named, or None if it has never answered."""
        file = self.source(source).catalog
        return self.folder.document(file, Catalog) if file else None

    def inbox(self, source: str) -> Inbox | None:
        """None for a historian."""
        file = self.source(source).inbox
        return self.folder.document(file, Inbox) if file else None

    def page(self, source: str, week: int) -> Page:
        named = self.source(source).pages.get(week)
        return self.folder.document(named[0], Page) if named else {}

    def extent(self, source: str, tags: Iterable[str]) -> tuple[int, int] | None:
        """The times of the first and last cached sample of these tags."""
        ends = [
            (self.page(source, weeks[0][0])[tag].first, self.page(source, weeks[-1][1] - 1)[tag].last)
            for tag in tags
            if (weeks := self.tag(source, tag).weeks)
        ]
        return (min(first for first, _ in ends), max(last for _, last in ends)) if ends else None

    def entries(self, source: str, tags: Iterable[str], span: Span) -> dict[str, list[Entry]]:
        """What `read` opens. Files never change, so equal entries mean equal samples."""
        first_week = week_of(span[0])
        pages = [self.page(source, week) for week in range(first_week, week_of(span[1] - 1) + 1)]
        found = {}
        for tag in tags:
            entries = [
                entry for page in pages if (entry := page.get(tag)) and entry.rows and entry.first < span[1]
            ]
            if not (entries and entries[0].first < span[0]):
                for _, end in within(self.tag(source, tag).weeks, (ALWAYS[0], first_week))[-1:]:
                    entries.insert(0, self.page(source, end - 1)[tag])
            found[tag] = entries
        return found

    def read(self, source: str, tags: Iterable[str], span: Span) -> dict[str, Series]:
        """Each tag's samples in `span`, and its last one before."""
        entries = self.entries(source, tags, span)
        loaded = dict(self._load({entry: entry for of_tag in entries.values() for entry in of_tag}))
        return {
            tag: pa.concat_tables([with_previous(loaded[entry], span) for entry in of_tag] or [NO_SERIES])
            for tag, of_tag in entries.items()
        }

    def good_times(self, source: str, tags: Iterable[str], week: int) -> Iterator[tuple[str, Integers]]:
        """The times of each tag's good samples in one week. It reads no values."""
        page = self.page(source, week)
        for tag, series in self._load({tag: page.get(tag, NO_ENTRY) for tag in tags}, ("time", "good")):
            yield tag, times(series)[series["good"].to_numpy()]

    def changed_since(self, source: str, tags: Iterable[str], revision: int) -> int | None:
        """The earliest time at which a later revision changed these tags."""
        wanted, pages = set(tags), self.source(source).pages
        for week in sorted(week for week, (_, written) in pages.items() if written > revision):
            page = self.page(source, week)
            changes = [change for tag in wanted if tag in page for change in page[tag].changes]
            if later := [time for made, time in changes if made > revision]:
                return min(later)
        return None

    def _load(
        self, entries: Mapping[Key, Entry], columns: Sequence[str] = NO_SERIES.column_names
    ) -> Iterator[tuple[Key, Series]]:
        """Opens each file once, one at a time, and reads only the row groups that are needed."""
        by_file: dict[str, dict[Key, Entry]] = defaultdict(dict)
        for key, entry in entries.items():
            by_file[entry.file][key] = entry
        yield from ((key, NO_SERIES) for key in by_file.pop("", ()))
        for file, found in by_file.items():
            groups = sorted({group for entry in found.values() for group in _row_groups(entry)})
            rows = self.folder.row_groups(file, groups, columns)
            for key, entry in found.items():
                group, offset = divmod(entry.offset, ROW_GROUP)
                yield key, rows.slice(groups.index(group) * ROW_GROUP + offset, entry.rows)


def _row_groups(entry: Entry) -> range:
    return range(entry.offset // ROW_GROUP, (entry.offset + entry.rows - 1) // ROW_GROUP + 1)
