"""The ways to log in to PI Web API. Each lasts as long as its connector, which is one run."""

import base64
from collections.abc import Generator
from pathlib import Path
from typing import Any

import httpx

from plantrank_connectors.errors import SourceError, SourceUnavailableError
from plantrank_connectors.oauth import fetch_token
from plantrank_connectors.pi.settings import PiSettings
from plantrank_connectors.secrets import trusted_authorities

Exchange = Generator[httpx.Request, httpx.Response, None]

# How MIT Kerberos and Windows say that no domain controller answered.
_NO_KDC = ("Cannot contact any KDC", "No authority could be contacted", "no logon servers")


def make_login(settings: PiSettings, folder: Path) -> httpx.Auth | None:
    if settings.auth == "bearer":
        return _Bearer(settings, folder)
    password = settings.read_password(folder)
    if settings.auth == "kerberos":
        return _Kerberos(settings.username, password)
    return httpx.BasicAuth(settings.username, password) if settings.username and password else None


class _Bearer(httpx.Auth):
    """A token is used until the server refuses it. Then a new one is fetched, or read from its file."""

    def __init__(self, settings: PiSettings, folder: Path) -> None:
        self._settings = settings
        self._folder = folder
        self._header = self._new_header()

    def _new_header(self) -> str:
        settings, token = self._settings, str(self._settings.read_password(self._folder))
        if settings.oauth:
            token = fetch_token(settings.oauth, token, trusted_authorities(settings.ca_file, self._folder))
        return f"Bearer {token}"

    def auth_flow(self, request: httpx.Request) -> Exchange:
        request.headers["Authorization"] = sent = self._header
        if (yield request).status_code == httpx.codes.UNAUTHORIZED:
            self._header = self._new_header()
            if self._header != sent:
                request.headers["Authorization"] = self._header
                yield request


class _Kerberos(httpx.Auth):
    """Without a username, the process's own identity: its Windows account, ticket or client keytab."""

    def __init__(self, username: str | None, password: str | None) -> None:
        self._login = username, password
        self._context: Any = None

    def auth_flow(self, request: httpx.Request) -> Exchange:
        ticket = base64.b64encode(self._ticket(request.url.host)).decode()
        request.headers["Authorization"] = f"Negotiate {ticket}"
        yield request

    def _ticket(self, host: str) -> bytes:
        """One for each request, since a server refuses one that it has seen."""
        try:
            import spnego

            earlier, self._context = self._context, None  # after a failure, log in afresh
            context = (
                earlier.new_context()
                if earlier
                else spnego.client(*self._login, hostname=host, service="HTTP", protocol="kerberos")
            )
            ticket, self._context = context.step(), context
        except ImportError:
            raise SourceError('Kerberos needs the extra: pip install "plantrank[kerberos]"') from None
        except Exception as error:  # pyspnego passes on the errors of the libraries below it
            kind = SourceUnavailableError if any(words in str(error) for words in _NO_KDC) else SourceError
            raise kind(f"Kerberos gave no ticket for HTTP/{host}: {error}") from None
        return bytes(ticket or b"")
