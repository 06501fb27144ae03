"""The `pi` connector: recorded values, as the archive holds them."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Any, TypeAlias, TypeVar

from plantrank_connectors.cells import Event, keep_span, one_tag_samples
from plantrank_connectors.connector import Connector
from plantrank_connectors.errors import SourceError, TagError, about_tag
from plantrank_connectors.pi.api import Api, NotFoundError, open_api
from plantrank_connectors.pi.settings import PiSettings
from plantrank_connectors.remote import EARLIEST, MAX_SAMPLES, MAX_TAGS, Deadline, check_size, pull
from plantrank_connectors.samples import Samples, TagInfo, join_samples
from plantrank_connectors.settings import SourceContext, nearest

T = TypeVar("T")
Item: TypeAlias = dict[str, Any]

_POINTS_PER_PAGE = 1000
_POINT_FIELDS = "Items.Name;Items.EngineeringUnits;Items.Step;Items.PointType"
_NOT_IN_NAMES = set("*'?;{}[]|\\`\"")  # in a path, these would select some other object
_AROUND_START = 10  # values to ask for backwards, of which some may be at the start itself
_AHEAD = timedelta(days=366)  # older archives refuse times far in the future


class PiConnector(Connector):
    def __init__(self, settings: PiSettings, context: SourceContext) -> None:
        self._settings = settings
        self._context = context

    def list_tags(self) -> list[TagInfo]:
        return self._run(_Archive.list_tags)

    def extent(self, tags: Sequence[str]) -> tuple[datetime, datetime] | None:
        times = self._run(lambda archive: list(archive.ends(tags)))
        return (min(times), max(times)) if times else None

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Samples:
        return keep_span(self._run(lambda archive: archive.read(tags, start, end)), start, end)

    def _run(self, work: Callable[["_Archive"], T]) -> T:
        def attempt(deadline: Deadline, password: str | None) -> T:
            with open_api(self._settings, self._context.folder, deadline, password) as api:
                return work(_Archive(api, self._settings))

        return pull(self._context, self._settings, attempt)


class _Archive:
    def __init__(self, api: Api, settings: PiSettings) -> None:
        self._api = api
        self._settings = settings
        self._server = _choose_server(api.get("dataservers")["Items"], settings.server)

    def list_tags(self) -> list[TagInfo]:
        points: list[Item] = []
        while page := self._api.get(
            f"dataservers/{self._server['WebId']}/points",
            nameFilter=self._settings.point_filter,
            startIndex=len(points),
            maxCount=_POINTS_PER_PAGE,
            selectedFields=f"{_POINT_FIELDS};WebException",
        ).get("Items"):
            points += page
            check_size(len(points), MAX_TAGS, "points match point_filter")
        return [_tag_info(point) for point in points if point.get("PointType") not in ("Blob", "Timestamp")]

    def ends(self, tags: Sequence[str]) -> Iterator[datetime]:
        history = _spell(EARLIEST), _spell(datetime.now(UTC) + _AHEAD)
        for tag, stream in self._streams(tags):
            for origin, limit in (history, history[::-1]):
                yield from (_event(item)[0] for item in self._recorded(tag, stream, origin, limit, 1))

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Samples:
        parts, count = [], 0
        for tag, stream in self._streams(tags):
            backwards = self._recorded(tag, stream, _spell(start), _spell(EARLIEST), _AROUND_START)
            earlier = [event for event in map(_event, reversed(backwards)) if event[0] < start]
            parts.append(one_tag_samples(tag, earlier))
            for page in self._pages(tag, stream, start, end):
                parts.append(one_tag_samples(tag, list(map(_event, page))))
                count += len(page)
                check_size(count, MAX_SAMPLES, "samples in one pull")
        return join_samples(parts)

    def _streams(self, tags: Sequence[str]) -> Iterator[tuple[str, str]]:
        """(tag, its path in the API) for each tag that exists."""
        for tag in dict.fromkeys(tags):
            if _NOT_IN_NAMES.isdisjoint(tag):
                try:
                    point = self._api.get("points", path=f"\\\\{self._server['Name']}\\{tag}")
                except NotFoundError:
                    continue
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
        try:
            query = {"startTime": origin, "endTime": limit, "boundaryType": "Inside", "maxCount": most}
            items: list[Item] = self._api.get(f"{stream}/recorded", **query)["Items"]
            _refuse_failed_read(items, *sorted(map(datetime.fromisoformat, (origin, limit))))
        except SourceError as error:
            raise about_tag(error, tag) from None
        return items


def _choose_server(servers: list[Item], wanted: str | None) -> Item:
    by_name = {server["Name"].casefold(): server for server in servers}
    names = [server["Name"] for server in servers]
    if not servers:
        raise SourceError("PI Web API lists no Data Archive for this login")
    if wanted is None and len(servers) > 1:
        raise SourceError(f"set server to one of the Data Archives: {', '.join(names)}")
    if wanted is not None and wanted.casefold() not in by_name:
        raise SourceError(f"there is no Data Archive {wanted!r}; the nearest is {nearest(wanted, names)!r}")
    return by_name[wanted.casefold()] if wanted else servers[0]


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
                raise SourceError(f"PI Web API could not read it: {errors[0].get('Message')}")


def _event(item: Item) -> Event:
    value: Any = item.get("Value")
    good = item.get("Good") is True and not item.get("Questionable") and not item.get("Errors")
    if isinstance(value, dict):  # a digital state; a system one's number, such as 246, is no measurement
        value, good = value.get("Name"), good and not value.get("IsSystem")
    return datetime.fromisoformat(item["Timestamp"]), value, good
