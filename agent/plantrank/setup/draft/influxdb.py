"""Finds the database, and the measurement, of an InfluxDB server that holds a tag."""

from collections.abc import Mapping, Sequence
from typing import Any

from plantrank.config.messages import validated
from plantrank.errors import UsageError
from plantrank.ingest.names import TagNames
from plantrank_connectors.influxdb.api import names, open_server
from plantrank_connectors.influxdb.settings import InfluxServerSettings, InfluxSettings
from plantrank_connectors.remote import Deadline, pull
from plantrank_connectors.settings import SourceContext
from plantrank_reports.formats import listing


def describe_influxdb(
    given: Mapping[str, Any], context: SourceContext, targets: Sequence[str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The keys to add to those `given`, and remarks on them."""
    login = {key: value for key, value in given.items() if key in InfluxServerSettings.model_fields}
    server = validated(InfluxServerSettings, login, "")

    def show(statement: str, **place: str) -> list[str]:
        def attempt(deadline: Deadline, password: str | None) -> list[str]:
            with open_server(server, context.folder, deadline, password) as client:
                return names(client, f"SHOW {statement}", **place)

        return pull(context, server, attempt)

    keys = {"database": given.get("database") or _only_database(show("DATABASES"))}
    listed = validated(InfluxSettings, {**given, **keys}, "").connect(context).list_tags()
    has_tag = TagNames({context.name: [tag.name for tag in listed]}, {}).candidates
    for target in () if "measurement" in given else targets:
        if has_tag(target):
            break
        holding = [name for name in show("MEASUREMENTS", db=keys["database"]) if has_tag(f"{name}.{target}")]
        if len(holding) > 1:
            example = f"{holding[0]}.{target}"
            raise UsageError(
                f"{target!r} is in the measurements {listing(holding, 8)}; name it as {example!r}"
            )
        if holding:
            remark = "without it all are read, and each tag's name starts with its own"
            return keys | {"measurement": holding[0]}, {"measurement": remark}
    return keys, {}


def _only_database(databases: list[str]) -> str:
    own = [name for name in databases if not name.startswith("_")]  # as the server's own are
    if len(own) != 1:
        seen = f"the databases {listing(own, 8)}" if own else "no database"
        raise UsageError(f"this login sees {seen}; give --set database=NAME")
    return own[0]
