"""The whole config file."""

import tomllib
from collections.abc import Mapping
from datetime import datetime, time
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, PlainValidator, PrivateAttr, model_validator

from plantrank.config.clock import Clock, utc_now
from plantrank.config.cron import latest_fire
from plantrank.config.delivery import ServiceSettings
from plantrank.config.kpi import KpiSettings
from plantrank.config.messages import validated
from plantrank.config.tags import TagSettings
from plantrank.errors import UsageError
from plantrank_connectors.settings import SourceContext, SourceSettings, ZoneName, nearest, source_settings

MAX_KPI_NAME = 100


def _check_kpi_name(name: str) -> str:
    if not name.strip() or len(name) > MAX_KPI_NAME:
        raise ValueError(f"a KPI's name has 1 to {MAX_KPI_NAME} characters")
    return name


class Config(ServiceSettings):
    timezone: ZoneName = "UTC"
    state_dir: str = "state"
    sources: Annotated[
        dict[str, Annotated[SourceSettings, PlainValidator(source_settings)]], Field(min_length=1)
    ]
    tags: dict[str, TagSettings] = Field(default_factory=dict)
    shifts: dict[str, time] = Field(default_factory=dict)  # when each begins, on the plant's clock
    kpis: Annotated[dict[Annotated[str, AfterValidator(_check_kpi_name)], KpiSettings], Field(min_length=1)]

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _file_name: str | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _renames_are_clear(self) -> Self:
        tables: dict[str, Mapping[str, KpiSettings | SourceSettings]] = {
            "kpis": self.kpis,
            "sources": self.sources,
        }
        for table, named in tables.items():
            old_names = [one.renamed_from for one in named.values() if one.renamed_from]
            for old in old_names:
                if old in named or old_names.count(old) > 1:
                    why = "is still in the config" if old in named else "is given twice"
                    raise ValueError(f"{table}: renamed_from = {old!r} {why}")
        return self

    @model_validator(mode="after")
    def _shifts_are_clear(self) -> Self:
        if len(self.shifts) == 1 or len(set(self.shifts.values())) < len(self.shifts):
            raise ValueError("shifts: give two or more, each with a starting time of its own")
        if any(begins.tzinfo for begins in self.shifts.values()):
            raise ValueError('shifts: write each time on the plant\'s clock, such as "06:00"')
        return self

    @property
    def path(self) -> Path | None:
        """None for a config that was not read from a file."""
        return self.folder / self._file_name if self._file_name else None

    @property
    def folder(self) -> Path:
        """Where relative paths start: the config file's folder."""
        return self._folder

    @property
    def state_path(self) -> Path:
        return self.folder / Path(self.state_dir).expanduser()

    @property
    def clock(self) -> Clock:
        return Clock(ZoneInfo(self.timezone))

    def due_end(self, kpi: str) -> datetime:
        """The end of the window that the KPI's schedule last asked for."""
        settings = self.kpis[kpi]
        return self.clock.floor(latest_fire(settings.schedule, self.clock.zone, utc_now()), settings.step)

    def source_context(self, name: str) -> SourceContext:
        return SourceContext(name, ZoneInfo(self.sources[name].timezone or self.timezone), self.folder)

    def kpi_name(self, name: str | None) -> str:
        """Check a KPI's name from the command line. It may be left out where there is only one."""
        if name is None and len(self.kpis) == 1:
            return next(iter(self.kpis))
        if name is None:
            raise UsageError(f"say which KPI with --kpi: {', '.join(self.kpis)}")
        if name not in self.kpis:
            raise UsageError(f"there is no KPI {name!r}; the nearest is {nearest(name, self.kpis)!r}")
        return name


def parse_config(given: dict[str, Any], folder: Path, origin: str = "config") -> Config:
    config = validated(Config, given, origin)
    config._folder = folder.resolve()
    return config


def load_config(path: Path) -> Config:
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read the config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        bad_escape = str(error).startswith(("Unescaped", "Invalid hex"))
        hint = ". Write a Windows path in single quotes" if bad_escape else ""
        raise UsageError(f"{path} is not valid TOML: {error}{hint}") from None
    config = parse_config(given, path.parent, str(path))
    config._file_name = path.name
    return config
