"""Where passwords and certificates come from, and how secrets are kept out of messages."""

from __future__ import annotations

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from pydantic import AfterValidator, PlainSerializer, model_validator

from plantrank_connectors.errors import SourceError
from plantrank_connectors.settings import Settings

if TYPE_CHECKING:
    from sqlalchemy import URL

HIDDEN = "***"
_SHORT_SECRET = 4  # a shorter one is hidden only as a whole word, or no message could be read

_LOGIN = r"(?P<head>://[^:/\s]*:)(?P<secret>{}*)(?=@)"  # up to the last @: passwords hold them too
_KEY_NAME = r"(?:password|passwd|pwd|secret|token)\d?"
_KEY = "(?P<head>" + _KEY_NAME + r"\s*(?:=|%3D)\s*)(?P<secret>\{{(?:[^}}]|\}}\}})*\}}|{}*)"
_IN_URL = [re.compile(_LOGIN.format("(?s:.)")), re.compile(_KEY.format("[^&]"), re.IGNORECASE)]
_IN_PROSE = [re.compile(_LOGIN.format(r"\S")), re.compile(_KEY.format(r"[^&;\s]"), re.IGNORECASE)]
_IN_ODBC = re.compile(_KEY.format("[^&;]"), re.IGNORECASE)

_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
    "mssql": "mssql+pyodbc",
}


def _check_variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("must be the name of an environment variable, not the secret itself")
    return name


VariableName = Annotated[str, AfterValidator(_check_variable_name)]


class PasswordSettings(Settings):
    """The keys that keep a password out of the config."""

    password_env: VariableName | None = None
    password_file: str | None = None

    @model_validator(mode="after")
    def _refuse_two_passwords(self) -> Self:
        if self.password_env and self.password_file:
            raise ValueError("give password_env or password_file, not both")
        return self

    @property
    def has_password(self) -> bool:
        return bool(self.password_env or self.password_file)

    def read_password(self, folder: Path) -> str | None:
        return read_secret("password", self.password_env, self.password_file, folder)


def read_secret(key: str, variable: str | None, file: str | None, folder: Path) -> str | None:
    """The secret that the settings KEY_env or KEY_file lead to, less a file's line ending, or None."""
    if variable:
        if not os.environ.get(variable):
            raise SourceError(f"the environment variable that {key}_env names is not set, or is empty")
        return os.environ[variable]
    if not file:
        return None
    with reading_named_file(f"{key}_file", file, folder) as path:
        secret = path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    if not secret:
        raise SourceError(f"the file that {key}_file names is empty; it should hold the secret")
    return secret


@contextmanager
def reading_named_file(key: str, file: str, folder: Path) -> Iterator[Path]:
    """The path in a setting. Errors name the key alone: its value may be a secret typed by mistake."""
    try:
        yield folder / Path(file).expanduser()
        return
    except UnicodeDecodeError:
        reason = "it is not UTF-8 text; save it again as UTF-8"
    except FileNotFoundError:
        reason = f"there is no such file. Give its path, in full or from {folder.absolute()}"
    except OSError as error:
        reason = str(error.strerror)
    except (ValueError, RuntimeError):  # a NUL, or ~ before no user's name
        reason = "it is no valid path"
    raise SourceError(f"cannot read the file that {key} names: {reason}") from None


def trusted_authorities(ca_file: str | None, folder: Path) -> ssl.SSLContext:
    """The system's, and those in a PEM file."""
    context = ssl.create_default_context()
    if ca_file:
        with reading_named_file("ca_file", ca_file, folder) as path:
            context.load_verify_locations(path)
    return context


def hide_password(url: str) -> str:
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


def scrub(message: str, *secrets: str | None) -> str:
    """`message` without these secrets, however escaped, or anything written like a password."""
    spellings = {
        spelling
        for secret in secrets
        if secret
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret), repr(secret)[1:-1])
    }
    for spelling in sorted(spellings, key=len, reverse=True):
        edge = (r"(?<!\w)", r"(?!\w)") if len(spelling) < _SHORT_SECRET else ("", "")
        message = re.sub(re.escape(spelling).join(edge), HIDDEN, message)
    for pattern in _IN_PROSE:
        message = pattern.sub(rf"\g<head>{HIDDEN}", message)
    return message


def check_database_url(url: str) -> str:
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
        return repr(hide_password(str(self)))


# A setting that holds a URL. Neither `repr` nor JSON shows its password.
DatabaseUrl = Annotated[
    str,
    AfterValidator(check_database_url),
    AfterValidator(lambda url: _DiscreetUrl(url)),
    PlainSerializer(hide_password, when_used="json"),
]


def database_url(url: str, password: str | None, folder: Path) -> URL:
    """The URL to connect to: with the password, our own drivers, and a SQLite path made absolute."""
    from sqlalchemy import make_url

    try:
        url = check_database_url(url)
    except ValueError as error:
        raise SourceError(f"the url {error}") from None
    if login := _IN_URL[0].match(url, url.index("://")):
        url = url[: login.start("secret")] + login["secret"].replace("@", "%40") + url[login.end() :]
    parsed = make_url(url)
    parsed = parsed.set(drivername=_DRIVERS.get(parsed.drivername, parsed.drivername))
    if parsed.get_backend_name() == "sqlite":
        in_memory = parsed.database in (None, "", ":memory:")
        return (
            parsed
            if in_memory
            else parsed.set(database=str(folder / Path(str(parsed.database)).expanduser()))
        )
    if password and "odbc_connect" in parsed.query:  # SQLAlchemy then ignores the rest of the URL
        braced = password.replace("}", "}}")
        given = str(parsed.query["odbc_connect"]).rstrip(";")
        return parsed.update_query_dict({"odbc_connect": f"{given};PWD={{{braced}}}"})
    return parsed.set(password=password) if password else parsed


def without_password(url: URL) -> str:
    """The URL as it may be saved in a config, wherever in it the password was."""
    query = {key: value for key, value in url.query.items() if not re.search(f"(?i){_KEY_NAME}$", key)}
    if "odbc_connect" in query:
        query["odbc_connect"] = re.sub(rf"(?i)\w*{_KEY.format('[^;]')};?", "", str(query["odbc_connect"]))
    return url._replace(password=None).set(query=query).render_as_string()
