"""How a source fails. Messages name the cause and the place, and never hold a secret."""


class PlantrankError(Exception):
    """The base of every error that users see: one message, with no traceback. Exit status 1."""


class SourceError(PlantrankError):
    """The source could not be read, and trying again unchanged will not help."""


class SourceUnavailableError(SourceError):
    """The source did not answer in time, or at all. A later try may work."""


class TagError(SourceError):
    """The source answers, but not for this one tag. The others can be asked for without it."""

    def __init__(self, message: str, tag: str) -> None:
        super().__init__(message)
        self.tag = tag


def about_tag(error: SourceError, tag: str) -> SourceError:
    """`error`, which arose while reading `tag`. One that may pass stays the whole source's."""
    message = f"tag {tag!r}: {error}"
    return (
        SourceUnavailableError(message)
        if isinstance(error, SourceUnavailableError)
        else TagError(message, tag)
    )
