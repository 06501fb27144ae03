"""Where the rows come from: a table here, or a user's query. Both can be selected from, a span at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import cached_property
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from plantrank_connectors.remote import LATEST
from plantrank_connectors.settings import find_name
from plantrank_connectors.sql.database import TAGS_PER_STATEMENT, ReadOnlySession, bound
from plantrank_connectors.sql.dialects import (
    drops_offset,
    hops_in_one_statement,
    is_mysql,
    may_pass,
    quickest_times,
    show_in_utc,
)
from plantrank_connectors.sql.parameters import bindable
from plantrank_connectors.sql.settings import SqlSettings
from plantrank_connectors.sql.times import (
    Instants,
    PatternText,
    TimeForm,
    TimeRange,
    WallClock,
    form_of,
    widening,
)

_EXAMPLES = 25
_AVEVA_RESTAMPED = 133  # the quality of an earlier value, repeated at the time where a query starts


def is_not_blank(column: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    return sa.func.char_length(sa.func.ltrim(sa.cast(column, sa.String(255)))) > 0


class Relation(ABC):
    """Made anew in each session, since columns come and go."""

    most_tags = TAGS_PER_STATEMENT

    def __init__(self, session: ReadOnlySession, settings: SqlSettings, zone: ZoneInfo) -> None:
        self.session = session
        self.settings = settings
        self.zone = zone
        first = datetime.combine(settings.history_from, time(), zone)
        self.history: TimeRange = first.astimezone(UTC), LATEST
        self.type_codes: dict[str, object] = {}  # by column name
        self.examples: Sequence[sa.RowMapping] = ()  # a few rows; none only if there are none at all
        self._inspect()

    @abstractmethod
    def _inspect(self) -> None:
        """Fill in `type_codes` and `examples`."""

    @abstractmethod
    def _rows(self, columns: Sequence[Any], span: TimeRange, tags: list[Any] | None) -> sa.Select[Any]: ...

    @abstractmethod
    def searches(self, *, latest_first: bool) -> Iterable[TimeRange]:
        """The spans to try in turn, when looking for the first or the last row."""

    def distinct(self, column: str, span: TimeRange, most: int) -> Iterable[Any]:
        """The values that a column takes in `span`, and perhaps at other times; `most` of them at most."""
        return self.session.execute(self.select([self.column(column)], span).distinct().limit(most)).scalars()

    @property
    def indexed_columns(self) -> set[str]:
        """Those with which an ordered index is known to start."""
        return set()

    def select(
        self, columns: Sequence[Any], span: TimeRange, tags: list[Any] | None = None
    ) -> sa.Select[Any]:
        """Select from the rows in `span`, and perhaps some around it. `tags` are those of a long layout."""
        rows = self._rows(columns, span, tags).where(self.time.is_not(None))
        if self.settings.good_quality == "aveva":  # or a dead tag would have a fresh sample in every read
            name = self.name_of("quality_column")
            as_stored = str if any(isinstance(row[name], str) for row in self.examples) else int
            rows = rows.where(
                self.column(name).is_(None) | (self.column(name) != bound(as_stored(_AVEVA_RESTAMPED)))
            )
        return rows if tags is None else rows.where(self.column(self.name_of("tag_column")).in_(bound(tags)))

    def run_tags_query(self) -> sa.Result[Any]:
        return self.session.execute(sa.text(bindable(str(self.settings.tags_query))))

    def recent_first(self) -> Iterator[TimeRange]:
        spans = widening(datetime.now(UTC), self.history[0])
        yield next(spans)[0], LATEST
        yield from spans

    def name_of(self, key: str) -> str:
        """The column that a setting names, in the database's own letter case."""
        return find_name(getattr(self.settings, key), self.type_codes, key)

    def column(self, name: str) -> sa.ColumnClause[Any]:
        return sa.column(self._quoted(name))

    def _quoted(self, name: str) -> sa.quoted_name:
        folds_names = getattr(self.session.dialect, "requires_name_normalize", False)
        return sa.quoted_name(name, None if folds_names else True)

    @cached_property
    def time(self) -> sa.ColumnElement[Any]:
        name = self.name_of("time_column")
        column = self.column(name)
        return sa.func.sys_extract_utc(column) if drops_offset(self.type_codes[name]) else column

    @cached_property
    def time_to_fetch(self) -> sa.ColumnElement[Any]:
        if isinstance(self.form, Instants | WallClock):
            return quickest_times(self.session.dialect, self.time).label("fetched_time")
        return self.time

    @cached_property
    def form(self) -> TimeForm:
        name = self.name_of("time_column")
        if drops_offset(self.type_codes[name]) or show_in_utc(self.session.connection, self.type_codes[name]):
            return Instants(bare=True)
        cells = [row[name] for row in self.examples]
        if self.settings.time_format and isinstance(cells[0], str):
            return PatternText(self.settings.time_format)
        return form_of(cells, name, self.zone)

    def _look_at(self, source: sa.FromClause) -> None:
        """Learn the columns' types, and take examples."""
        rows = sa.select(sa.text("*")).select_from(source)
        if not self.type_codes:
            with self.session.execute(rows.where(sa.false())) as result:
                codes = [description[1] for description in result.cursor.description]
                self.type_codes = dict(zip(result.keys(), codes, strict=True))
        timed = rows.where(self.time.is_not(None)).limit(_EXAMPLES)
        self.examples = self.session.execute(timed).mappings().all()


class TableRelation(Relation):
    """A table or a view."""

    def _inspect(self) -> None:
        self._schema, self._name = self.settings.schema_name, str(self.settings.table)
        if self._schema is None and "." in self._name:
            self._schema, _, self._name = self._name.rpartition(".")
        try:
            with self.session.trial():
                self._look_at(self._source())
        except sa.exc.DBAPIError as error:
            if may_pass(error):
                raise
            self._name = find_name(self._name, self.session.table_names(self._schema), "table")
            self._look_at(self._source())

    def _source(self) -> sa.TableClause:
        return sa.table(self._quoted(self._name), schema=self._schema)

    def _rows(self, columns: Sequence[Any], span: TimeRange, tags: list[Any] | None) -> sa.Select[Any]:
        rows = sa.select(*columns).select_from(self._source())
        if not self.form.sortable:
            return rows.where(is_not_blank(self.time))
        low, high = self.form.bounds(span)
        return rows.where(self.time >= bound(low), self.time < bound(high))

    def searches(self, *, latest_first: bool) -> Iterable[TimeRange]:
        return [self.history]

    def distinct(self, column: str, span: TimeRange, most: int) -> Iterable[Any]:
        if column not in self.indexed_columns:
            return super().distinct(column, span, most)
        values, dialect = self.column(column), self.session.dialect
        every = sa.select(values).select_from(self._source())
        if is_mysql(dialect):  # it hops by itself
            return self.session.execute(every.where(values.is_not(None)).distinct().limit(most)).scalars()
        # A hop along the index for each value, where DISTINCT would read every row.
        least = every.order_by(values).limit(1)
        if not hops_in_one_statement(dialect):
            return islice(self._hop(least, values), most)
        first = least.where(values.is_not(None)).scalar_subquery()
        hops = sa.select(first.label("reached")).cte("hops", recursive=True)
        following = least.where(values > hops.c.reached).correlate(hops).scalar_subquery()
        hops = hops.union_all(sa.select(following).select_from(hops).where(hops.c.reached.is_not(None)))
        return self.session.execute(hops.select().where(hops.c.reached.is_not(None)).limit(most)).scalars()

    def _hop(self, least: sa.Select[Any], values: sa.ColumnClause[Any]) -> Iterator[Any]:
        row = self.session.execute(least.where(values.is_not(None))).first()
        while row:
            yield row[0]
            row = self.session.execute(least.where(values > bound(row[0]))).first()

    @cached_property
    def indexed_columns(self) -> set[str]:
        inspector, table = sa.inspect(self.session.connection), (self._name, self._schema)
        keys: list[Sequence[str | None]] = []
        with suppress(NotImplementedError, sa.exc.NoSuchTableError, sa.exc.UnreflectableTableError):
            keys.append(inspector.get_pk_constraint(*table)["constrained_columns"])
            for index in inspector.get_indexes(*table):
                options = index.get("dialect_options", ())
                if not any(option.endswith(("_using", "_where")) for option in options):
                    keys.append(index["column_names"])
            keys += [key["column_names"] for key in inspector.get_unique_constraints(*table)]
        return {key[0] for key in keys if key and key[0]}
