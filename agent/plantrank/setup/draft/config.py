"""Drafts a config by reading the latest data the way a run will, into a cache that is thrown away."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config, parse_config
from plantrank.errors import DataError, UsageError
from plantrank.ingest.names import TagNames
from plantrank.ingest.plant_data import PlantData
from plantrank.ingest.target import Target, find_target
from plantrank.model.links import linked_sets
from plantrank.setup.check import check_plant
from plantrank.setup.draft.advice import (
    ECHO,
    LONGEST_WINDOW,
    USUAL_WINDOW,
    TagAdvice,
    fit_window,
    links_while_running,
    suggest_kinds,
    suggest_pace,
    suggest_running,
)
from plantrank.setup.draft.source import SourceDraft, draft_source
from plantrank.setup.draft.text import Suggestions, config_text
from plantrank.setup.latest_window import latest_window_end, local_time
from plantrank.table.prepare import prepare
from plantrank.table.table import Table
from plantrank_connectors.durations import format_duration
from plantrank_connectors.errors import SourceError

_KPI = "draft"
_SURVEYED = 3 * USUAL_WINDOW
_SURVEYED_VALUES = 20  # of the target; with fewer, a year is surveyed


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
    target: Target
    advice: dict[str, TagAdvice] = field(default_factory=dict)

    @property
    def formulas(self) -> dict[str, dict[str, str]]:
        own = self.target.settings.model_dump(exclude_defaults=True)
        return {self.target.name: own} if own else {}

    def config(self, *more_tags: str) -> Config:
        tags = {tag: {one.key: one.value} for tag, one in self.advice.items() if one.sure} | self.formulas
        kpi = {**self.kpi, "target": self.target.name, "tags": [*self.kpi["tags"], *more_tags]}
        return parse_config({**self.plant, "tags": tags, "kpis": {_KPI: kpi}}, self.folder, "")

    def latest(self, length: timedelta) -> tuple[Table, datetime, datetime]:
        """The table of up to this length, the time of the first sample, and the table's end."""
        config = self.config(*self.target.inputs)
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
        trial = _Trial(plant, path.parent, {"tags": list(tags)}, Target(target))
        trial.target = _find_target(trial, source)
        try:
            table, extent = _settle_pace(trial)
            trial.advice = suggest_kinds(table) | trial.advice
            notes = _lengthen_to_pass_check(trial, extent)
            table, _, end = trial.latest(3 * trial.config().kpis[_KPI].window)
        except UsageError as error:
            raise UsageError(str(error).replace(f"KPI {_KPI!r}, tags", "--tags")) from None
    commands = _commands(trial.config(), path, end)
    found, notes = _suggestions(trial, prepare(table).table), [*notes, *table.notes]
    if source.private:
        notes.append(
            f"The password is not in the config. Put it in the variable {source.keys['password_env']}."
        )
    kpi = {"target": trial.target.name, **trial.kpi}
    return Draft(config_text(commands, timezone, source, kpi, found), commands, notes)


def _suggestions(trial: _Trial, table: Table) -> Suggestions:
    links = links_while_running(table)
    alike = [tag for tag, link in links.get(table.target, {}).items() if link > ECHO and tag != table.target]
    echoes = list(dict.fromkeys([*trial.target.inputs, *alike]))
    grouped = links.index.difference([table.target, *echoes], sort=False)
    remarks = {tag: " ".join(facts.notes) for tag, facts in table.tags.items() if facts.notes}
    groups = linked_sets(links.loc[grouped, grouped])
    return Suggestions(trial.formulas, trial.advice, groups, echoes, suggest_running(table), remarks)


def _find_target(trial: _Trial, source: SourceDraft) -> Target:
    tags, broken = PlantData(trial.config()).survey(source.name)
    if broken and not tags:
        hint = "A config needs data with times; `plantrank analyze` also takes files that have none."
        raise SourceError("\n".join([*broken[:5], *[hint] * ("time_column" in broken[0])]))
    return find_target(trial.target.name, TagNames({source.name: tags}, {}))


def _settle_pace(trial: _Trial) -> tuple[Table, timedelta]:
    """Look at the default interval, and again at the one that this suggests. Also gives the data's extent."""
    table, first, end = trial.latest(_SURVEYED)
    own = table.frame[list(trial.target.tags)].select_dtypes("number")
    if end - first > _SURVEYED and (own.nunique() < _SURVEYED_VALUES).any():
        table, first, end = trial.latest(LONGEST_WINDOW)
    if table.frame[table.target].isna().all():
        raise DataError(f"{table.target} has no usable value in the latest year of data")
    pace = suggest_pace(table, trial.target.tags, end - first)
    lengths = {"interval": pace.interval, "window": pace.window, "stale_after": pace.stale_after}
    trial.kpi |= {key: format_duration(length) for key, length in lengths.items() if length}
    trial.advice = pace.tags
    table, first, end = trial.latest(3 * pace.window)
    return table, end - first


def _lengthen_to_pass_check(trial: _Trial, extent: timedelta) -> list[str]:
    """A seldom target, or a long stop, may leave the window too few rows. Gives a note if that was so."""
    first = trial.config().kpis[_KPI].window
    failures: list[str] = []
    for window in dict.fromkeys([first, *(max(first, fit_window(n * first, extent)) for n in (2, 4, 8))]):
        trial.kpi["window"] = format_duration(window)
        failed = [line.message for line in check_plant(trial.config()) if line.status == "FAILED"]
        if not failed:
            return [
                f"The window is longer than {format_duration(first)}, with which {why}"
                for why in failures[:1]
            ]
        failures += failed
    raise DataError(f"the latest data cannot be ranked: {failures[-1]}")


def _commands(config: Config, path: Path, end: datetime) -> list[str]:
    name = f'"{path}"' if " " in str(path) else str(path)
    is_current = end >= config.clock.floor(utc_now(), config.kpis[_KPI].step)
    at = "" if is_current else f" --at {local_time(end, config)}"
    return [f"plantrank check -c {name}", f"plantrank run -c {name}{at}"]
