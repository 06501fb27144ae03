"""Changes to the sample cache. Nothing counts until `commit`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from plantrank.store.cache.folder import CacheFolder, json_form
from plantrank.store.cache.format import (
    NO_ENTRY,
    Catalog,
    Entry,
    Inbox,
    Manifest,
    Page,
    SourceRecord,
    TagRecord,
)
from plantrank.store.cache.reader import SampleCache
from plantrank.store.cache.series import (
    NO_SERIES,
    Clearing,
    Series,
    as_samples,
    first_difference,
    merged,
    split_by_week,
)
from plantrank.table.spans import ALWAYS, union, week_of, week_start, within, without

_FILE_ROWS = 500_000


class CacheWriter(SampleCache):
    """It reads its own changes back before they are committed."""

    def __init__(self, folder: CacheFolder) -> None:
        super().__init__(folder)
        self._edited: dict[tuple[str, int], Page] = {}
        self._samples_changed = False
        self._trash: list[str] = []
        self._committed = json_form(Manifest).dump_json(self.manifest)

    def source(self, source: str) -> SourceRecord:
        return self.manifest.sources.setdefault(source, SourceRecord())

    def tag(self, source: str, tag: str) -> TagRecord:
        return self.source(source).tags.setdefault(tag, TagRecord())

    def page(self, source: str, week: int) -> Page:
        edited = self._edited.get((source, week))
        return super().page(source, week) if edited is None else edited

    def keep_catalog(self, source: str, catalog: Catalog) -> None:
        record = self.source(source)
        if catalog != self.catalog(source):
            record.catalog = self._replace_document(record.catalog, Catalog, catalog)

    def keep_inbox(self, source: str, inbox: Inbox) -> None:
        record = self.source(source)
        if inbox != self.inbox(source):
            record.inbox = self._replace_document(record.inbox, Inbox, inbox)

    def put(
        self,
        source: str,
        series_of: Mapping[str, Series],
        cleared: Mapping[str, Sequence[Clearing]],
        *,
        is_change: bool = True,
    ) -> None:
        """Remove each tag's `cleared` samples, then add these, over any at the same times.

        With `is_change` false, `changed_since` will not tell of it.
        """
        by_week: dict[int, dict[str, Series]] = defaultdict(dict)
        for tag, clearings in cleared.items():
            for start, end in union(clearing.span for clearing in clearings):
                for weeks in within(self.tag(source, tag).weeks, (week_of(start), week_of(end - 1) + 1)):
                    for week in range(*weeks):
                        by_week[week][tag] = NO_SERIES
        for tag, series in series_of.items():
            for week, part in split_by_week(series):
                by_week[week][tag] = part
        for week, new in by_week.items():
            self._put_week(source, week, new, cleared, is_change)

    def forget(self, source: str, before: int) -> None:
        """Drop the whole weeks before a time, but for each tag's latest, whose last sample still holds."""
        week = week_of(before)
        for tag, record in self.source(source).tags.items():
            old = [number for span in within(record.weeks, (ALWAYS[0], week)) for number in range(*span)]
            for number in old[:-1]:
                self._set_entry(source, number, tag, None)
            record.answered = within(record.answered, (week_start(week), ALWAYS[1]))
            record.covered = within(record.covered, (week_start(week), ALWAYS[1]))

    def commit(self) -> None:
        self.manifest.revision += self._samples_changed
        for (source, week), page in self._edited.items():
            pages = self.source(source).pages
            old_file, _ = pages.pop(week, ("", 0))
            if page:
                pages[week] = (self._replace_document(old_file, Page, page), self.manifest.revision)
            elif old_file:
                self._trash.append(old_file)
        self._edited, self._samples_changed = {}, False
        if json_form(Manifest).dump_json(self.manifest) != self._committed:
            self.manifest.generation += 1
            self.folder.commit(self.manifest, self._trash)
            self._trash, self._committed = [], json_form(Manifest).dump_json(self.manifest)

    def _put_week(
        self,
        source: str,
        week: int,
        new: Mapping[str, Series],
        cleared: Mapping[str, Sequence[Clearing]],
        is_change: bool,
    ) -> None:
        page = self.page(source, week)
        entries = {tag: page.get(tag, NO_ENTRY) for tag in new}
        batch: dict[str, Series] = {}
        changes = {}
        rows = 0
        for tag, old in self._load(entries):
            series = merged(old, new[tag], cleared.get(tag, ()))
            changed = first_difference(old, series)
            if changed is None and old["origin"].equals(series["origin"]):
                continue
            self._samples_changed |= changed is not None
            changes[tag] = entries[tag].changes
            if changed is not None and is_change:  # it hides every earlier change to a later time
                earlier = (change for change in changes[tag] if change[1] < changed)
                changes[tag] = (*earlier, (self.manifest.revision + 1, changed))
            batch[tag] = series
            if (rows := rows + series.num_rows) >= _FILE_ROWS:
                self._write(source, week, batch, changes)
                batch, rows = {}, 0
        self._write(source, week, batch, changes)

    def _write(self, source: str, week: int, batch: Mapping[str, Series], changes: Mapping[str, Any]) -> None:
        has_rows = any(series.num_rows for series in batch.values())
        file = self.folder.add_samples(self.manifest.generation + 1, as_samples(batch)) if has_rows else ""
        offset = 0
        for tag, series in batch.items():
            entry, stamps = NO_ENTRY._replace(changes=changes[tag]), series["time"]
            if rows := series.num_rows:
                entry = Entry(file, offset, rows, stamps[0].value, stamps[-1].value, changes[tag])
            self._set_entry(source, week, tag, entry)
            offset += rows

    def _set_entry(self, source: str, week: int, tag: str, entry: Entry | None) -> None:
        if (source, week) not in self._edited:
            self._edited[source, week] = dict(self.page(source, week))
        page, record = self._edited[source, week], self.tag(source, tag)
        old_file = page.pop(tag, NO_ENTRY).file
        if entry:
            page[tag] = entry
        if old_file and not any(other.file == old_file for other in page.values()):
            self._trash.append(old_file)
        this_week = [(week, week + 1)]
        record.weeks = (
            union(record.weeks + this_week) if entry and entry.rows else without(record.weeks, this_week)
        )

    def _replace_document(self, old_file: str, kind: Any, content: Any) -> str:
        if old_file:
            self._trash.append(old_file)
        return self.folder.add_document(self.manifest.generation + 1, kind, content)


@contextmanager
def writing(folder: CacheFolder) -> Iterator[CacheWriter]:
    """Commits at the end. After an error, what was not committed is dropped."""
    with folder.locked():
        writer = CacheWriter(folder)
        yield writer
        writer.commit()
