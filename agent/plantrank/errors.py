"""Errors that users see as one message, with no traceback."""


class PlantrankError(Exception):
    """The work failed. The message names the cause and the place. Exit status 1."""


class UsageError(PlantrankError, ValueError):
    """The call or the config is wrong. Exit status 2."""


class DataError(PlantrankError, ValueError):
    """The data cannot answer the question: an empty window or a constant target, for example."""
