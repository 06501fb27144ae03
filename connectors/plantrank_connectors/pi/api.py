"""Requests to PI Web API. A reply is whole and free of errors, or it is an exception."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from plantrank_connectors.errors import SourceError, SourceUnavailableError
from plantrank_connectors.pi.settings import PiSettings
from plantrank_connectors.remote import CONNECT_SECONDS, Deadline

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class NotFoundError(SourceError):
    """The server has nothing at that path."""


class Api:
    def __init__(self, client: httpx.Client, deadline: Deadline) -> None:
        self._client = client
        self._deadline = deadline

    def get(self, path: str, /, **parameters: Any) -> dict[str, Any]:
        response = self._send(path, parameters)
        try:
            body = response.json()
        except ValueError:
            body = None
        if response.status_code != httpx.codes.OK:
            raise self._failure(response.status_code, body)
        if not isinstance(body, dict):
            raise SourceError(f"the reply from {self._client.base_url} is not PI Web API's JSON; check url")
        if broken := body.get("WebException"):  # it failed after the status had been sent
            raise self._failure(broken.get("StatusCode", 500), broken)
        if body.get("Errors"):
            raise self._failure(response.status_code, body)
        return body

    def _send(self, path: str, parameters: dict[str, Any]) -> httpx.Response:
        self._deadline.check()
        timeout = httpx.Timeout(self._deadline.seconds_left() + 1, connect=CONNECT_SECONDS)
        try:
            return self._client.get(path, params=parameters, timeout=timeout)
        except httpx.TransportError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise SourceError(
                    f"the certificate of {self._client.base_url} is not trusted ({error}); "
                    "set ca_file to the certificate of the authority that issued it"
                ) from None
            raise SourceUnavailableError(f"no whole reply from {self._client.base_url}: {error}") from None

    def _failure(self, status: int, body: Any) -> SourceError:
        if status == httpx.codes.UNAUTHORIZED:
            return SourceError("PI Web API refused the login; check it, and that the server allows this auth")
        said = body.get("Errors") or body.get("Message") if isinstance(body, dict) else None
        reason = (
            "; ".join(map(str, said))
            if isinstance(said, list)
            else said or httpx.codes.get_reason_phrase(status)
        )
        message = f"{self._client.base_url} answered {status}: {reason}"
        if status == httpx.codes.NOT_FOUND:
            return NotFoundError(message)
        return SourceUnavailableError(message) if status in _PASSING_STATUSES else SourceError(message)


@contextmanager
def open_api(settings: PiSettings, folder: Path, deadline: Deadline, password: str | None) -> Iterator[Api]:
    headers = {"Accept": "application/json", "Cache-Control": "no-cache"}
    if password and settings.auth == "bearer":
        headers["Authorization"] = f"Bearer {password}"
    login = (settings.username, password) if settings.username and password else None
    trusted = _trusted(settings.ca_file, folder)
    # A proxy set for the internet cannot reach a plant's historian, and should not see its login.
    with httpx.Client(
        base_url=settings.url, headers=headers, auth=login, verify=trusted, trust_env=False
    ) as client:
        yield Api(client, deadline)


def _trusted(ca_file: str | None, folder: Path) -> ssl.SSLContext:
    path = folder / Path(ca_file).expanduser() if ca_file else None
    try:
        return ssl.create_default_context(cafile=path)
    except OSError as error:
        raise SourceError(f"cannot read ca_file {path} as PEM certificates: {error.strerror}") from None
