"""Rows to samples, for a row per sample (long) and for a column per tag (wide)."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from plantrank_connectors.cells import as_text, is_filled, make_samples, mark_untold, split_cells
from plantrank_connectors.remote import MAX_SAMPLES, MAX_TAGS, check_count
from plantrank_connectors.samples import Samples, TagInfo, join_samples
from plantrank_connectors.server import are_good
from plantrank_connectors.sql.dialects import ignores_padding, in_binary
from plantrank_connectors.sql.relation import Relation, is_not_blank
from plantrank_connectors.sql.times import TimeRange, to_utc


class Layout(ABC):
    def __init__(self, relation: Relation) -> None:
        self.relation = relation
        self.settings = relation.settings
        self.quality = relation.name_of("quality_column") if self.settings.quality_column else None

    @abstractmethod
    def list_tags(self, span: TimeRange) -> list[TagInfo]:
        """At least the tags with a sample in `span`."""

    @abstractmethod
    def known(self, tags: Sequence[str]) -> list[str]:
        """`tags`, less those that cannot be in this source. The other methods take only these."""

    @abstractmethod
    def times(self, tags: Sequence[str], span: TimeRange) -> list[sa.Select[Any]]:
        """Statements that together select the times of these tags' samples, and are quick to sort."""

    @abstractmethod
    def last_times(self, tags: Sequence[str], span: TimeRange, condition: Any) -> set[Any]:
        """The time, as stored, of each tag's last sample in `span` that meets `condition`."""

    @abstractmethod
    def fetch(self, tags: Sequence[str], span: TimeRange, *conditions: Any) -> Samples:
        """The samples in `span`, and perhaps some around it."""

    def _cells(self, values: Sequence[Any]) -> pa.Table:
        return split_cells(values, self.settings.decimal)

    def _stream(self, rows: sa.Select[Any], samples_per_row: int) -> Iterator[tuple[list[list[Any]], Any]]:
        """Batches of the selected columns, each with whether its rows are good."""
        scheme, count = self.settings.good_quality, 0
        if self.quality:
            rows = rows.add_columns(self.relation.column(self.quality))
        session, types = self.relation.session, self.relation.type_codes
        # A time that is fetched as a count has a name of its own, and so no type here.
        fetched = [types[column.name] for column in rows.selected_columns if column.name in types]
        for columns in session.stream(in_binary(session.dialect, rows, fetched)):
            count += len(columns[0]) * samples_per_row
            check_count(count, MAX_SAMPLES, "samples in one pull")
            good = are_good(columns.pop(), scheme) if scheme else pa.repeat(True, len(columns[0]))
            yield columns, good


class Long(Layout):
    def __init__(self, relation: Relation) -> None:
        super().__init__(relation)
        self._tag_name = relation.name_of("tag_column")
        self._tag = relation.column(self._tag_name)
        self._value = relation.column(relation.name_of("value_column"))
        self._numbered = any(isinstance(row[self._tag_name], int) for row in relation.examples)
        self._padded = ignores_padding(relation.session.dialect, relation.type_codes[self._tag_name])

    def _name(self, cell: Any) -> str:
        name = as_text(cell) or ""
        return name.rstrip(" ") if self._padded else name

    def _keys(self, tags: Sequence[str]) -> list[Any]:
        return [int(tag) if self._numbered and tag.removeprefix("-").isdecimal() else tag for tag in tags]

    def known(self, tags: Sequence[str]) -> list[str]:
        if not self._numbered or self.relation.session.dialect.name == "sqlite":  # it mixes types
            return list(tags)
        return [tag for tag, key in zip(tags, self._keys(tags), strict=True) if isinstance(key, int)]

    def list_tags(self, span: TimeRange) -> list[TagInfo]:
        relation, found = self.relation, {}
        if self.settings.tags_query:
            rows: Iterable[Sequence[Any]] = relation.run_tags_query()
        else:
            rows = zip(relation.distinct(self._tag_name, span, MAX_TAGS + 1) if relation.examples else ())
        for cell, *unit in rows:
            if name := self._name(cell):
                found[name] = TagInfo(name, (as_text(unit[0]) or "").strip() or None if unit else None)
            check_count(len(found), MAX_TAGS, f"tags in column {self._tag_name!r}")
        return [found[name] for name in sorted(found)]

    def times(self, tags: Sequence[str], span: TimeRange) -> list[sa.Select[Any]]:
        groups = [[tag] for tag in tags] if self._tag_name in self.relation.indexed_columns else [tags]
        return [self.relation.select([self.relation.time], span, self._keys(group)) for group in groups]

    def last_times(self, tags: Sequence[str], span: TimeRange, condition: Any) -> set[Any]:
        latest = self.relation.select([sa.func.max(self.relation.time)], span, self._keys(tags))
        return set(self.relation.session.execute(latest.where(condition).group_by(self._tag)).scalars())

    def fetch(self, tags: Sequence[str], span: TimeRange, *conditions: Any) -> Samples:
        relation = self.relation
        rows = relation.select([self._tag, relation.time_to_fetch, self._value], span, self._keys(tags))
        batches = [
            (self._positions(names, tags), relation.form.parse(times), self._cells(values), good)
            for (names, times, values), good in self._stream(rows.where(*conditions), 1)
        ]
        if not batches:
            return join_samples([])
        positions, times, cells, good = zip(*batches, strict=True)
        series = np.concatenate(positions)
        utc, untold = to_utc(times, relation.zone, series)
        samples = make_samples(tags, series.clip(0), utc, pa.concat_tables(cells), pa.chunked_array(good))
        return mark_untold(samples, untold).filter(series >= 0)

    def _positions(self, cells: Sequence[Any], tags: Sequence[str]) -> Any:
        """Each row's place in `tags`, or -1. Some databases take another letter case for the same tag."""
        exact = {tag: position for position, tag in enumerate(tags)}
        folded = {tag.casefold(): position for tag, position in exact.items()}
        names = {cell: self._name(cell) for cell in set(cells)}
        found = {cell: exact.get(name, folded.get(name.casefold(), -1)) for cell, name in names.items()}
        return np.fromiter(map(found.__getitem__, cells), np.int32, len(cells))


class Wide(Layout):
    """An empty cell is no sample: tags that are logged on change leave most cells of a row empty."""

    def __init__(self, relation: Relation) -> None:
        super().__init__(relation)
        others = (relation.name_of("time_column"), self.quality)
        self._columns = {name: relation.column(name) for name in relation.type_codes if name not in others}

    def list_tags(self, span: TimeRange) -> list[TagInfo]:
        return [TagInfo(name) for name in self._columns]

    def known(self, tags: Sequence[str]) -> list[str]:
        return [tag for tag in tags if tag in self._columns]

    def _has_sample(self, tag: str) -> sa.ColumnElement[bool]:
        column = self._columns[tag]
        # Only SQLite keeps a blank among numbers. Elsewhere a blank would be in a column of text.
        is_sqlite = self.relation.session.dialect.name == "sqlite"
        if is_sqlite or any(isinstance(row[tag], str) for row in self.relation.examples):
            return is_not_blank(column)
        return column.is_not(None)

    def times(self, tags: Sequence[str], span: TimeRange) -> list[sa.Select[Any]]:
        return [self.relation.select([self.relation.time], span).where(sa.or_(*map(self._has_sample, tags)))]

    def last_times(self, tags: Sequence[str], span: TimeRange, condition: Any) -> set[Any]:
        latest = [sa.func.max(sa.case((self._has_sample(tag), self.relation.time))) for tag in tags]
        statement = self.relation.select(latest, span).where(condition)
        return set(self.relation.session.execute(statement).one()) - {None}

    def fetch(self, tags: Sequence[str], span: TimeRange, *conditions: Any) -> Samples:
        relation = self.relation
        rows = relation.select([relation.time_to_fetch, *(self._columns[tag] for tag in tags)], span)
        batches = [
            (relation.form.parse(times), good, *map(self._cells, columns))
            for (times, *columns), good in self._stream(rows.where(*conditions), len(tags))
        ]
        if not batches:
            return join_samples([])
        times, good, *columns = zip(*batches, strict=True)
        utc, untold = to_utc(times, relation.zone)
        parts = []
        for position, cells in enumerate(map(pa.concat_tables, columns)):
            samples = make_samples(tags, np.full(len(utc), position), utc, cells, pa.chunked_array(good))
            parts.append(mark_untold(samples, untold).filter(is_filled(cells)))
        return join_samples(parts)
