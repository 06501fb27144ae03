"""Requests to a server over HTTP: what each way of failing means."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from plantrank_connectors.errors import SourceError, SourceUnavailableError
from plantrank_connectors.remote import CONNECT_SECONDS, Deadline, WebSettings
from plantrank_connectors.secrets import scrub, trusted_authorities

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


@contextmanager
def reaching(url: object) -> Iterator[None]:
    """Turns a failure to exchange anything with `url` into a `SourceError`."""
    try:
        yield
    except httpx.RequestError as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise SourceError(
                f"the certificate of {url} is not trusted ({error}); "
                "set ca_file to the certificate of the authority that issued it"
            ) from None
        raise SourceUnavailableError(f"no whole reply from {url}: {error}") from None


def refusal(url: object, status: int, reason: str | None) -> SourceError:
    kind = SourceUnavailableError if status in _PASSING_STATUSES else SourceError
    return kind(f"{url} answered {status}: {reason or httpx.codes.get_reason_phrase(status)}")


def offered_logins(response: httpx.Response) -> list[str]:
    """The methods that a 401 says the server takes, such as Negotiate or Basic."""
    unquoted = re.sub(r'"[^"]*"', "", response.headers.get("WWW-Authenticate", ""))
    return list(dict.fromkeys(re.findall(r"(?:^|,)\s*([\w-]+)(?=\s|,|$)", unquoted)))


def without_login(message: str, response: httpx.Response) -> str:
    """A server may quote what it was sent, which need not be the password itself."""
    return scrub(message, response.request.headers.get("Authorization", "").partition(" ")[2])


class WebClient(httpx.Client):
    """Asks one server, until a deadline."""

    def __init__(self, settings: WebSettings, folder: Path, deadline: Deadline, login: Any) -> None:
        super().__init__(
            base_url=settings.url,
            headers={"Accept": "application/json", "Cache-Control": "no-cache"},
            auth=login,
            verify=trusted_authorities(settings.ca_file, folder),
            trust_env=False,  # a proxy for the internet cannot reach a historian, and must not see its login
        )
        self._deadline = deadline

    @contextmanager
    def asking(self, path: str, parameters: dict[str, Any]) -> Iterator[httpx.Response]:
        """The reply to a GET, with its body still to be read."""
        self._deadline.check()
        timeout = httpx.Timeout(self._deadline.seconds_left() + 1, connect=CONNECT_SECONDS)
        with (
            reaching(self.base_url),
            self.stream("GET", path, params=parameters, timeout=timeout) as response,
        ):
            yield response
