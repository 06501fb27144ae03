"""The `influxdb` connector. Each field of each series is one tag."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plantrank_connectors.cells import is_filled, make_samples, split_cells
from plantrank_connectors.errors import SourceError, TagError, tag_error
from plantrank_connectors.influxdb.api import Block, StatementError, ask, names, open_server, quoted
from plantrank_connectors.influxdb.settings import InfluxSettings
from plantrank_connectors.remote import EARLIEST, MAX_TAGS, Deadline, check_count
from plantrank_connectors.samples import Samples, TagInfo
from plantrank_connectors.server import History, ServerConnector, are_good, refuse_wrong_scheme
from plantrank_connectors.settings import find_name
from plantrank_connectors.web import WebClient

_MICROSECOND = timedelta(microseconds=1)
_QUALITY_ROWS = 1000  # at each end of each measurement, to tell a wrong scheme from an outage


class Place(NamedTuple):
    """Where a tag's samples are."""

    measurement: str
    labels: tuple[tuple[str, str], ...]  # InfluxDB's own tags, by key; none is empty
    field: str


class InfluxConnector(ServerConnector[InfluxSettings]):
    @cached_property
    def _places(self) -> dict[str, set[Place]]:
        """By tag, as far as they have been listed. Listing looks at every series, so it is not repeated."""
        return defaultdict(set)

    @contextmanager
    def open(self, deadline: Deadline, password: str | None) -> Iterator[History]:
        with open_server(self.settings, self.context.folder, deadline, password) as client:
            yield _InfluxHistory(client, self.settings, self._places)


class _InfluxHistory(History):
    def __init__(self, client: WebClient, settings: InfluxSettings, places: dict[str, set[Place]]) -> None:
        self._client = client
        self._settings = settings
        self._places = places
        self._database = {"db": settings.database, "rp": settings.retention_policy or ""}
        self._measurements = quoted(settings.measurement) if settings.measurement else "/.*/"
        self._label_keys: dict[str, list[str]] = {}  # by measurement

    def _ask(self, statement: str) -> Iterator[Block]:
        return ask(self._client, statement, **self._database)

    def _names(self, statement: str) -> list[str]:
        return names(self._client, statement, **self._database)

    def list_tags(self, since: datetime | None) -> list[TagInfo]:
        """By each field's last value, since not every series of a measurement has all its fields."""
        self._check_names()
        recent = f"WHERE time >= {_nanoseconds(since)}" if since else ""
        for block in self._ask(f"SELECT last(*) FROM {self._measurements} {recent} GROUP BY *"):
            labels = sorted(
                pair for pair in block.get("tags", {}).items() if pair[1] and self._tells_apart(pair[0])
            )
            for column, last in zip(block["columns"][1:], block["values"][0][1:], strict=True):
                place = Place(block["name"], tuple(labels), column.removeprefix("last_"))
                if last is not None and place.field != self._settings.quality_column:
                    self._places[self._name(place)].add(place)
            check_count(len(self._places), MAX_TAGS, "fields of series")
        return [TagInfo(name) for name in sorted(self._places)]

    def _check_names(self) -> None:
        """InfluxDB answers a question about what is not there with no rows, and no error."""
        settings = self._settings
        if settings.measurement:
            _require(settings.measurement, self._names("SHOW MEASUREMENTS"), "measurement")
        if settings.tag_keys or settings.quality_column:
            keys = self._names(f"SHOW TAG KEYS FROM {self._measurements}")
            for key in settings.tag_keys or ():
                _require(key, keys, "tag key")
            if settings.quality_column:
                fields = self._names(f"SHOW FIELD KEYS FROM {self._measurements}")
                _require(settings.quality_column, keys + fields, "quality_column")

    def _tells_apart(self, key: str) -> bool:
        chosen = self._settings.tag_keys
        return key != self._settings.quality_column and (chosen is None or key in chosen)

    def _name(self, place: Place) -> str:
        parts = [place.measurement] * (not self._settings.measurement) + [value for _, value in place.labels]
        return ".".join(parts if parts and place.field == "value" else [*parts, place.field])

    def _find(self, tags: Sequence[str]) -> Iterator[tuple[str, Place]]:
        if not self._places.keys() >= set(tags):
            self.list_tags(None)
        for tag in filter(self._places.__contains__, tags):
            place, *others = sorted(self._places[tag])
            if others:
                both = f"{_spell(place)} and {_spell(others[0])}"
                raise TagError(f"tag {tag!r} would be both {both}; set measurement or tag_keys", tag)
            yield tag, place

    def _select(self, place: Place, selector: str, *conditions: str, ending: str = "") -> Iterator[Block]:
        """Rows of time, value and, if it is wanted, quality. `selector` is first, last or nothing."""
        measurement, labels = quoted(place.measurement), dict(place.labels)
        quality = self._settings.quality_column
        if measurement not in self._label_keys:
            self._label_keys[measurement] = self._names(f"SHOW TAG KEYS FROM {measurement}")
        keys = filter(self._tells_apart, self._label_keys[measurement])
        tests = [*(f"{quoted(key)}::tag = " + quoted(labels.get(key, ""), "'") for key in keys), *conditions]
        columns = [f"{selector}({quoted(place.field)}::field)", *([quoted(quality)] if quality else [])]
        return self._ask(
            f"SELECT {', '.join(columns)} FROM {measurement} WHERE {' AND '.join(tests) or 'true'} {ending}"
        )

    def _latest(self, place: Place, *conditions: str) -> Iterator[Block]:
        """The last value and, if it is later, the last row, which may hold a bad quality and no value."""
        values = list(self._select(place, "last", *conditions))
        yield from values
        if values and self._settings.quality_column:
            later = f"time >= {(values[0]['values'][0][0] + 1) * 1000}"
            yield from self._select(place, "", *conditions, later, ending="ORDER BY time DESC LIMIT 1")

    def ends(self, tags: Sequence[str]) -> Iterator[datetime]:
        for _, place in self._find(tags):
            for block in (*self._select(place, "first"), *self._latest(place)):
                yield EARLIEST + block["values"][0][0] * _MICROSECOND

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Iterator[Samples]:
        first, stop = _nanoseconds(start), _nanoseconds(end)
        for tag, place in self._find(tags):
            try:
                for block in self._latest(place, f"time < {first}"):
                    yield self._samples(tag, block)
                for block in self._select(place, "", f"time >= {first}", f"time < {stop}"):
                    yield self._samples(tag, block)
            except StatementError as error:
                raise tag_error(error, tag, start, end) from None

    def _samples(self, tag: str, block: Block) -> Samples:
        stamps, values, *codes = zip(*block["values"], strict=True)
        cells, scheme = split_cells(values), self._settings.good_quality
        good = are_good(codes[0], scheme) if scheme else pa.repeat(True, len(stamps))
        times = np.array(stamps, np.int64).view("datetime64[us]")
        samples = make_samples([tag], np.zeros(len(stamps), np.int32), times, cells, good)
        return samples.filter(pc.or_(is_filled(cells), pc.invert(good)))  # or it is other fields' row

    def check_quality_scheme(self) -> None:
        column, scheme = self._settings.quality_column, self._settings.good_quality
        if column and scheme:
            statement = f"SELECT {quoted(column)}, *::field FROM {self._measurements}"
            blocks = (
                block
                for order in ("DESC", "ASC")
                for block in self._ask(f"{statement} ORDER BY time {order} LIMIT {_QUALITY_ROWS}")
            )
            refuse_wrong_scheme((row[1] for block in blocks for row in block["values"]), scheme, column)


def _require(name: str, valid: list[str], kind: str) -> None:
    if (found := find_name(name, valid, kind)) != name:
        raise SourceError(f"there is no {kind} {name!r}; InfluxDB spells it {found!r}")


def _nanoseconds(time: datetime) -> int:
    return (time - EARLIEST) // _MICROSECOND * 1000


def _spell(place: Place) -> str:
    """As in InfluxDB's line protocol."""
    return repr(",".join([place.measurement, *map("=".join, place.labels)]) + f" {place.field}")
