"""Where the rows come from: a table, or a user's query. Both can be selected from, a span at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, time
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.remote import LATEST
from plantrank_connectors.settings import nearest
from plantrank_connectors.sql.database import Session, bound
from plantrank_connectors.sql.dialects import show_in_utc
from plantrank_connectors.sql.settings import SqlSettings
from plantrank_connectors.sql.times import (
    Instants,
    PatternText,
    Span,
    TimeForm,
    form_of,
    widening,
)

_EXAMPLES = 25


def is_not_blank(column: sa.ColumnClause[Any]) -> sa.ColumnElement[bool]:
    return sa.func.char_length(sa.func.ltrim(sa.cast(column, sa.String(255)))) > 0


class Relation(ABC):
    """Made anew in each session, since columns come and go."""

    def __init__(self, session: Session, settings: SqlSettings, zone: ZoneInfo) -> None:
        self.session = session
        self.settings = settings
        self.zone = zone
        self.history: Span = datetime.combine(settings.history_from, time(), zone).astimezone(UTC), LATEST
        self.type_codes: dict[str, object] = {}  # by column name
        self.examples: Sequence[sa.RowMapping] = ()  # a few rows; none only if there are none at all
        self._inspect()

    @abstractmethod
    def _inspect(self) -> None:
        """Fill in `type_codes` and `examples`."""

    @abstractmethod
    def _rows(self, columns: Sequence[Any], span: Span, tags: list[Any] | None) -> sa.Select[Any]: ...

    @abstractmethod
    def searches(self, *, latest_first: bool) -> Iterable[Span]:
        """The spans to try in turn, when looking for the first or the last row."""

    def distinct(self, column: str, span: Span, most: int) -> Iterable[Any]:
        """The values that a column takes in `span`, and perhaps at other times; `most` of them at most."""
        return self.session.execute(self.select([self.column(column)], span).distinct().limit(most)).scalars()

    def is_indexed_by(self, column: str) -> bool:
        """Whether an ordered index is known to start with this column."""
        return False

    def select(self, columns: Sequence[Any], span: Span, tags: list[Any] | None = None) -> sa.Select[Any]:
        """Select from the rows in `span`, and perhaps some around it. `tags` are those of a long layout."""
        rows = self._rows(columns, span, tags).where(self.time.is_not(None))
        return rows if tags is None else rows.where(self.column(self.name_of("tag_column")).in_(bound(tags)))

    def recent_first(self) -> Iterator[Span]:
        spans = widening(datetime.now(UTC), self.history[0])
        yield next(spans)[0], LATEST
        yield from spans

    def name_of(self, key: str) -> str:
        """The column that a setting names, in the database's own letter case."""
        given = getattr(self.settings, key)
        closest = given if given in self.type_codes else nearest(given, self.type_codes)
        if closest.casefold() != given.casefold():
            raise SourceError(f"{key} {given!r} is not among the columns; the nearest is {closest!r}")
        return str(closest)

    def column(self, name: str) -> sa.ColumnClause[Any]:
        return sa.column(self._quoted(name))

    def _quoted(self, name: str) -> sa.quoted_name:
        folds_names = getattr(self.session.connection.dialect, "requires_name_normalize", False)
        return sa.quoted_name(name, None if folds_names else True)

    @cached_property
    def time(self) -> sa.ColumnClause[Any]:
        return self.column(self.name_of("time_column"))

    @cached_property
    def form(self) -> TimeForm:
        name = self.name_of("time_column")
        if show_in_utc(self.session.connection, self.type_codes[name]):
            return Instants(bare=True)
        cells = [row[name] for row in self.examples]
        if self.settings.time_format and isinstance(cells[0], str):
            return PatternText(self.settings.time_format)
        return form_of(cells, name, self.zone)

    def _describe(self, rows: sa.Select[Any]) -> None:
        with self.session.execute(rows.where(sa.false())) as result:
            codes = [description[1] for description in result.cursor.description]
            self.type_codes = dict(zip(result.keys(), codes, strict=True))

    def _take_examples(self, rows: sa.Select[Any]) -> None:
        self.examples = (
            self.session.execute(rows.where(self.time.is_not(None)).limit(_EXAMPLES)).mappings().all()
        )
