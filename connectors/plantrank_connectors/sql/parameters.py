"""The parameters in a user's SQL. SQLAlchemy alone also finds them in literals, and trips on casts."""

import re

_TOKEN = re.compile(
    r"""
    '(?:[^']|'')*' | "[^"]*" | `[^`]*` | --[^\n]* | /\*.*?\*/     # where a colon is only a colon
    | ::+
    | \(\s*:(?P<listed>tags)\s*\)                                 # the list brings its own brackets
    | (?<!\w):(?P<name>[A-Za-z_]\w*)
    | [:;]
    """,
    re.VERBOSE | re.DOTALL,
)


def parameters_of(query: str) -> set[str]:
    return {name for token in _TOKEN.finditer(query) if (name := token["name"] or token["listed"])}


def bindable(query: str) -> str:
    """The query for `sqlalchemy.text`: no colon but its parameters', and no semicolon to end it."""

    def rewrite(token: re.Match[str]) -> str:
        if name := token["name"] or token["listed"]:
            return f" :{name} "
        return " " if token[0] == ";" else token[0].replace(":", r"\:")

    return _TOKEN.sub(rewrite, query) + "\n"  # ends a last comment
