"""Turns any error into one message for the user."""

import traceback
from contextlib import suppress

from plantrank.config.plant import Config
from plantrank.errors import PlantrankError
from plantrank_connectors.secrets import scrub


def explain(error: Exception, config: Config) -> str:
    """An unexpected error's traceback goes to a file."""
    if isinstance(error, PlantrankError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "the machine ran out of memory; use a longer interval, a shorter window or fewer tags"
    details = config.state_path / "last-error.txt"
    with suppress(OSError):
        details.write_text(scrub("".join(traceback.format_exception(error))), encoding="utf-8")
    return scrub(f"unexpected {type(error).__name__}: {error} (details are in {details})")
