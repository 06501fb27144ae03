"""The `opcua` connector: raw history reads."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from asyncua import Client, Node, ua

from plantrank_connectors.cells import Event, keep_span, one_tag_samples
from plantrank_connectors.connector import Connector
from plantrank_connectors.errors import TagError, about_tag
from plantrank_connectors.opcua.nodes import find_nodes, list_tags
from plantrank_connectors.opcua.session import failure, open_session
from plantrank_connectors.opcua.settings import OpcUaSettings
from plantrank_connectors.quality import is_good
from plantrank_connectors.remote import EARLIEST, LATEST, MAX_SAMPLES, Deadline, check_size, pull
from plantrank_connectors.samples import Samples, TagInfo, join_samples
from plantrank_connectors.settings import SourceContext

T = TypeVar("T")

_TICK = timedelta(microseconds=1)


class OpcUaConnector(Connector):
    def __init__(self, settings: OpcUaSettings, context: SourceContext) -> None:
        self._settings = settings
        self._context = context

    def list_tags(self) -> list[TagInfo]:
        return self._run(lambda client: list_tags(client, self._settings))

    def extent(self, tags: Sequence[str]) -> tuple[datetime, datetime] | None:
        async def work(client: Client) -> list[Event]:
            return [
                event
                for tag, node in (await find_nodes(client, self._settings, tags)).items()
                for origin, limit in ((EARLIEST, LATEST), (LATEST, EARLIEST))
                for event in await _first(client, tag, node, origin, limit)
            ]

        times = [time for time, _, _ in self._run(work)]
        return (min(times), max(times)) if times else None

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Samples:
        async def work(client: Client) -> Samples:
            parts, count = [], 0
            for tag, node in (await find_nodes(client, self._settings, tags)).items():
                # Not as a bounding value: servers may leave those out.
                parts.append(one_tag_samples(tag, await _first(client, tag, node, start - _TICK, EARLIEST)))
                async for page in _pages(client, tag, node, start, end):
                    parts.append(one_tag_samples(tag, page))
                    count += len(page)
                    check_size(count, MAX_SAMPLES, "samples in one pull")
            return join_samples(parts)

        return keep_span(self._run(work), start, end)

    def _run(self, work: Callable[[Client], Awaitable[T]]) -> T:
        async def attempt(deadline: Deadline, password: str | None) -> T:
            async with open_session(self._settings, self._context.folder, deadline, password) as client:
                return await work(client)

        return pull(self._context, self._settings, lambda *given: asyncio.run(attempt(*given)))


async def _pages(
    client: Client, tag: str, node: Node, start: datetime, end: datetime
) -> AsyncIterator[list[Event]]:
    """Follows continuation points to the end, which asyncua's `read_raw_history` does not always do."""
    details = _details(start, end, 0)
    page: list[Event] = []
    point = None
    while True:
        earlier, earlier_point = page, point
        page, point = await _read_page(client, tag, node, details, point)
        if point and point == earlier_point and [e[0] for e in page] == [e[0] for e in earlier]:
            raise TagError(
                f"tag {tag!r}: the server repeats one page of its history, and never reaches the rest", tag
            )
        # A server that continues from a time sends that time's values again.
        seam = [event for event in earlier if event[0] == earlier[-1][0]]
        yield [event for event in page if event not in seam]
        if not point:
            return


async def _first(client: Client, tag: str, node: Node, origin: datetime, limit: datetime) -> list[Event]:
    """The first value met on the way from `origin` to `limit`, forwards or backwards, if there is one."""
    details = _details(origin, limit, 1)
    page, point = await _read_page(client, tag, node, details, None)
    while point and not page:  # a server may pause its search
        page, point = await _read_page(client, tag, node, details, point)
    if point:  # a session may hold only a few of them
        await client.uaclient.history_read(_request(node, details, point, release=True))
    return page


def _details(origin: datetime, limit: datetime, most: int) -> ua.ReadRawModifiedDetails:
    return ua.ReadRawModifiedDetails(
        IsReadModified=False,
        StartTime=origin.astimezone(UTC),
        EndTime=limit.astimezone(UTC),
        NumValuesPerNode=most,
        ReturnBounds=False,
    )


def _request(
    node: Node, details: ua.ReadRawModifiedDetails, point: bytes | None, *, release: bool = False
) -> ua.HistoryReadParameters:
    return ua.HistoryReadParameters(
        HistoryReadDetails=details,
        TimestampsToReturn=ua.TimestampsToReturn.Source,
        ReleaseContinuationPoints=release,
        NodesToRead=[ua.HistoryReadValueId(NodeId=node.nodeid, ContinuationPoint=point)],
    )


async def _read_page(
    client: Client, tag: str, node: Node, details: ua.ReadRawModifiedDetails, point: bytes | None
) -> tuple[list[Event], bytes | None]:
    (result,) = await client.uaclient.history_read(_request(node, details, point))
    if result.StatusCode.value == ua.StatusCodes.BadNoData:
        return [], None
    if not result.StatusCode.is_good():
        raise about_tag(failure(result.StatusCode, "its history"), tag)
    values = getattr(result.HistoryData, "DataValues", None) or []
    events = [_event(value) for value in values if value.StatusCode.value != ua.StatusCodes.BadBoundNotFound]
    return events, result.ContinuationPoint


def _event(value: Any) -> Event:
    cell = value.Value.Value if value.Value else None
    cell = cell.Text if isinstance(cell, ua.LocalizedText) else cell
    return value.SourceTimestamp or value.ServerTimestamp, cell, is_good(value.StatusCode.value, "opc_ua")
