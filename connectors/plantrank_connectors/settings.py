"""Settings that every source has, the strict base of all settings, and finding a source by its `type`."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from plantrank_connectors.durations import Duration, PositiveDuration, parse_duration
from plantrank_connectors.errors import SourceError

if TYPE_CHECKING:
    from plantrank_connectors.connector import Connector


def nearest(name: str, valid: Iterable[str]) -> str:
    """The valid name most like `name`, whatever the letter case. `valid` must not be empty."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    return by_folded[get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)[0]]


def find_name(name: str, valid: Collection[str], kind: str) -> str:
    """`name` in the source's own letter case. If it is not there, the error gives the nearest that is."""
    closest = name if name in valid else nearest(name, valid) if valid else ""
    if closest.casefold() != name.casefold():
        hint = f"the nearest is {closest!r}" if valid else "this login sees none"
        raise SourceError(f"there is no {kind} {name!r}; {hint}")
    return closest


def check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        closest = nearest(name, available_timezones())
        raise ValueError(f"unknown time zone {name!r}; the nearest is {closest!r}") from None
    return name


Name = Annotated[str, Field(min_length=1)]
ZoneName = Annotated[str, AfterValidator(check_zone)]


class Settings(BaseModel):
    """Frozen, and refuses an unknown key by naming the nearest valid one."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given if isinstance(given, dict) else ():
            if key not in valid:
                raise ValueError(f"unknown key {key!r}; the nearest valid one is {nearest(key, valid)!r}")
        return given


@dataclass(frozen=True)
class SourceContext:
    """What a source needs to know of the config around it."""

    name: str
    zone: ZoneInfo  # of times that carry none: the source's `timezone`, or else the plant's
    folder: Path  # relative paths start here


class SourceSettings(Settings):
    """Subclass this, and name the subclass in a `plantrank.connectors` entry point, to add a source."""

    type: str
    timezone: ZoneName | None = None
    stamp: Literal["start", "end"] = "start"  # "end": a row describes the interval before its time
    overlap: Duration = parse_duration("1d")  # how far back a historian is asked again for late rows
    timeout: PositiveDuration = parse_duration("10min")  # for one whole pull
    renamed_from: str | None = None  # its earlier name in the config; "": it is new, whatever it looks like

    connector: ClassVar[str]  # "module:Class". Only named, so that loading a config imports no driver.

    def connect(self, context: SourceContext) -> Connector:
        """Make the connector. Opens nothing yet."""
        try:
            return resolve_name(self.connector)(self, context)
        except ModuleNotFoundError as error:
            advice = f'run: pip install "plantrank[{self.type}]"'
            raise SourceError(f"source {context.name}: {error.name} is missing; {advice}") from None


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
