"""The keys of an `ignition` source."""

from __future__ import annotations

from typing import TYPE_CHECKING

from plantrank_connectors.quality import GoodQualitySetting
from plantrank_connectors.settings import SourceContext
from plantrank_connectors.sql.settings import DatabaseSettings

if TYPE_CHECKING:
    from plantrank_connectors.connector import Connector


class IgnitionSettings(DatabaseSettings):
    provider: str | None = None  # the tag provider, where the database holds several
    gateways: tuple[str, ...] = ()  # several names make one history, as after a rename
    good_quality: GoodQualitySetting = "ignition"

    def connect(self, context: SourceContext) -> Connector:
        from plantrank_connectors.ignition.connector import IgnitionConnector

        return IgnitionConnector(self, context)
