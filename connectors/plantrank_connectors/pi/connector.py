"""The `pi` connector: recorded values, as the archive holds them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, TypeAlias

import httpx

from plantrank_connectors.cells import Event, one_tag_samples
from plantrank_connectors.errors import SourceError, TagError, tag_error
from plantrank_connectors.pi.api import PointError, get
from plantrank_connectors.pi.logins import make_login
from plantrank_connectors.pi.settings import PiSettings
from plantrank_connectors.remote import EARLIEST, MAX_TAGS, Deadline, check_count
from plantrank_connectors.samples import Samples, TagInfo
from plantrank_connectors.server import History, ServerConnector
from plantrank_connectors.settings import find_name
from plantrank_connectors.web import WebClient

Item: TypeAlias = dict[str, Any]

_POINTS_PER_PAGE = 1000
_POINT_FIELDS = "Items.Name;Items.EngineeringUnits;Items.Step;Items.PointType"
_NOT_IN_NAMES = set("*'?;{}[]|\\`\"")  # in a path, these would select some other object
_AROUND_START = 10  # values to ask for backwards, of which some may be at the start itself
_AHEAD = timedelta(days=366)  # older archives refuse times far in the future


class PiConnector(ServerConnector[PiSettings]):
    @cached_property
    def _login(self) -> httpx.Auth | None:
        return make_login(self.settings, self.context.folder)

    @contextmanager
    def open(self, deadline: Deadline, password: str | None) -> Iterator[History]:
        with WebClient(self.settings, self.context.folder, deadline, self._login) as client:
            yield _PiHistory(client, self.settings)


class _PiHistory(History):
    def __init__(self, client: WebClient, settings: PiSettings) -> None:
        self._get = partial(get, client)
        self._settings = settings
        self._server = _choose_server(self._get("dataservers")["Items"], settings.server)

    def list_tags(self, since: datetime | None) -> list[TagInfo]:
        points: list[Item] = []
        while page := self._get(
            f"dataservers/{self._server['WebId']}/points",
            nameFilter=self._settings.point_filter,
            startIndex=len(points),
            maxCount=_POINTS_PER_PAGE,
            selectedFields=f"{_POINT_FIELDS};WebException",
        ).get("Items"):
            points += page
            check_count(len(points), MAX_TAGS, "points match point_filter")
        return [_tag_info(point) for point in points if point.get("PointType") not in ("Blob", "Timestamp")]

    def ends(self, tags: Sequence[str]) -> Iterator[datetime]:
        history = _spell(EARLIEST), _spell(datetime.now(UTC) + _AHEAD)
        for tag, stream in self._streams(tags):
            for origin, limit in (history, history[::-1]):
                yield from (_event(item)[0] for item in self._recorded(tag, stream, origin, limit, 1))

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Iterator[Samples]:
        for tag, stream in self._streams(tags):
            backwards = self._recorded(tag, stream, _spell(start), _spell(EARLIEST), _AROUND_START)
            earlier = [event for event in map(_event, reversed(backwards)) if event[0] < start]
            yield one_tag_samples(tag, earlier)
            for page in self._pages(tag, stream, start, end):
                yield one_tag_samples(tag, list(map(_event, page)))

    def _streams(self, tags: Sequence[str]) -> Iterator[tuple[str, str]]:
        """(tag, its path in the API) for each tag that exists."""
        for tag in tags:
            if _NOT_IN_NAMES.isdisjoint(tag):
                try:
                    point = self._get("points", path=f"\\\\{self._server['Name']}\\{tag}")
                except PointError as error:
                    if error.status == httpx.codes.NOT_FOUND:
                        continue
                    raise tag_error(error, tag) from None
                yield tag, f"streams/{point['WebId']}"

    def _pages(self, tag: str, stream: str, start: datetime, end: datetime) -> Iterator[list[Item]]:
        """The server cuts a reply short without a word, so ask on from its end until nothing is new."""
        seam, seen, size = _spell(start), 0, self._settings.page_size
        while True:
            page = self._recorded(tag, stream, seam, _spell(end), size)
            if new := page[min(seen, _leading(page, seam)) :]:
                yield new
            elif len(page) < size:
                return
            else:
                raise TagError(f"tag {tag!r} has {size} values or more at {seam}; raise page_size", tag)
            seam = page[-1]["Timestamp"]  # as spelled, since it may be finer than a microsecond
            seen = _leading(page[::-1], seam)

    def _recorded(self, tag: str, stream: str, origin: str, limit: str, most: int) -> list[Item]:
        """Values from `origin` to `limit`, both included; newest first if `limit` is the earlier."""
        query = {"startTime": origin, "endTime": limit, "boundaryType": "Inside", "maxCount": most}
        first, last = sorted(map(datetime.fromisoformat, (origin, limit)))
        try:
            items: list[Item] = self._get(f"{stream}/recorded", **query)["Items"]
            _refuse_failed_read(items, first, last)
        except PointError as error:
            raise tag_error(error, tag, first, last) from None
        return items


def _choose_server(servers: list[Item], wanted: str | None) -> Item:
    by_name = {server["Name"]: server for server in servers}
    if not servers:
        raise SourceError("PI Web API lists no Data Archive for this login")
    if wanted is None and len(servers) > 1:
        raise SourceError(f"set server to one of the Data Archives: {', '.join(by_name)}")
    return by_name[find_name(wanted, by_name, "Data Archive")] if wanted else servers[0]


def _tag_info(point: Item) -> TagInfo:
    is_linear = point.get("Step") is False and point.get("PointType", "").startswith("Float")
    return TagInfo(point["Name"], point.get("EngineeringUnits") or None, "linear" if is_linear else "step")


def _spell(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")  # with no zone it would be the server's


def _leading(items: list[Item], stamp: str) -> int:
    return sum(1 for _ in takewhile(lambda item: item["Timestamp"] == stamp, items))


def _refuse_failed_read(items: list[Item], first: datetime, last: datetime) -> None:
    """An error in one value makes a bad sample. One with no time in the span stands for the whole read."""
    for item in items:
        if errors := item.get("Errors"):
            stamp = item.get("Timestamp")
            in_value = all(error.get("FieldName") != "Timestamp" for error in errors)
            if not (in_value and stamp and first <= datetime.fromisoformat(stamp) <= last):
                raise PointError(f"PI Web API could not read it: {errors[0].get('Message')}", httpx.codes.OK)


def _event(item: Item) -> Event:
    value: Any = item.get("Value")
    good = item.get("Good") is True and not item.get("Questionable") and not item.get("Errors")
    if isinstance(value, dict):  # a digital state; a system one's number, such as 246, is no measurement
        value, good = value.get("Name"), good and not value.get("IsSystem")
    return datetime.fromisoformat(item["Timestamp"]), value, good
