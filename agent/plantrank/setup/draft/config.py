"""Drafts a config by reading the latest data the way a run will, into a cache that is thrown away."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

from plantrank.config.plant import Config, parse_config
from plantrank.errors import DataError, UsageError
from plantrank.ingest.names import TagNames
from plantrank.ingest.plant_data import PlantData
from plantrank.model.links import linked_sets
from plantrank.setup.draft.advice import (
    ECHO,
    USUAL_WINDOW,
    correlations,
    suggest_kinds,
    suggest_pace,
    suggest_running,
)
from plantrank.setup.draft.source import SourceDraft, draft_source
from plantrank.setup.draft.text import Suggestions, config_text
from plantrank.setup.latest_window import latest_window_end, local_time
from plantrank.table.prepare import prepare
from plantrank.table.rows import model_rows, why_unusable
from plantrank.table.table import Table
from plantrank_connectors.durations import format_duration
from plantrank_connectors.errors import SourceError

_KPI = "draft"
_SURVEYED = 3 * USUAL_WINDOW


@dataclass(frozen=True)
class Draft:
    text: str
    commands: Sequence[str]  # to try it with
    notes: Sequence[str]


@dataclass
class _Trial:
    """The config so far, and its latest data."""

    plant: dict[str, Any]
    folder: Path
    kpi: dict[str, Any]

    def config(self) -> Config:
        return parse_config({**self.plant, "kpis": {_KPI: self.kpi}}, self.folder, "")

    def latest(self, length: timedelta) -> tuple[Table, datetime, datetime]:
        """The table of up to this length, the time of the first sample, and the table's end."""
        config = self.config()
        data = PlantData(config)
        end = latest_window_end(config, _KPI, data)
        first = (data.extent(_KPI) or (end,))[0]
        start = max(end - length, config.clock.floor(first, config.kpis[_KPI].interval))
        data.sync(_KPI, start, end)
        return data.table(_KPI, start, end), first, end


def draft_config(
    given: str, keys: dict[str, Any], target: str, tags: Sequence[str], timezone: str, path: Path
) -> Draft:
    """`keys` are settings of the source, and `path` is where the config will be."""
    source = draft_source(given, dict(keys), target, ZoneInfo(timezone), path.parent)
    with TemporaryDirectory(prefix="plantrank-") as state:
        plant = {
            "timezone": timezone,
            "state_dir": state,
            "sources": {source.name: source.keys | source.private},
        }
        trial = _Trial(plant, path.parent, {"target": target, "tags": list(tags)})
        trial.kpi["target"] = _find_target(trial, source)
        try:
            table, end = _settle_pace(trial)
            kinds = suggest_kinds(table)
            trial.plant["tags"] = {tag: {"kind": advice.kind} for tag, advice in kinds.items() if advice.sure}
            table = prepare(trial.latest(len(table.frame) * trial.config().kpis[_KPI].interval)[0]).table
        except UsageError as error:
            raise UsageError(str(error).replace(f"KPI {_KPI!r}, tags", "--tags")) from None
    rows = model_rows(table)
    if unusable := why_unusable(table, rows.values, rows.columns_of):
        raise DataError(f"the latest data cannot be ranked. {unusable.message}")
    links = correlations(table)
    echoes = [tag for tag, link in links.get(table.target, {}).items() if link > ECHO and tag != table.target]
    grouped = links.index.difference([table.target, *echoes], sort=False)
    remarks = {tag: " ".join(facts.notes) for tag, facts in table.tags.items() if facts.notes}
    found = Suggestions(
        kinds, linked_sets(links.loc[grouped, grouped]), echoes, suggest_running(table), remarks
    )
    commands, notes = _commands(trial.config(), path, end), list(table.notes)
    if source.private:
        notes.append(
            f"The password is not in the config. Put it in the variable {source.keys['password_env']}."
        )
    return Draft(config_text(commands, timezone, source, trial.kpi, found), commands, notes)


def _find_target(trial: _Trial, source: SourceDraft) -> str:
    """As the source spells it."""
    tags, broken = PlantData(trial.config()).survey(source.name)
    if broken and not tags:
        hint = "A config needs data with times; `plantrank analyze` also takes files that have none."
        raise SourceError("\n".join([*broken[:5], *[hint] * ("time_column" in broken[0])]))
    return TagNames({source.name: tags}, {}).find(trial.kpi["target"]).tag


def _settle_pace(trial: _Trial) -> tuple[Table, datetime]:
    """Look at the default interval, and again at the one that this suggests."""
    table, first, end = trial.latest(_SURVEYED)
    if table.frame[table.target].isna().all():
        raise DataError(f"{table.target} has no usable value in the latest {_SURVEYED.days} days of data")
    interval, window = suggest_pace(table, end - first)
    trial.kpi |= {"interval": format_duration(interval), "window": format_duration(window)}
    table, _, end = trial.latest(3 * window)
    return table, end


def _commands(config: Config, path: Path, end: datetime) -> list[str]:
    name = f'"{path}"' if " " in str(path) else str(path)
    is_current = end >= config.clock.floor(datetime.now(UTC), config.kpis[_KPI].step)
    at = "" if is_current else f" --at {local_time(end, config)}"
    return [f"plantrank check -c {name}", f"plantrank run -c {name}{at}"]
