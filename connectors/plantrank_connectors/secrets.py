"""Where passwords and certificates come from, and how secrets are kept out of messages."""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import quote, quote_plus

from pydantic import AfterValidator, model_validator

from plantrank_connectors.errors import SourceError
from plantrank_connectors.settings import Settings

HIDDEN = "***"
_SHORT_SECRET = 4  # a shorter one is hidden only as a whole word, or no message could be read

# Two ways to write a password: //user:secret@ and pwd=secret. `format` fills in what a secret may hold.
LOGIN_PASSWORD = r"(?P<head>://[^:/\s]*:)(?P<secret>{}*)(?=@)"  # up to the last @: passwords hold them too
PASSWORD_KEY = r"(?:password|passwd|pwd|secret|token)\d?"
KEYED_PASSWORD = "(?P<head>" + PASSWORD_KEY + r"\s*(?:=|%3D)\s*)(?P<secret>\{{(?:[^}}]|\}}\}})*\}}|{}*)"
_IN_PROSE = [
    re.compile(LOGIN_PASSWORD.format(r"\S")),
    re.compile(KEYED_PASSWORD.format(r"[^&;\s]"), re.IGNORECASE),
]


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
