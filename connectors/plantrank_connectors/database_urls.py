"""A database's URL: as it is checked, as it is connected to, and as it is shown without its password."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import unquote, unquote_plus

from pydantic import AfterValidator, PlainSerializer

from plantrank_connectors.errors import SourceError
from plantrank_connectors.secrets import HIDDEN, KEYED_PASSWORD, LOGIN_PASSWORD, PASSWORD_KEY

if TYPE_CHECKING:
    from sqlalchemy import URL

_IN_URL = [
    re.compile(LOGIN_PASSWORD.format("(?s:.)")),
    re.compile(KEYED_PASSWORD.format("[^&]"), re.IGNORECASE),
]
_IN_ODBC = re.compile(KEYED_PASSWORD.format("[^&;]"), re.IGNORECASE)

_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
    "mssql": "mssql+pyodbc",
}


def _hide_password(url: str) -> str:
    """The URL as it may be shown, wherever in it the password is."""
    for pattern in _IN_URL:
        url = pattern.sub(rf"\g<head>{HIDDEN}", url)
    return url


def url_secrets(url: str) -> list[str]:
    """Each password in a URL, as written and as a driver would decode it, to give to `scrub`."""
    written = [match["secret"] for pattern in _IN_URL for match in pattern.finditer(url)]
    in_odbc = [match["secret"] for match in _IN_ODBC.finditer(unquote_plus(url))]
    unbraced = [secret.removeprefix("{").removesuffix("}") for secret in in_odbc]
    return [*written, *map(unquote, written), *in_odbc, *unbraced]


def _check_url(url: str) -> str:
    """Refuse a URL in which part of a password could be taken for a host or a port."""
    url = url.strip()
    if not re.match(r"[\w+]+://", url):
        raise ValueError(
            'must be a database URL, such as "postgresql://reader@host/plant" or "sqlite:///plant.db"'
        )
    login = _IN_URL[0].match(url, url.index("://"))
    if login and re.search(r"@.*[/?]|\?\w+=", login["secret"]):
        raise ValueError("has an @ that could be read two ways; write it as %40, or use password_env")
    address = url[login.end() :] if login else url.partition("://")[2]
    if not re.match(r"([^/?]*@)?(\[[^\]]*\]|[^:/?]*)(:\d{1,5})?([/?]|$)", address):
        raise ValueError("has no valid host and port; write it as kind://user@host:port/database")
    return url


class _DiscreetUrl(str):
    def __repr__(self) -> str:
        return repr(_hide_password(str(self)))


# A setting that holds a URL. Neither `repr` nor JSON shows its password.
DatabaseUrl = Annotated[
    str,
    AfterValidator(_check_url),
    AfterValidator(lambda url: _DiscreetUrl(url)),
    PlainSerializer(_hide_password, when_used="json"),
]


def database_url(url: str, password: str | None, folder: Path) -> URL:
    """The URL to connect to: with the password, our own drivers, and a SQLite path made absolute."""
    from sqlalchemy import make_url

    try:
        url = _check_url(url)
    except ValueError as error:
        raise SourceError(f"the url {error}") from None
    if login := _IN_URL[0].match(url, url.index("://")):
        url = url[: login.start("secret")] + login["secret"].replace("@", "%40") + url[login.end() :]
    parsed = make_url(url)
    parsed = parsed.set(drivername=_DRIVERS.get(parsed.drivername, parsed.drivername))
    if parsed.get_backend_name() == "sqlite":
        if not parsed.database or parsed.database == ":memory:":
            return parsed
        return parsed.set(database=str(folder / Path(parsed.database).expanduser()))
    if password and "odbc_connect" in parsed.query:  # SQLAlchemy then ignores the rest of the URL
        braced = password.replace("}", "}}")
        given = str(parsed.query["odbc_connect"]).rstrip(";")
        return parsed.update_query_dict({"odbc_connect": f"{given};PWD={{{braced}}}"})
    return parsed.set(password=password) if password else parsed


def without_password(url: URL) -> str:
    """The URL as it may be saved in a config, wherever in it the password was."""
    query = {key: value for key, value in url.query.items() if not re.search(f"(?i){PASSWORD_KEY}$", key)}
    if "odbc_connect" in query:
        query["odbc_connect"] = re.sub(
            rf"(?i)\w*{KEYED_PASSWORD.format('[^;]')};?", "", str(query["odbc_connect"])
        )
    return url._replace(password=None).set(query=query).render_as_string()
