"""Finds a kind of source by its `type`, ours and third parties' alike."""

from importlib.metadata import entry_points
from typing import Any

from plantrank_connectors.settings import SourceSettings, nearest


def source_settings(given: Any) -> SourceSettings:
    """Validate one `[sources.NAME]` table with the settings class of its `type`."""
    if isinstance(given, SourceSettings):
        return given
    kinds = entry_points(group="plantrank.connectors")
    if not isinstance(given, dict) or "type" not in given:
        raise ValueError(f"needs a 'type', one of: {', '.join(sorted(kinds.names))}")
    kind = str(given["type"])
    if kind not in kinds.names:
        raise ValueError(f"unknown type {kind!r}; the nearest valid one is {nearest(kind, kinds.names)!r}")
    settings: type[SourceSettings] = kinds[kind].load()
    return settings.model_validate(given)
