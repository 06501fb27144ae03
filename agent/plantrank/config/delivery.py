"""Settings of the service: when it runs, where it keeps results, and how they leave it."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from plantrank_connectors.database_urls import DatabaseUrl
from plantrank_connectors.durations import Duration, PositiveDuration, parse_duration
from plantrank_connectors.remote import OAuthSettings
from plantrank_connectors.secrets import PasswordSettings, VariableName
from plantrank_connectors.settings import Settings

_CRON_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
_USUAL_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_ADDRESS = r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w-]+(?:\.[\w-]+)*"
_LISTEN = re.compile(r"(?P<host>[\w.-]+|\[[0-9A-Fa-f:.]+\]):(?P<port>[0-9]{1,5})")


def _check_schedule(text: str) -> str:
    schedule = _CRON_NICKNAMES.get(text.strip(), text)
    try:
        if len(schedule.split()) != 5:  # cronsim would read a sixth field as seconds
            raise CronSimError("it needs five fields")
        next(CronSim(schedule, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(
            f"{text!r} is not a cron schedule ({str(error).lower() or 'it never fires'}); "
            'write minute, hour, day, month and weekday, as in "0 6 * * *"'
        ) from None
    return schedule


def _check_address(text: str) -> str:
    if not re.fullmatch(_ADDRESS, text.strip(), re.ASCII):
        raise ValueError(f'{text!r} is not one email address; write a list as ["a@b.example", "c@d.example"]')
    return text.strip()


def _check_sender(text: str) -> str:
    if not re.fullmatch(rf"{_ADDRESS}|[^<>\r\n]*<{_ADDRESS}>", text.strip(), re.ASCII):
        raise ValueError(f'{text!r} is not an email address; write "a@b.example" or "Name <a@b.example>"')
    return text.strip()


def _check_listen(text: str) -> str:
    match = _LISTEN.fullmatch(text)
    if not match or int(match["port"]) > 65535:
        raise ValueError(f'{text!r} is not an address and a port; write it as "127.0.0.1:9750"')
    return text


def _check_url(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", text):
        raise ValueError(
            'write the address of the pages, without a login, as "https://plantrank.plant.example"'
        )
    return text.rstrip("/")


def _check_textfile(text: str) -> str:
    if not text.endswith(".prom"):
        raise ValueError("must end in .prom, or node_exporter will not read it")
    return text


def _check_store_url(url: str) -> str:
    if not re.match(r"postgres(ql(\+psycopg)?)?://", url):
        raise ValueError("must be a postgresql:// URL; leave [store] out for SQLite, in the state folder")
    return url


def as_list(given: Any) -> Any:
    return [given] if isinstance(given, dict | str) else given


Addresses = Annotated[tuple[Annotated[str, AfterValidator(_check_address)], ...], BeforeValidator(as_list)]


class EmailSettings(PasswordSettings):
    host: Annotated[str, Field(min_length=1)]
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    ca_file: str | None = None  # a private authority, trusted besides the system's
    username: str | None = None
    oauth: OAuthSettings | None = None
    timeout: PositiveDuration = parse_duration("60s")
    sender: Annotated[str, AfterValidator(_check_sender)]
    to: Addresses = ()  # hear of every run
    alerts_to: Addresses = ()  # hear only of new findings and failures
    attachments_mb: Annotated[float, Field(ge=0, le=100)] = 7  # under 10 MB once encoded, a common limit

    @property
    def server_port(self) -> int:
        return self.port or _USUAL_PORTS[self.security]

    @model_validator(mode="after")
    def _login_is_whole(self) -> Self:
        if self.has_password != bool(self.username):
            raise ValueError("a login needs 'username' and one of 'password_env' and 'password_file'")
        if self.oauth and not self.username:
            raise ValueError("oauth needs the mailbox as 'username', and the client's secret as its password")
        if self.username and self.security == "none":
            raise ValueError('a login with security = "none" would send the password unencrypted')
        return self


class WebhookSettings(Settings):
    """The URL is a secret, so it stays out of the config."""

    url_env: VariableName | None = None
    url_file: str | None = None
    send: Literal["alerts", "every_run"] = "alerts"

    @model_validator(mode="after")
    def _has_one_url(self) -> Self:
        if bool(self.url_env) == bool(self.url_file):
            raise ValueError("needs one of 'url_env' and 'url_file'")
        return self


class ServerSettings(Settings):
    listen: Annotated[str, AfterValidator(_check_listen)] = "127.0.0.1:9750"
    url: Annotated[str, AfterValidator(_check_url)] | None = None  # where readers reach the pages
    log_format: Literal["plain", "json"] = "plain"
    timeout: PositiveDuration = parse_duration("1h")  # for one KPI to finish its next window

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]"), int(port)


class MetricsSettings(Settings):
    max_players: Annotated[int, Field(ge=0, le=1000)] = 20  # for each KPI and measure
    textfile: Annotated[str, AfterValidator(_check_textfile)] | None = None


class StoreSettings(PasswordSettings):
    url: Annotated[DatabaseUrl, AfterValidator(_check_store_url)]


class ComputeSettings(Settings):
    cores: Annotated[int, Field(ge=1, le=1024)] | None = None  # left out: all of them
    dask: str | None = None  # the address of a cluster's scheduler


class KpiDelivery(Settings):
    """The keys of a KPI that say when it runs, who hears of it and what it was called."""

    schedule: Annotated[str, AfterValidator(_check_schedule)] = "0 6 * * *"
    wait_for_data: Duration = parse_duration("2h")
    stale_after: PositiveDuration | None = None  # left out: 12 hours, or a week for a lab value
    to: Addresses | None = None
    alerts_to: Addresses | None = None
    renamed_from: str | None = None  # "": it is new, whatever it looks like


class ServiceSettings(Settings):
    """The top-level keys that only the service reads."""

    email: EmailSettings | None = None
    webhooks: dict[str, WebhookSettings] = Field(default_factory=dict)
    server: ServerSettings = ServerSettings()
    metrics: MetricsSettings = MetricsSettings()
    store: StoreSettings | None = None  # left out: SQLite, in the state folder
    compute: ComputeSettings = ComputeSettings()
    retention: PositiveDuration | None = None
