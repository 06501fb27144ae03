"""The keys of an `influxdb` source."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from plantrank_connectors.quality import QualitySettings
from plantrank_connectors.remote import WebSettings

Name = Annotated[str, Field(min_length=1)]


class InfluxServerSettings(WebSettings):
    """How to reach the server. A password with no username is a token."""

    example_url = "https://host:8086"


class InfluxSettings(InfluxServerSettings, QualitySettings):
    connector = "plantrank_connectors.influxdb.connector:InfluxConnector"

    database: Name  # or bucket
    retention_policy: Name | None = None
    measurement: Name | None = None  # left out: all of them
    tag_keys: tuple[Name, ...] | None = None  # those that tell series apart; left out: all of them

    @model_validator(mode="after")
    def _check_quality(self) -> Self:
        if self.good_quality is not None and self.quality_column is None:
            raise ValueError("good_quality needs quality_column")
        return self
