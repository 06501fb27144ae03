"""How a source fails. Messages name the cause and the place, and never hold a secret."""


class SourceError(Exception):
    """The source could not be read, and trying again unchanged will not help."""


class SourceUnavailableError(SourceError):
    """The source did not answer in time, or at all. A later try may work."""
