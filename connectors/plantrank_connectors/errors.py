"""How a source fails. Messages name the cause and the place, and never hold a secret."""

from datetime import datetime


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


class PassingTagError(TagError, SourceUnavailableError):
    """One tag's fault that may pass: it is tried again before the others go on without it."""


def tag_error(error: SourceError, tag: str, *span: datetime) -> TagError:
    """`error` as the fault of one tag alone, perhaps between two times in UTC."""
    kind = PassingTagError if isinstance(error, SourceUnavailableError) else TagError
    when = f", from {span[0]:%Y-%m-%d %H:%M} to {span[1]:%Y-%m-%d %H:%M} UTC" if span else ""
    return kind(f"tag {tag!r}{when}: {error}", tag)
