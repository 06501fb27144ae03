"""The keys of an `ignition` source."""

from plantrank_connectors.quality import GoodQualitySetting
from plantrank_connectors.sql.settings import DatabaseSettings


class IgnitionSettings(DatabaseSettings):
    connector = "plantrank_connectors.ignition.connector:IgnitionConnector"

    provider: str | None = None  # the tag provider, where the database holds several
    gateways: tuple[str, ...] = ()  # several names make one history, as after a rename
    good_quality: GoodQualitySetting = "ignition"
