"""The `opcua` connector: raw history reads."""

import asyncio
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from asyncua import Client, Node, ua
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509

from plantrank_connectors.cells import Event, one_tag_samples
from plantrank_connectors.errors import SourceError, SourceUnavailableError, TagError
from plantrank_connectors.opcua.nodes import find_nodes, list_tags
from plantrank_connectors.opcua.settings import OpcUaSettings
from plantrank_connectors.opcua.status import failure
from plantrank_connectors.quality import is_good
from plantrank_connectors.remote import CONNECT_SECONDS, EARLIEST, LATEST, Deadline
from plantrank_connectors.samples import Samples, TagInfo
from plantrank_connectors.secrets import reading_named_file
from plantrank_connectors.server import History, ServerConnector

_TICK = timedelta(microseconds=1)


class OpcUaConnector(ServerConnector[OpcUaSettings]):
    @contextmanager
    def open(self, deadline: Deadline, password: str | None) -> Iterator[History]:
        # The client's watchdog would take a server that is busy with a long read for a dead one.
        settings, seconds = self.settings, deadline.seconds_left() + 1
        client = Client(settings.url, timeout=seconds, watchdog_intervall=seconds)
        client.name = client.description = "plantrank"
        if settings.username and password:
            client.set_user(settings.username)
            client.set_password(password)
        try:
            with asyncio.Runner() as runner:
                if settings.is_encrypted:
                    runner.run(_secure(client, settings, self.context.folder))
                runner.run(asyncio.wait_for(client.connect(), CONNECT_SECONDS))
                try:
                    yield _OpcUaHistory(client, runner, deadline, settings)
                finally:
                    runner.run(client.disconnect())
        except ua.UaStatusCodeError as error:
            raise failure(ua.StatusCode(error.code), settings.url) from None
        except OSError as error:
            raise SourceUnavailableError(
                f"no answer from {settings.url}: {str(error) or 'timed out'}"
            ) from None


@dataclass
class _OpcUaHistory(History):
    client: Client
    runner: asyncio.Runner
    deadline: Deadline
    settings: OpcUaSettings

    def wait(self, request: Awaitable[Any]) -> Any:
        return self.runner.run(asyncio.wait_for(request, self.deadline.seconds_left()))

    def list_tags(self, since: datetime | None) -> list[TagInfo]:
        return self.wait(list_tags(self.client, self.settings))

    def ends(self, tags: Sequence[str]) -> Iterator[datetime]:
        for tag, node in self.wait(find_nodes(self.client, self.settings, tags)).items():
            for origin, limit in ((EARLIEST, LATEST), (LATEST, EARLIEST)):
                yield from (event[0] for event in self._first(tag, node, origin, limit))

    def read(self, tags: Sequence[str], start: datetime, end: datetime) -> Iterator[Samples]:
        for tag, node in self.wait(find_nodes(self.client, self.settings, tags)).items():
            # Not as a bounding value: servers may leave those out.
            yield one_tag_samples(tag, self._first(tag, node, start - _TICK, EARLIEST))
            yield from (one_tag_samples(tag, page) for page in self._pages(tag, node, start, end))

    def _pages(self, tag: str, node: Node, start: datetime, end: datetime) -> Iterator[list[Event]]:
        """Follows continuation points to the end, which asyncua's `read_raw_history` does not always do."""
        request = _request(node, start, end, 0)
        page: list[Event] = []
        point = None
        while True:
            earlier, earlier_point = page, point
            page, point = self._next_page(tag, request)
            if point and point == earlier_point and [e[0] for e in page] == [e[0] for e in earlier]:
                raise TagError(f"tag {tag!r}: the server repeats one page of its history for ever", tag)
            # A server that continues from a time sends that time's values again.
            seam = [event for event in earlier if event[0] == earlier[-1][0]]
            yield [event for event in page if event not in seam]
            if not point:
                return

    def _first(self, tag: str, node: Node, origin: datetime, limit: datetime) -> list[Event]:
        """The first value met on the way from `origin` to `limit`, forwards or backwards, if there is one."""
        request = _request(node, origin, limit, 1)
        page, point = self._next_page(tag, request)
        while point and not page:  # a server may pause its search
            page, point = self._next_page(tag, request)
        if point:  # a session may hold only a few of them
            request.ReleaseContinuationPoints = True
            self.wait(self.client.uaclient.history_read(request))
        return page

    def _next_page(self, tag: str, request: ua.HistoryReadParameters) -> tuple[list[Event], bytes | None]:
        """A page and its continuation point, to which `request` is moved on."""
        (result,) = self.wait(self.client.uaclient.history_read(request))
        if result.StatusCode.value == ua.StatusCodes.BadNoData:
            return [], None
        if not result.StatusCode.is_good():
            error = failure(result.StatusCode, f"tag {tag!r}: its history")
            raise error if isinstance(error, SourceUnavailableError) else TagError(str(error), tag)
        request.NodesToRead[0].ContinuationPoint = result.ContinuationPoint
        values = getattr(result.HistoryData, "DataValues", None) or []
        events = [_event(one) for one in values if one.StatusCode.value != ua.StatusCodes.BadBoundNotFound]
        return events, result.ContinuationPoint


async def _secure(client: Client, settings: OpcUaSettings, folder: Path) -> None:
    """Sign and encrypt, and talk only to the holder of `server_certificate`."""
    certificate, key, server = (
        _readable(name, getattr(settings, name), folder)
        for name in ("certificate", "private_key", "server_certificate")
    )
    policy = getattr(security_policies, f"SecurityPolicy{settings.security}")
    try:
        await client.set_security(policy, certificate, key, server_certificate=str(server))
        extensions = (await uacrypto.load_certificate(certificate)).extensions
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
    except (x509.ExtensionNotFound, IndexError):
        raise SourceError(f"{certificate} needs an application URI among its alternative names") from None
    except (ValueError, TypeError) as error:
        raise SourceError(
            f"cannot use the certificates and key (.pem or .der, no passphrase): {error}"
        ) from None


def _readable(key: str, file: str, folder: Path) -> Path:
    with reading_named_file(key, file, folder) as path, path.open("rb"):
        return path


def _request(node: Node, origin: datetime, limit: datetime, most: int) -> ua.HistoryReadParameters:
    return ua.HistoryReadParameters(
        HistoryReadDetails=ua.ReadRawModifiedDetails(
            IsReadModified=False, StartTime=origin, EndTime=limit, NumValuesPerNode=most, ReturnBounds=False
        ),
        TimestampsToReturn=ua.TimestampsToReturn.Source,
        ReleaseContinuationPoints=False,
        NodesToRead=[ua.HistoryReadValueId(NodeId=node.nodeid)],
    )


def _event(value: Any) -> Event:
    cell = value.Value.Value if value.Value else None
    cell = cell.Text if isinstance(cell, ua.LocalizedText) else cell
    return value.SourceTimestamp or value.ServerTimestamp, cell, is_good(value.StatusCode.value, "opc_ua")
