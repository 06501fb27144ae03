"""Ignition's bookkeeping: the ids that each tag has had, and the tables that hold each span of time."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from typing import Any, NamedTuple

import sqlalchemy as sa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.ignition.settings import IgnitionSettings
from plantrank_connectors.samples import TagInfo
from plantrank_connectors.settings import find_name
from plantrank_connectors.sql.database import ReadOnlySession

_FLOAT_DATATYPE, _DATE_DATATYPE = 1, 3
_STEPPED_QUERY_MODES = (0, 1, 2)  # discrete, and the plain deadbands of versions before 7.3
OPEN_END = 2**62
_DATA_COLUMNS = ("tagid", "t_stamp", "floatvalue", "intvalue", "stringvalue", "dataintegrity")


@dataclass(frozen=True)
class Partition:
    name: str
    driver: int
    start: int  # milliseconds since 1970, like `t_stamp`
    end: int


class _Entry(NamedTuple):
    """One id that a tag has had."""

    number: int
    driver: int
    path: str  # as spelled
    is_analog: bool  # stored only where it leaves a straight line


class Catalog:
    """A driver is one gateway's use of one tag provider. Each has partitions of its own."""

    def __init__(self, session: ReadOnlySession, settings: IgnitionSettings) -> None:
        self._session = session
        self._settings = settings
        self._tables = {name.casefold(): name for name in session.table_names(settings.schema_name)}
        self.drivers = self._choose_drivers()

    def _table(self, name: str, *columns: str) -> sa.TableClause:
        """Names come from rows of `sqlth_partitions`, so only that of a real table gets into SQL."""
        if name.casefold() not in self._tables:
            raise SourceError(
                f"Ignition's table {name!r} is missing, or hidden from this login; check url and schema"
            )
        return sa.table(
            self._tables[name.casefold()], *map(sa.column, columns), schema=self._settings.schema_name
        )

    def _rows(self, name: str, *columns: str) -> list[Any]:
        return list(self._session.execute(self._table(name, *columns).select()))

    def data(self, partition: Partition) -> sa.TableClause:
        return self._table(partition.name, *_DATA_COLUMNS)

    def _choose_drivers(self) -> dict[int, tuple[str, str]]:
        """(gateway, provider) by id."""
        rows = self._rows("sqlth_drv", "id", "name", "provider")
        drivers = {number: (gateway or "", provider or "") for number, gateway, provider in rows}
        providers = (self._settings.provider,) if self._settings.provider else ()
        for part, (key, wanted) in enumerate([("gateway", self._settings.gateways), ("provider", providers)]):
            present = {driver[part].casefold() for driver in drivers.values()}
            kept = {find_name(name, present, key) for name in wanted} or present
            drivers = {
                number: driver for number, driver in drivers.items() if driver[part].casefold() in kept
            }
        return drivers

    @cached_property
    def _entries(self) -> dict[str, list[_Entry]]:
        """By folded path, oldest first. Retired ids hold history too."""
        driver_of = dict(self._rows("sqlth_scinfo", "id", "drvid"))
        entries = defaultdict(list)
        rows = self._rows("sqlth_te", "id", "tagpath", "scid", "datatype", "querymode")
        for number, path, group, datatype, mode in sorted(rows):
            if path and driver_of.get(group) in self.drivers and datatype != _DATE_DATATYPE:
                is_analog = datatype == _FLOAT_DATATYPE and mode not in _STEPPED_QUERY_MODES
                entries[path.casefold()].append(_Entry(number, driver_of[group], path, is_analog))
        return entries

    def tags(self) -> list[TagInfo]:
        """Each under its first spelling, and interpolated as it is stored now."""
        ends = sorted((entries[0].path, entries[-1].is_analog) for entries in self._entries.values())
        return [TagInfo(path, None, "linear" if is_analog else "step") for path, is_analog in ends]

    def ids(self, tag: str) -> dict[int, list[int]]:
        """The ids that a tag has had, by driver."""
        ids = defaultdict(list)
        for entry in self._entries.get(tag.casefold(), ()):
            ids[entry.driver].append(entry.number)
        owners = {self.drivers[driver] for driver in ids}
        gateways, providers = ({owner[part].casefold() for owner in owners} for part in (0, 1))
        if len(providers) > 1:
            raise SourceError(f"the providers {sorted(providers)} each have a tag {tag!r}; set provider")
        if len(gateways) > 1 and not self._settings.gateways:
            raise SourceError(
                f"the gateways {sorted(gateways)} each have a tag {tag!r}; "
                "set gateways to one of them, or to all if they are one gateway renamed"
            )
        return ids

    def partitions(self, driver: int) -> list[Partition]:
        """Oldest first, without the oldest ones whose tables were dropped to free space."""
        own = sorted((one for one in self._partitions if one.driver == driver), key=lambda one: one.start)
        return list(dropwhile(lambda one: one.name not in self._tables, own)) or own

    @cached_property
    def _partitions(self) -> list[Partition]:
        spans: dict[tuple[str, int], list[int]] = defaultdict(list)  # a table can be listed more than once
        rows = self._rows("sqlth_partitions", "pname", "drvid", "start_time", "end_time", "blocksize")
        for name, driver, start, end, block_size in rows:
            if not block_size:  # or it holds summaries of another partition's rows
                spans[name.casefold(), driver] += [start or 0, end or OPEN_END]
        return [Partition(name, driver, min(ends), max(ends)) for (name, driver), ends in spans.items()]
