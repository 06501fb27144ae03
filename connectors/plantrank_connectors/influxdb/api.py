"""InfluxQL statements and their answers. An answer is whole, or it is an exception."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import httpx

from plantrank_connectors.errors import SourceError, SourceUnavailableError
from plantrank_connectors.influxdb.settings import InfluxServerSettings
from plantrank_connectors.remote import Deadline
from plantrank_connectors.web import WebClient, refusal, without_login

Block: TypeAlias = dict[str, Any]  # some rows of one series: its name, tags, columns and values

_ROWS_PER_CHUNK = 50_000


class StatementError(SourceError):
    """The server works, but refused one statement."""


def quoted(text: str, mark: str = '"') -> str:
    """A name or, with a single quote, a value."""
    return mark + text.replace("\\", "\\\\").replace(mark, "\\" + mark).replace("\n", "\\n") + mark


@contextmanager
def open_server(
    settings: InfluxServerSettings, folder: Path, deadline: Deadline, password: str | None
) -> Iterator[WebClient]:
    login = (settings.username, password) if settings.username else None
    with WebClient(settings, folder, deadline, login) as client:
        if password and not login:
            client.headers["Authorization"] = f"Token {password}"
        yield client


def ask(client: WebClient, statement: str, **place: str) -> Iterator[Block]:
    """Times are in microseconds. Only an answer in chunks is safe from the server's max-row-limit."""
    parameters = {"q": statement, "epoch": "u", "chunked": "true", "chunk_size": _ROWS_PER_CHUNK, **place}
    with client.asking("query", parameters) as response:
        if not response.is_success:
            raise _refused(client, response)
        is_whole = False
        for result in _results(client, response):
            if "error" in result:
                raise StatementError(f"InfluxDB answered: {result['error']}")
            is_whole = not result.get("partial")
            yield from (block for block in result.get("series", ()) if block.get("values"))
    if not is_whole:
        raise SourceUnavailableError(f"no whole reply from {client.base_url}: it ended part-way")


def names(client: WebClient, statement: str, **place: str) -> list[str]:
    """The answer to a SHOW statement."""
    return [row[0] for block in ask(client, statement, **place) for row in block["values"]]


def _results(client: WebClient, response: httpx.Response) -> Iterator[dict[str, Any]]:
    rest = b""
    try:
        for received in response.iter_bytes():  # httpx's own lines also end at Unicode's line breaks
            *lines, rest = (rest + received).split(b"\n")
            yield from (result for line in lines for result in json.loads(line)["results"])
        yield from json.loads(rest)["results"] if rest.strip() else ()
    except (ValueError, KeyError, TypeError):
        raise SourceError(f"the reply from {client.base_url} is not InfluxDB's JSON; check url") from None


def _refused(client: WebClient, response: httpx.Response) -> SourceError:
    said = ""
    with suppress(ValueError, AttributeError):
        body = json.loads(response.read())
        said = without_login(str(body.get("error") or body.get("message") or ""), response)
    if response.status_code == httpx.codes.UNAUTHORIZED:
        said += "; give username and password_env, or for a token password_env alone"
    return refusal(client.base_url, response.status_code, said)
