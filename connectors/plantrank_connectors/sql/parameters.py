"""The parameters in a user's SQL. SQLAlchemy alone also finds them in literals, and trips on casts."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

_TOKEN = re.compile(
    r"""
    (?P<openquery>(?i:\bOPENQUERY)\s*\([^,]*,\s*N?)'(?P<passed_on>(?:[^']|'')*)'
    | '(?:[^']|'')*' | "[^"]*" | `[^`]*` | --[^\n]* | /\*.*?\*/     # where a colon is only a colon
    | ::+
    | \(\s*:(?P<listed>tags)\s*\)                                 # the list brings its own brackets
    | (?<!\w):(?P<name>[A-Za-z_]\w*)
    | [:;]
    """,
    re.VERBOSE | re.DOTALL,
)

# Row caps are the query's own, or a linked server's, whose tables have names in four parts.
_CAPPING = re.compile(
    r"\b(TOP|LIMIT|FETCH|ROWNUM|OPENQUERY|OPENROWSET)\b|[\w\]](\.(\w*|\[[^\]]*\])){2}\.[\w\[]", re.IGNORECASE
)


def parameters_of(query: str) -> set[str]:
    names = set()
    for token in _TOKEN.finditer(query):
        names |= parameters_of(_unquoted(token["passed_on"] or "")) if token["openquery"] else {_name(token)}
    return names - {""}


def uses_openquery(query: str) -> bool:
    return any(parameters_of(_unquoted(token["passed_on"] or "")) for token in _TOKEN.finditer(query))


def may_be_capped(query: str) -> bool:
    return bool(_CAPPING.search(query))


def with_literals(query: str, values: Mapping[str, Any], time_format: str) -> str:
    """OPENQUERY takes no parameters, so inside its text their values are written out."""

    def spell(value: Any) -> str:
        if isinstance(value, list):
            return f"({', '.join(map(spell, value)) or 'NULL'})"
        if isinstance(value, datetime):
            return _quoted(value.strftime(time_format))
        return _quoted(value) if isinstance(value, str) else str(value)

    def fill(token: re.Match[str]) -> str:
        return spell(values[_name(token)]) if _name(token) else token[0]

    def rewrite(token: re.Match[str]) -> str:
        if not token["openquery"]:
            return token[0]
        return token["openquery"] + _quoted(_TOKEN.sub(fill, _unquoted(token["passed_on"])))

    return _TOKEN.sub(rewrite, query)


def bindable(query: str) -> str:
    """The query for `sqlalchemy.text`: no colon but its parameters', and no semicolon to end it."""

    def rewrite(token: re.Match[str]) -> str:
        if name := _name(token):
            return f" :{name} "
        return " " if token[0] == ";" else token[0].replace(":", r"\:")

    return _TOKEN.sub(rewrite, query) + "\n"  # ends a last comment


def _name(token: re.Match[str]) -> str:
    return token["name"] or token["listed"] or ""


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _unquoted(text: str) -> str:
    return text.replace("''", "'")
