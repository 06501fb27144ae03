"""What every source across a network shares: one deadline, retries, and messages without secrets."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, ClassVar, Literal, Self, TypeVar
from urllib.parse import SplitResult, urlsplit

from pydantic import Field, field_validator, model_validator

from plantrank_connectors.durations import format_duration
from plantrank_connectors.errors import PlantrankError, SourceError, SourceUnavailableError, TagError
from plantrank_connectors.secrets import PasswordSettings, scrub
from plantrank_connectors.settings import Name, Settings, SourceContext, SourceSettings

T = TypeVar("T")

# "All of history", in times that every server accepts.
EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
LATEST = datetime(2100, 1, 1, tzinfo=UTC)

CONNECT_SECONDS = 15
MAX_TAGS = 1_000_000  # in one source
MAX_SAMPLES = 100_000_000  # in one pull
_LONGEST_WAIT = timedelta(days=7)  # timers overflow some weeks beyond this

log = logging.getLogger(__name__)


class RemoteSettings(SourceSettings, PasswordSettings):
    retries: Annotated[int, Field(ge=0, le=20)] = 2  # further tries after a fault that may pass

    @property
    def written_secrets(self) -> list[str]:
        """Those in the settings themselves, to be kept out of messages like the password."""
        return []


def server_address(url: str, schemes: Sequence[str], example: str) -> SplitResult:
    """Check the `url` of a source whose login has keys of its own. What passes may be shown."""
    if "@" in url or "?" in url:
        raise ValueError("url must hold no login and no query; use username and password_env")
    with suppress(ValueError):
        address = urlsplit(url)
        if address.scheme in schemes and address.hostname and address.port != 0:
            return address
    raise ValueError(f'url must look like "{example}"')


def _is_private(address: SplitResult) -> bool:
    """Whether nobody on the network can read what is sent there."""
    return address.scheme == "https" or address.hostname in ("localhost", "127.0.0.1", "::1")


class OAuthSettings(Settings):
    """OAuth 2 with client credentials. The password beside it is the client's secret."""

    token_url: str
    client_id: Name
    scope: str | None = None

    @field_validator("token_url")
    @classmethod
    def _check_token_url(cls, url: str) -> str:
        example = "https://login.microsoftonline.com/TENANT/oauth2/v2.0/token"
        if not _is_private(server_address(url, ("https", "http"), example)):
            raise ValueError("must start with https://, or the secret would cross the network readable")
        return url


class WebSettings(RemoteSettings):
    """How to reach a server over HTTP."""

    url: str
    username: str | None = None
    ca_file: str | None = None  # a private authority, trusted besides the system's
    security: Literal["none"] | None = None  # lets a login go unencrypted

    example_url: ClassVar[str]

    @model_validator(mode="after")
    def _check_url(self) -> Self:
        address = server_address(self.url, ("https", "http"), self.example_url)
        if self.username and not self.has_password:
            raise ValueError("give username together with password_env or password_file")
        if self.has_password and not _is_private(address) and self.security != "none":
            raise ValueError(
                "url must start with https://, or the password would cross the network readable; "
                'to accept that, set security = "none"'
            )
        return self


class Deadline:
    """The time by which a whole pull, retries included, must be over."""

    def __init__(self, timeout: timedelta) -> None:
        self._timeout = min(timeout, _LONGEST_WAIT)
        self._end = time.monotonic() + self._timeout.total_seconds()

    def seconds_left(self) -> float:
        return max(self._end - time.monotonic(), 0.0)

    def check(self) -> None:
        if not self.seconds_left():
            raise self.missed()

    def missed(self) -> SourceUnavailableError:
        limit = format_duration(self._timeout)
        return SourceUnavailableError(
            f"no complete answer within {limit}; a slow source needs a longer timeout"
        )


def check_count(count: int, most: int, what: str) -> None:
    if count > most:
        raise SourceError(f"more than {most:,} {what}, which is the limit")


def pull(context: SourceContext, settings: RemoteSettings, attempt: Callable[[Deadline, str | None], T]) -> T:
    """The result of the first `attempt(deadline, password)` that succeeds, each starting afresh.

    It is tried again after a `SourceUnavailableError`. Errors come out naming the source, without the
    password or the driver's exception, which may hold it.
    """
    import tenacity  # not when a config is loaded

    def describe(error: BaseException | None) -> str:
        cause = str(error) if isinstance(error, SourceError) else f"{type(error).__name__}: {error}"
        cause = scrub(cause, password, *settings.written_secrets)
        return f"source {context.name}: {' '.join(cause.split())}"

    password = None
    deadline = Deadline(settings.timeout)
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(SourceUnavailableError),
        stop=tenacity.stop_after_attempt(settings.retries + 1)
        | tenacity.stop_before_delay(deadline.seconds_left()),
        wait=tenacity.wait_exponential(multiplier=0.5, max=30),
        before_sleep=lambda state: log.info(
            "%s; trying again", describe(state.outcome.exception() if state.outcome else None)
        ),
        reraise=True,
    )
    try:
        password = settings.read_password(context.folder)
        return retrying(_before_deadline, lambda: attempt(deadline, password), deadline)
    except Exception as error:
        if isinstance(error, PlantrankError) and not isinstance(error, SourceError):
            raise  # the caller's own, and no fault of the source
        kind = SourceUnavailableError if isinstance(error, SourceUnavailableError) else SourceError
        failure = (
            TagError(describe(error), error.tag) if isinstance(error, TagError) else kind(describe(error))
        )
    raise failure


def _before_deadline(attempt: Callable[[], T], deadline: Deadline) -> T:
    """Wait for `attempt` in a thread, because no driver's own timeouts cover every way to hang."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(attempt())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name="plantrank-pull", daemon=True).start()
    wait([outcome], deadline.seconds_left())
    if outcome.done() and (outcome.exception() is None or deadline.seconds_left()):
        return outcome.result()
    raise deadline.missed()
