"""Drafts a source's settings from a path or a URL."""

import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from plantrank.config.messages import validated
from plantrank.errors import UsageError
from plantrank.ingest.target import is_called_quality, tags_meant
from plantrank.setup.draft.database import describe_database
from plantrank.setup.draft.influxdb import describe_influxdb
from plantrank_connectors.database_urls import database_url, url_secrets, without_password
from plantrank_connectors.settings import SourceContext
from plantrank_connectors.sql.settings import DatabaseSettings

PASSWORD_VARIABLE = "HISTORIAN_PASSWORD"


@dataclass
class SourceDraft:
    name: str
    keys: dict[str, Any]  # to write
    private: dict[str, Any] = field(default_factory=dict)  # to connect with now, in place of those
    remarks: dict[str, str] = field(default_factory=dict)  # by key


def parse_keys(settings: Sequence[str]) -> dict[str, Any]:
    """From KEY=VALUE. A dot in the key nests it, and a value is text unless it is a TOML list."""
    keys: dict[str, Any] = {}
    for setting in settings:
        match = re.fullmatch(r"(?:(\w+)\.)?(\w+)=(.+)", setting, re.DOTALL)
        try:
            if not match:
                raise ValueError
            value = tomllib.loads(f"x = {match[3]}")["x"] if match[3].startswith("[") else match[3]
            (keys.setdefault(match[1], {}) if match[1] else keys)[match[2]] = value
        except (ValueError, TypeError):  # the setting is not shown: it may hold a secret
            raise UsageError('write --set as KEY=VALUE, and a list as KEY=["a", "b"]') from None
    return keys


def draft_source(given: str, keys: dict[str, Any], target: str, zone: ZoneInfo, folder: Path) -> SourceDraft:
    """`given` is as the user typed it. Paths in the draft start from `folder`."""
    scheme, is_url, _ = given.partition("://")
    if is_url and scheme in ("http", "https", "opc.tcp"):
        kind = "opcua" if scheme == "opc.tcp" else "pi" if "piwebapi" in given.lower() else "influxdb"
        draft = SourceDraft("historian", {"type": kind, "url": given, **keys})
        if draft.keys["type"] == "influxdb":
            found, draft.remarks = describe_influxdb(
                draft.keys, SourceContext(draft.name, zone, folder), tags_meant(target)
            )
            draft.keys |= found
        return draft
    if is_url or _is_sqlite(Path(given)):
        return _database(given if is_url else f"sqlite:///{given}", keys, target, zone, folder)
    if is_called_quality(target) and "good_quality" not in keys:
        keys = {"quality_column": "", **keys}
    remark = 'a file, a folder, or a pattern such as "drops/*.csv"'
    return SourceDraft(
        "files", {"type": "files", "path": _from(folder, given), **keys}, remarks={"path": remark}
    )


def _database(url: str, keys: dict[str, Any], target: str, zone: ZoneInfo, folder: Path) -> SourceDraft:
    login: dict[str, Any] = {
        key: keys.pop(key) for key in ("password_env", "password_file", "timeout") if key in keys
    }
    if "password_file" in login and url_secrets(url):
        raise UsageError("give the password in the URL or in password_file, not both")
    settings = validated(DatabaseSettings, {"type": "sql", "url": url, **login}, "")
    start = Path.cwd() if url.startswith("sqlite") else folder  # of its path, or else of password_file
    layout, remarks = describe_database(
        settings, SourceContext("historian", zone, start), tags_meant(target), keys
    )
    draft = SourceDraft(
        "historian", {"type": layout["type"], "url": _public(url, folder), **login}, remarks=remarks
    )
    if url_secrets(url):
        draft.keys.setdefault("password_env", PASSWORD_VARIABLE)
        draft.private = {"url": url, "password_env": login.get("password_env")}
    if "password_env" in draft.keys:
        remarks["password_env"] = "the environment variable that holds the password"
    draft.keys |= layout
    return draft


def _public(url: str, folder: Path) -> str:
    """The URL with no password anywhere in it."""
    parsed = database_url(url, None, Path.cwd())
    if parsed.get_backend_name() == "sqlite":
        return f"sqlite:///{_from(folder, url.partition(':///')[2])}"
    public = without_password(parsed)
    if url_secrets(public):
        raise UsageError(
            "take the password out of the URL, and name a variable that holds it with --password-env"
        )
    return public


def _from(folder: Path, given: str) -> str:
    """An absolute path stays so. A relative one keeps its meaning from the config's folder."""
    path = Path(given).expanduser()
    if not path.is_absolute():
        with suppress(ValueError):  # another Windows drive
            return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return path.absolute().as_posix()


def _is_sqlite(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
    return False
