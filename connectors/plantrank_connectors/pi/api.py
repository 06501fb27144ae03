"""Requests to PI Web API. A reply is whole and free of errors, or it is an exception."""

from typing import Any

import httpx

from plantrank_connectors.errors import SourceError, SourceUnavailableError
from plantrank_connectors.web import WebClient, offered_logins, refusal, without_login

_AUTH_FOR = {"negotiate": "kerberos", "basic": "basic", "bearer": "bearer"}
_ARCHIVE_FAULTS = (500, 502)  # with errors of its own, the API is well and passes on the archive's


class PointError(SourceError):
    """The API works, but did not give what one request asked of the archive."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class PassingPointError(PointError, SourceUnavailableError):
    """The same, where a later try may work."""


def get(client: WebClient, path: str, /, **parameters: Any) -> dict[str, Any]:
    with client.asking(path, parameters) as response:
        response.read()
    if response.status_code == httpx.codes.UNAUTHORIZED:
        raise _refused_login(response)
    try:
        body = response.json()
    except ValueError:
        body = None
    if not isinstance(body, dict):
        if response.is_success:
            raise SourceError(f"the reply from {client.base_url} is not PI Web API's JSON; check url")
        raise refusal(client.base_url, response.status_code, None)
    status = response.status_code
    if broken := body.get("WebException"):  # it failed after the status had been sent
        status, body = broken.get("StatusCode", 500), broken
    elif status == httpx.codes.OK and not body.get("Errors"):
        return body
    said = "; ".join(map(str, body.get("Errors") or ())) or str(body.get("Message", ""))
    error = refusal(client.base_url, status, without_login(said, response))
    if not isinstance(error, SourceUnavailableError):
        raise PointError(str(error), status)
    raise PassingPointError(str(error), status) if said and status in _ARCHIVE_FAULTS else error


def _refused_login(response: httpx.Response) -> SourceError:
    offered = offered_logins(response)
    used = response.request.headers.get("Authorization", "").partition(" ")[0]
    choices = [f'auth = "{_AUTH_FOR[name]}"' for name in map(str.lower, offered) if name in _AUTH_FOR]
    refused = f"refused the login by {used}" if used else "needs a login"
    offer = f"; it offers {', '.join(offered)}" if offered else ""
    if choices and used.lower() not in map(str.lower, offered):
        offer += f", so set {' or '.join(choices)}"
    return SourceError(f"PI Web API {refused}{offer}")
