"""The `ignition` connector."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from plantrank_connectors.cells import keep_span, make_samples, split_cells
from plantrank_connectors.connector import Connector
from plantrank_connectors.ignition.catalog import Catalog, Partition
from plantrank_connectors.ignition.settings import IgnitionSettings
from plantrank_connectors.quality import is_good, judge_quality, require_some_good
from plantrank_connectors.remote import EARLIEST, MAX_SAMPLES, check_size
from plantrank_connectors.samples import Samples, TagInfo, join_samples
from plantrank_connectors.settings import SourceContext
from plantrank_connectors.sql.database import Database, Session, bound, in_batches

T = TypeVar("T")

_MILLISECOND = timedelta(milliseconds=1)


class IgnitionConnector(Connector):
    def __init__(self, settings: IgnitionSettings, context: SourceContext) -> None:
        self._settings = settings
        self._database = Database(settings, context)

    def list_tags(self) -> list[TagInfo]:
        return self._run([], lambda history: [TagInfo(path) for path in history.catalog.paths()])

    def extent(self, tags: Sequence[str]) -> tuple[datetime, datetime] | None:
        return self._run(tags, _History.extent)

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Samples:
        return self._run(tags, lambda history: history.read(start, end))

    def _run(self, tags: Sequence[str], work: Callable[["_History"], T]) -> T:
        return self._database.run(lambda session: work(_History(session, self._settings, tags)))


class _History:
    """Some tags' history, within one session."""

    def __init__(self, session: Session, settings: IgnitionSettings, tags: Sequence[str]) -> None:
        self.catalog = Catalog(session, settings)
        self._session = session
        self._scheme = settings.good_quality
        self._tags = list({tag.casefold(): tag for tag in tags}.values())
        self._ids = [(driver, ids) for tag in self._tags for driver, ids in self.catalog.ids(tag).items()]
        self._position_of = {
            number: position
            for position, tag in enumerate(self._tags)
            for ids in self.catalog.ids(tag).values()
            for number in ids
        }
        self._drivers = sorted({driver for driver, _ in self._ids})

    def extent(self) -> tuple[datetime, datetime] | None:
        rows = [*self._outermost(latest=False), *self._outermost(latest=True)]
        times = [EARLIEST + int(row.t_stamp) * _MILLISECOND for row in rows]
        return (min(times), max(times)) if times else None

    def read(self, start: datetime, end: datetime) -> Samples:
        first, stop = (-((EARLIEST - time) // _MILLISECOND) for time in (start, end))  # rounded up
        previous = list(self._outermost(latest=True, before=first))
        parts = [self._samples(list(zip(*previous, strict=True)))] if previous else []
        count = 0
        for columns in self._between(first, stop):
            parts.append(self._samples(columns))
            count += len(parts[-1])
            check_size(count, MAX_SAMPLES, "samples in one pull")
        samples = keep_span(join_samples(parts), start, end)
        if len(samples) and not pc.any(samples["good"]).as_py():
            self._check_quality_scheme()
        return samples

    def _between(self, first: int, stop: int) -> Iterator[list[list[Any]]]:
        for driver in self._drivers:
            own = [number for owner, ids in self._ids if owner == driver for number in ids]
            for partition in self.catalog.partitions(driver):
                if partition.start < stop and partition.end >= first:
                    data = self.catalog.data(partition)
                    rows = data.select().where(data.c.t_stamp >= bound(first), data.c.t_stamp < bound(stop))
                    for ids in in_batches(own):
                        yield from self._session.stream(rows.where(data.c.tagid.in_(bound(list(ids)))))

    def _outermost(self, *, latest: bool, before: int | None = None) -> Iterator[sa.Row[Any]]:
        """Rows that include each tag's first, or last, from whichever partition has it."""
        for driver, ids in self._ids:
            partitions = [
                one for one in self.catalog.partitions(driver) if before is None or one.start < before
            ]
            for partition in reversed(partitions) if latest else partitions:
                if rows := [row for number in ids for row in self._end_of(partition, number, latest, before)]:
                    yield from rows
                    break

    def _end_of(self, partition: Partition, number: int, latest: bool, before: int | None) -> sa.Result[Any]:
        """One look-up in the table's key, (tagid, t_stamp)."""
        data = self.catalog.data(partition)
        rows = data.select().where(data.c.tagid == bound(number))
        rows = rows if before is None else rows.where(data.c.t_stamp < bound(before))
        return self._session.execute(
            rows.order_by(data.c.t_stamp.desc() if latest else data.c.t_stamp).limit(1)
        )

    def _samples(self, columns: Sequence[Sequence[Any]]) -> Samples:
        ids, stamps, *typed, codes = columns
        cells = [
            real if real is not None else whole if whole is not None else text
            for real, whole, text in zip(*typed, strict=True)
        ]
        positions = [self._position_of[number] for number in ids]
        times = (np.array(stamps, np.int64) * 1000).astype("datetime64[us]")
        good = judge_quality(pa.array(codes, pa.int64()), self._scheme)
        return make_samples(self._tags, positions, times, split_cells(cells), good)

    def _check_quality_scheme(self) -> None:
        """After a pull with nothing good in it, tell a wrong scheme from an outage by the other rows."""
        codes: set[int | None] = set()
        for driver in self._drivers:
            for partition in reversed(self.catalog.partitions(driver)):
                column = self.catalog.data(partition).c.dataintegrity
                codes |= set(self._session.execute(sa.select(column).distinct()).scalars())
                if any(is_good(code, self._scheme) for code in codes):
                    return
        require_some_good(pa.array(codes, pa.int64()), self._scheme, "column 'dataintegrity'")
