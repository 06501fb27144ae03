"""Rows from a table or a view."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import sqlalchemy as sa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.settings import nearest
from plantrank_connectors.sql.database import bound
from plantrank_connectors.sql.dialects import may_pass
from plantrank_connectors.sql.relation import Relation, is_not_blank
from plantrank_connectors.sql.times import (
    Span,
)


class Table(Relation):
    def _inspect(self) -> None:
        self._schema, self._name = self.settings.schema_name, str(self.settings.table)
        if self._schema is None and "." in self._name:
            self._schema, _, self._name = self._name.rpartition(".")
        try:
            with self.session.trial():
                self._describe(self._everything())
        except sa.exc.DBAPIError as error:
            if may_pass(error) or not self._find_in_other_case():
                raise
            self._describe(self._everything())
        self._take_examples(self._everything())

    def _find_in_other_case(self) -> bool:
        """Whether the table is there under another letter case. Raises if it is not there at all."""
        inspector = sa.inspect(self.session.connection)
        names = [*inspector.get_table_names(self._schema), *inspector.get_view_names(self._schema)]
        if self._name in names:
            return False
        closest = nearest(self._name, names) if names else ""
        if closest.casefold() != self._name.casefold():
            hint = f"the nearest is {closest!r}" if names else "this login sees none there"
            raise SourceError(f"there is no table {self.settings.table!r}; {hint}")
        self._name = closest
        return True

    def _source(self) -> sa.TableClause:
        return sa.table(self._quoted(self._name), schema=self._schema)

    def _everything(self) -> sa.Select[Any]:
        return sa.select(sa.text("*")).select_from(self._source())

    def _rows(self, columns: Sequence[Any], span: Span, tags: list[Any] | None) -> sa.Select[Any]:
        rows = sa.select(*columns).select_from(self._source())
        if not self.form.sortable:
            return rows.where(is_not_blank(self.time))
        low, high = self.form.bounds(span)
        return rows.where(self.time >= bound(low), self.time < bound(high))

    def searches(self, *, latest_first: bool) -> Iterable[Span]:
        return [self.history]

    def distinct(self, column: str, span: Span, most: int) -> Iterable[Any]:
        if self.is_indexed_by(column):
            return islice(self._hop_along_index(self.column(column)), most)
        return super().distinct(column, span, most)

    def _hop_along_index(self, column: sa.ColumnClause[Any]) -> Iterator[Any]:
        """One look-up for each value, where DISTINCT would read every row."""
        first = sa.select(column).select_from(self._source()).order_by(column).limit(1)
        statement = first.where(column.is_not(None))
        while row := self.session.execute(statement).first():
            yield row[0]
            statement = first.where(column > bound(row[0]))

    def is_indexed_by(self, column: str) -> bool:
        return column in self._leading_columns

    @cached_property
    def _leading_columns(self) -> set[str]:
        inspector, table = sa.inspect(self.session.connection), (self._name, self._schema)
        keys: list[Sequence[str | None]] = []
        with suppress(NotImplementedError, sa.exc.NoSuchTableError, sa.exc.UnreflectableTableError):
            keys.append(inspector.get_pk_constraint(*table)["constrained_columns"])
            for index in inspector.get_indexes(*table):
                if not any(
                    option.endswith(("_using", "_where")) for option in index.get("dialect_options", ())
                ):
                    keys.append(index["column_names"])
            keys += [key["column_names"] for key in inspector.get_unique_constraints(*table)]
        return {key[0] for key in keys if key and key[0]}
