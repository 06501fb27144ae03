"""The keys of an `influxdb` source."""

from plantrank_connectors.quality import ServerQualitySettings
from plantrank_connectors.remote import WebSettings
from plantrank_connectors.settings import Name


class InfluxServerSettings(WebSettings):
    """How to reach the server. A password with no username is a token."""

    example_url = "https://host:8086"


class InfluxSettings(InfluxServerSettings, ServerQualitySettings):
    connector = "plantrank_connectors.influxdb.connector:InfluxConnector"

    database: Name  # or bucket
    retention_policy: Name | None = None
    measurement: Name | None = None  # left out: all of them
    tag_keys: tuple[Name, ...] | None = None  # those that tell series apart; left out: all of them
