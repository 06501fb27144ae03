"""The `sql` connector."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any

import pyarrow.compute as pc
import sqlalchemy as sa

from plantrank_connectors.cells import without_previous
from plantrank_connectors.remote import LATEST, Deadline
from plantrank_connectors.samples import Samples, TagInfo
from plantrank_connectors.server import History, ServerConnector, refuse_wrong_scheme
from plantrank_connectors.sql.database import bound, in_batches, open_database
from plantrank_connectors.sql.layouts import Layout, Long, Wide
from plantrank_connectors.sql.query import QueryRelation
from plantrank_connectors.sql.relation import TableRelation
from plantrank_connectors.sql.settings import SqlSettings
from plantrank_connectors.sql.times import to_utc, widening

_MOST_QUALITY_CODES = 1000
# SQL Server's DATETIME does not equal the value it hands out, and Oracle's driver binds whole seconds.
_ROUNDING = timedelta(seconds=1)


class SqlConnector(ServerConnector[SqlSettings]):
    @contextmanager
    def open(self, deadline: Deadline, password: str | None) -> Iterator[History]:
        relation = QueryRelation if self.settings.query else TableRelation
        layout = Long if self.settings.tag_column else Wide
        with open_database(self.settings.url, self.context.folder, deadline, password) as session:
            yield _SqlHistory(layout(relation(session, self.settings, self.context.zone)))


class _SqlHistory(History):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._relation = layout.relation

    def list_tags(self, since: datetime | None) -> list[TagInfo]:
        return self._layout.list_tags((since, LATEST) if since else self._relation.history)

    def _batches(self, tags: Sequence[str]) -> Iterator[Sequence[str]]:
        return in_batches(
            self._layout.known(tags) if self._relation.examples else [], self._relation.most_tags
        )

    def ends(self, tags: Sequence[str]) -> Iterator[datetime]:
        relation = self._relation
        for batch in self._batches(tags):
            if relation.form.sortable:
                for cell in [*self._outermost(batch, latest=False), *self._outermost(batch, latest=True)]:
                    times, _ = to_utc([relation.form.parse([cell])], relation.zone)
                    yield times[0].item().replace(tzinfo=UTC)
            elif len(times := self._layout.fetch(batch, relation.history)["time"]):
                yield from pc.min_max(times).as_py().values()

    def _outermost(self, tags: Sequence[str], *, latest: bool) -> list[Any]:
        relation = self._relation
        order = relation.time.desc() if latest else relation.time
        for span in relation.searches(latest_first=latest):
            statements = [times.order_by(order).limit(1) for times in self._layout.times(tags, span)]
            if cells := [cell for one in statements for cell in relation.session.execute(one).scalars()]:
                return cells
        return []

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Iterator[Samples]:
        first = max(start, self._relation.history[0])
        for batch in self._batches(tags):
            yield (samples := self._layout.fetch(batch, (first, end)))
            if self._relation.form.sortable and first == start:
                yield from self._previous(without_previous(samples, batch, start), start)

    def _previous(self, tags: Sequence[str], start: datetime) -> Iterator[Samples]:
        """Samples that include each tag's last one before `start`, searching no further back than that."""
        layout, relation = self._layout, self._relation
        # Bounds may take in more than their span. What they take in around `start` has been fetched.
        unseen = relation.time < bound(relation.form.bounds((start, start))[0])
        for span in widening(start, relation.history[0]):
            if tags and (cells := layout.last_times(tags, span, unseen)):
                samples = layout.fetch(
                    tags, span, unseen, sa.or_(*(_is_at(relation.time, one) for one in cells))
                )
                tags = without_previous(samples, tags, start)
                yield samples

    def check_quality_scheme(self) -> None:
        relation, column, scheme = self._relation, self._layout.quality, self._layout.settings.good_quality
        if column and scheme:
            codes = (relation.distinct(column, span, _MOST_QUALITY_CODES) for span in relation.recent_first())
            refuse_wrong_scheme(chain.from_iterable(codes), scheme, column)


def _is_at(column: sa.ColumnElement[Any], cell: Any) -> sa.ColumnElement[bool]:
    if not isinstance(cell, datetime):
        return column == bound(cell)
    time = cell.astimezone(UTC) if cell.tzinfo else cell
    return column.between(bound(time - _ROUNDING), bound(time + _ROUNDING))
