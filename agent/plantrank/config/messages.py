"""Turns pydantic's errors into lines that name the key and what would be valid."""

import re
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from plantrank.errors import UsageError
from plantrank_connectors.settings import Settings, nearest

SettingsT = TypeVar("SettingsT", bound=Settings)

_IN_TOML_WORDS = {
    "missing": "is required",
    "tuple_type": 'must be a list, such as ["a", "b"]',
    "too_short": "must not be empty",
    "dict_type": "must be a table",
    "model_type": "must be a table",
    "string_type": "must be text in quotes",
}


def validated(settings: type[SettingsT], given: dict[str, Any], origin: str) -> SettingsT:
    """Validate `given`, or raise a `UsageError` with a line for each wrong key."""
    try:
        return settings.model_validate(given)
    except ValidationError as error:
        raise UsageError("\n".join(_describe(problem, origin) for problem in _causes(error))) from None


def _causes(error: ValidationError) -> list[ErrorDetails]:
    """Leave out "must not be empty" where the list only became empty by losing a wrong item."""
    return [problem for problem in error.errors() if problem["type"] != "too_short" or not problem["input"]]


def _describe(problem: ErrorDetails, origin: str) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str) and part != "[key]")
    return ": ".join(part for part in (origin, key, _reason(problem)) if part)


def _reason(problem: ErrorDetails) -> str:
    if problem["type"] == "literal_error":
        expected, given = problem["ctx"]["expected"], problem["input"]
        closest = nearest(str(given), re.findall(r"'([^']*)'", expected) or [expected])
        return f"{given!r} is not valid; the nearest valid value is {closest!r} (choose from {expected})"
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return _IN_TOML_WORDS.get(problem["type"], message)
