"""Errors that users see as one message, with no traceback."""

from plantrank_connectors.errors import PlantrankError

__all__ = ["DataError", "PlantrankError", "UsageError"]


class UsageError(PlantrankError, ValueError):
    """The call or the config is wrong. Exit status 2."""


class DataError(PlantrankError, ValueError):
    """The data cannot answer the question: an empty window or a constant target, for example."""
