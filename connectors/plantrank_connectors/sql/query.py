"""Rows from a user's query."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.remote import LATEST
from plantrank_connectors.sql.database import bound, in_batches
from plantrank_connectors.sql.dialects import may_pass
from plantrank_connectors.sql.parameters import bindable, parameters_of
from plantrank_connectors.sql.relation import Relation
from plantrank_connectors.sql.times import (
    Epoch,
    Instants,
    IsoText,
    Span,
    TimeForm,
    whole_days,
    widening,
)


class Query(Relation):
    """:start and :end are whole days around the span, so no zone, < or <= in the query loses a row."""

    def _inspect(self) -> None:
        """Find what the query compares :start and :end with, by trying dates, then text, then numbers."""
        is_sqlite = self.session.connection.dialect.name == "sqlite"
        forms: list[TimeForm] = (
            [IsoText(), Epoch(1)] if is_sqlite else [Instants(bare=True), IsoText(), Epoch(1)]
        )
        errors = []
        for form in forms:
            self._parameters = form
            try:
                with self.session.trial():
                    self._look_for_examples()
            except sa.exc.DBAPIError as error:
                if may_pass(error):
                    raise
                errors.append(error)
            if self.examples:
                self._settle_parameters()
                return
        if len(errors) == len(forms):
            raise errors[0]

    def _look_for_examples(self) -> None:
        tags = self._some_tags()
        if isinstance(self._parameters, Epoch):  # in any unit
            attempts = [(0, Epoch(10**9).spell(LATEST))]
        else:
            attempts = [self._spell(span) for span in self.recent_first()]
        for low, high in attempts:
            rows = sa.select(sa.text("*")).select_from(self._source(low, high, tags))
            if not self.type_codes:
                self._describe(rows)
            self._take_examples(rows)
            if self.examples:
                return

    def _settle_parameters(self) -> None:
        if isinstance(self._parameters, Epoch):
            self._parameters = self.form
            if not (isinstance(self.form, Epoch) and self._has_rows()):
                raise SourceError(
                    "the query compares :start and :end with numbers, "
                    "so time_column must be those same numbers"
                )
        elif isinstance(self.form, Instants) and isinstance(self._parameters, Instants):
            self._parameters = self.form

    def _has_rows(self) -> bool:
        return self.session.execute(self.select([self.time], self.history).limit(1)).first() is not None

    def _some_tags(self) -> list[Any]:
        """For :tags, where the question is not about particular ones."""
        if "tags" not in parameters_of(str(self.settings.query)):
            return []
        names = self.session.execute(sa.text(bindable(str(self.settings.tags_query)))).scalars().all()
        return list(next(in_batches(names), []))

    def _spell(self, span: Span) -> tuple[Any, Any]:
        start, end = whole_days(span)
        return self._parameters.spell(start), self._parameters.spell(end)

    def _source(self, low: Any, high: Any, tags: list[Any]) -> sa.Subquery:
        query, values = str(self.settings.query), {"start": low, "end": high, "tags": tags}
        text = sa.text(bindable(query)).bindparams(
            *(bound(values[name], name) for name in parameters_of(query))
        )
        return text.columns().subquery("source_rows")

    def _rows(self, columns: Sequence[Any], span: Span, tags: list[Any] | None) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self._source(*self._spell(span), tags or self._some_tags()))

    def searches(self, *, latest_first: bool) -> Iterable[Span]:
        return self.recent_first() if latest_first else widening(*self.history)
