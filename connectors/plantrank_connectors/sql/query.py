"""Rows from a user's query."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.remote import LATEST
from plantrank_connectors.sql.database import bound
from plantrank_connectors.sql.dialects import may_pass
from plantrank_connectors.sql.parameters import (
    bindable,
    may_be_capped,
    parameters_of,
    uses_openquery,
    with_literals,
)
from plantrank_connectors.sql.relation import Relation
from plantrank_connectors.sql.times import Epoch, Instants, IsoText, TimeForm, TimeRange, whole_days, widening

_TAGS_IN_OPENQUERY = 50  # its text may be 8 KB long
_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)


class QueryRelation(Relation):
    """A user's query. :start and :end are whole days around the span, so no zone, < or <= loses a row."""

    def _inspect(self) -> None:
        """Find what the query compares :start and :end with, by trying dates, then text, then numbers."""
        self._query = str(self.settings.query)
        self._found_whole: set[tuple[Any, ...]] = set()
        self._largest_whole = 2  # rows
        is_sqlite = self.session.dialect.name == "sqlite"
        forms: list[TimeForm] = (
            [IsoText(), Epoch(1)] if is_sqlite else [Instants(bare=True), IsoText(), Epoch(1)]
        )
        if uses_openquery(self._query):
            forms, self.most_tags = [Instants(bare=True)], _TAGS_IN_OPENQUERY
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
            attempts = [self._spell(whole_days(span)) for span in self.recent_first()]
        for low, high in attempts:
            self._look_at(self._source(low, high, tags))
            if self.examples:
                return

    def _settle_parameters(self) -> None:
        if isinstance(self._parameters, Epoch):
            self._parameters = self.form
            any_row = self.select([self.time], self.history).limit(1)
            if not (isinstance(self.form, Epoch) and self.session.execute(any_row).first()):
                raise SourceError(
                    "the query compares :start and :end with numbers, "
                    "so time_column must be those same numbers"
                )
        elif isinstance(self.form, Instants) and isinstance(self._parameters, Instants):
            self._parameters = self.form

    def _some_tags(self) -> list[Any]:
        """For :tags, where the question is not about particular ones."""
        if "tags" not in parameters_of(self._query):
            return []
        return list(self.run_tags_query().scalars())[: self.most_tags]

    def _spell(self, span: TimeRange) -> tuple[Any, Any]:
        return self._parameters.spell(span[0]), self._parameters.spell(span[1])

    def _source(self, low: Any, high: Any, tags: list[Any]) -> sa.Subquery:
        values = {"start": low, "end": high, "tags": tags}
        query = with_literals(self._query, values, self.settings.openquery_time_format)
        text = sa.text(bindable(query)).bindparams(
            *(bound(values[name], name) for name in parameters_of(query))
        )
        return text.columns().subquery("source_rows")

    def _rows(self, columns: Sequence[Any], span: TimeRange, tags: list[Any] | None) -> sa.Select[Any]:
        days, tags = whole_days(span), tags or self._some_tags()
        if may_be_capped(self._query) and (*days, *tags) not in self._found_whole:
            self._refuse_cut_answer(*days, tags)
            self._found_whole.add((*days, *tags))
        return sa.select(*columns).select_from(self._source(*self._spell(days), tags))

    def _refuse_cut_answer(self, start: datetime, end: datetime, tags: list[Any]) -> None:
        """A row cap cuts an answer without a word. It shows when two halves give more than the whole."""

        def count(*span: Any) -> int:
            rows = sa.select(sa.func.count()).select_from(self._source(*self._spell(span), tags))
            return int(self.session.execute(rows).scalar_one())

        whole = count(start, end)
        # A cap is one number, so an answer below one that was whole needs no check.
        while whole >= self._largest_whole and end - start >= 2 * _HOUR:
            step = _DAY if end - start >= 2 * _DAY else _HOUR  # so as not to split a query's averages
            middle = start + (end - start) // step // 2 * step
            earlier, later, both = count(start, middle), count(middle, end), count(middle, middle)
            if earlier + later - both > whole == count(start, end):  # and not because rows just arrived
                raise SourceError(
                    f"the query's answer is cut at {whole:,} rows. Lift that cap: take TOP or LIMIT out of "
                    "the query, or raise the linked server's limit, such as MAXROWS or RowCount"
                )
            if earlier and later:
                self._largest_whole = whole
                return
            start, end = (start, middle) if earlier else (middle, end)

    def searches(self, *, latest_first: bool) -> Iterable[TimeRange]:
        return self.recent_first() if latest_first else widening(*self.history)
