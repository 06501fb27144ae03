"""The `ignition` connector."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from plantrank_connectors.cells import make_samples, split_cells
from plantrank_connectors.ignition.catalog import OPEN_END, Catalog
from plantrank_connectors.ignition.settings import IgnitionSettings
from plantrank_connectors.quality import judge_quality
from plantrank_connectors.remote import EARLIEST, Deadline
from plantrank_connectors.samples import Samples, TagInfo
from plantrank_connectors.server import History, ServerConnector, refuse_wrong_scheme
from plantrank_connectors.sql.database import ReadOnlySession, bound, in_batches, open_database

_MILLISECOND = timedelta(milliseconds=1)


class IgnitionConnector(ServerConnector[IgnitionSettings]):
    @contextmanager
    def open(self, deadline: Deadline, password: str | None) -> Iterator[History]:
        with open_database(self.settings.url, self.context.folder, deadline, password) as session:
            yield _IgnitionHistory(session, self.settings)


class _IgnitionHistory(History):
    def __init__(self, session: ReadOnlySession, settings: IgnitionSettings) -> None:
        self._catalog = Catalog(session, settings)
        self._session = session
        self._scheme = settings.good_quality

    def list_tags(self, since: datetime | None) -> list[TagInfo]:
        return self._catalog.tags()

    def ends(self, tags: Sequence[str]) -> list[datetime]:
        rows = [
            row for tag in tags for latest in (False, True) for row in self._outermost(tag, latest=latest)
        ]
        return [EARLIEST + int(row.t_stamp) * _MILLISECOND for row in rows]

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Iterator[Samples]:
        tags = list({tag.casefold(): tag for tag in tags}.values())
        first, stop = (-((EARLIEST - time) // _MILLISECOND) for time in (start, end))  # rounded up
        for driver in self._catalog.drivers:
            places = {n: at for at, tag in enumerate(tags) for n in self._catalog.ids(tag).get(driver, ())}
            for partition in self._catalog.partitions(driver):
                if places and partition.start < stop and partition.end >= first:
                    data = self._catalog.data(partition)
                    rows = data.select().where(data.c.t_stamp >= bound(first), data.c.t_stamp < bound(stop))
                    for ids in in_batches(list(places)):
                        for columns in self._session.stream(rows.where(data.c.tagid.in_(bound(list(ids))))):
                            yield self._samples(tags, [places[number] for number in columns[0]], columns)
        for tag in tags:
            if previous := list(self._outermost(tag, latest=True, before=first)):
                yield self._samples([tag], [0] * len(previous), list(zip(*previous, strict=True)))

    def _outermost(self, tag: str, *, latest: bool, before: int = OPEN_END) -> Iterator[sa.Row[Any]]:
        """Rows that include the tag's first, or last, from whichever partition has it."""
        for driver, ids in self._catalog.ids(tag).items():
            partitions = [one for one in self._catalog.partitions(driver) if one.start < before]
            for data in map(self._catalog.data, reversed(partitions) if latest else partitions):
                order = data.c.t_stamp.desc() if latest else data.c.t_stamp
                end = data.select().where(data.c.t_stamp < bound(before)).order_by(order).limit(1)
                # A statement for each id is one look-up in the table's key, (tagid, t_stamp).
                statements = [end.where(data.c.tagid == bound(number)) for number in ids]
                if rows := [row for statement in statements for row in self._session.execute(statement)]:
                    yield from rows
                    break

    def _samples(self, tags: Sequence[str], places: list[int], columns: Sequence[Sequence[Any]]) -> Samples:
        _, stamps, *typed, codes = columns
        cells = [
            real if real is not None else whole if whole is not None else text
            for real, whole, text in zip(*typed, strict=True)
        ]
        times = (np.array(stamps, np.int64) * 1000).astype("datetime64[us]")
        good = judge_quality(pa.array(codes, pa.int64()), self._scheme)
        return make_samples(tags, places, times, split_cells(cells), good)

    def check_quality_scheme(self) -> None:
        partitions = [one for driver in self._catalog.drivers for one in self._catalog.partitions(driver)]
        columns = (self._catalog.data(one).c.dataintegrity for one in reversed(partitions))
        codes = (self._session.execute(sa.select(column).distinct()).scalars() for column in columns)
        refuse_wrong_scheme(chain.from_iterable(codes), self._scheme, "dataintegrity")
