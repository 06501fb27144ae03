"""Settings of how results leave the service: email and the HTTP server."""

from typing import Literal

from plantrank_connectors.settings import Settings


class EmailSettings(Settings):
    host: str
    port: int | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    sender: str
    to: tuple[str, ...] = ()


class ServerSettings(Settings):
    listen: str = "127.0.0.1:9750"


class KpiDelivery(Settings):
    """The keys of a KPI that say when it runs and who hears of it."""

    schedule: str = "0 6 * * *"
    to: tuple[str, ...] | None = None


class ServiceSettings(Settings):
    """The top-level keys that only the service reads."""

    email: EmailSettings | None = None
    server: ServerSettings = ServerSettings()
