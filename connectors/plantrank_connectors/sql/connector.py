"""The `sql` connector."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import pyarrow.compute as pc
import sqlalchemy as sa

from plantrank_connectors.cells import keep_span, without_previous
from plantrank_connectors.connector import Connector
from plantrank_connectors.quality import is_good, require_some_good
from plantrank_connectors.remote import LATEST
from plantrank_connectors.samples import Samples, TagInfo, join_samples
from plantrank_connectors.settings import SourceContext
from plantrank_connectors.sql.database import Database, bound, in_batches
from plantrank_connectors.sql.layouts import Layout, Long, Wide, quality_codes
from plantrank_connectors.sql.query import Query
from plantrank_connectors.sql.settings import SqlSettings
from plantrank_connectors.sql.table import Table
from plantrank_connectors.sql.times import Span, to_utc, widening

T = TypeVar("T")

_MOST_QUALITY_CODES = 1000
_ROUNDING = timedelta(milliseconds=1)  # SQL Server's DATETIME does not equal the value it hands out


class SqlConnector(Connector):
    def __init__(self, settings: SqlSettings, context: SourceContext) -> None:
        self._settings = settings
        self._zone = context.zone
        self._database = Database(settings, context)

    def list_tags(self) -> list[TagInfo]:
        return self._run(lambda layout: layout.list_tags(layout.relation.history))

    def list_recent_tags(self, since: datetime) -> list[TagInfo]:
        return self._run(lambda layout: layout.list_tags((since, LATEST)))

    def extent(self, tags: Sequence[str]) -> Span | None:
        return self._run(lambda layout: _extent(layout, tags))

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Samples:
        return self._run(lambda layout: _read(layout, tags, start.astimezone(UTC), end.astimezone(UTC)))

    def _run(self, work: Callable[[Layout], T]) -> T:
        relation = Query if self._settings.query else Table
        layout = Long if self._settings.tag_column else Wide
        return self._database.run(lambda session: work(layout(relation(session, self._settings, self._zone))))


def _batches(layout: Layout, tags: Sequence[str]) -> Iterator[Sequence[str]]:
    return in_batches(layout.known(list(dict.fromkeys(tags))) if layout.relation.examples else [])


def _extent(layout: Layout, tags: Sequence[str]) -> Span | None:
    ends = [time for batch in _batches(layout, tags) for time in _ends(layout, batch)]
    return (min(ends), max(ends)) if ends else None


def _ends(layout: Layout, tags: Sequence[str]) -> list[datetime]:
    """Some times of these tags' samples, among them the first and the last."""
    relation = layout.relation
    if not relation.form.sortable:
        times = layout.fetch(tags, relation.history)["time"]
        return list(pc.min_max(times).as_py().values()) if len(times) else []
    cells = [*_outermost(layout, tags, latest=False), *_outermost(layout, tags, latest=True)]
    return [
        to_utc([relation.form.parse([cell])], relation.zone)[0].item().replace(tzinfo=UTC) for cell in cells
    ]


def _outermost(layout: Layout, tags: Sequence[str], *, latest: bool) -> list[Any]:
    relation = layout.relation
    order = relation.time.desc() if latest else relation.time
    for span in relation.searches(latest_first=latest):
        statements = [times.order_by(order).limit(1) for times in layout.times(tags, span)]
        if cells := [
            cell for statement in statements for cell in relation.session.execute(statement).scalars()
        ]:
            return cells
    return []


def _read(layout: Layout, tags: Sequence[str], start: datetime, end: datetime) -> Samples:
    first = max(start, layout.relation.history[0])
    parts = []
    for batch in _batches(layout, tags):
        parts.append(layout.fetch(batch, (first, end)))
        if layout.relation.form.sortable and first == start:
            parts += _previous(layout, without_previous(parts[-1], batch, start), start)
    samples = keep_span(join_samples(parts), start, end)
    if len(samples) and not pc.any(samples["good"]).as_py():
        _check_quality_scheme(layout)
    return samples


def _previous(layout: Layout, tags: Sequence[str], start: datetime) -> Iterator[Samples]:
    """Samples that include each tag's last one before `start`, searching no further back than that."""
    relation = layout.relation
    # Bounds may take in more than their span. What they take in around `start` has been fetched.
    unseen = relation.time < bound(relation.form.bounds((start, start))[0])
    for span in widening(start, relation.history[0]):
        if not tags:
            return
        if cells := layout.last_times(tags, span, unseen):
            samples = layout.fetch(tags, span, sa.or_(*(_is_at(relation.time, cell) for cell in cells)))
            tags = without_previous(samples, tags, start)
            yield samples


def _is_at(column: sa.ColumnClause[Any], cell: Any) -> sa.ColumnElement[bool]:
    if not isinstance(cell, datetime):
        return column == bound(cell)
    time = cell.astimezone(UTC) if cell.tzinfo else cell
    return column.between(bound(time - _ROUNDING), bound(time + _ROUNDING))


def _check_quality_scheme(layout: Layout) -> None:
    """After a pull with nothing good in it, tell a wrong scheme from an outage by the other rows."""
    scheme, codes = layout.settings.good_quality, set()
    if not (layout.quality and scheme):
        return
    for span in layout.relation.recent_first():
        codes |= set(layout.relation.distinct(layout.quality, span, _MOST_QUALITY_CODES))
        if any(is_good(code, scheme) for code in quality_codes(list(codes)).to_pylist()):
            return
    require_some_good(quality_codes(list(codes)), scheme, f"column {layout.quality!r}")
