"""From a table to the rows, signals and players of one KPI."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from plantrank.config.method import MethodSettings
from plantrank.errors import UsageError
from plantrank.model.encoding import as_number, common_states, numeric_columns
from plantrank.model.problem import Flags, Floats, is_state
from plantrank.model.signals import Signals
from plantrank.table.rows import ModelRows, model_rows
from plantrank.table.table import Table
from plantrank_connectors.settings import nearest

SHIFT = "shift"  # as a value of `by`
_DELAY_SHARE = 20  # by default the longest delay is this part of the window
_MOST_DELAY_SHARE = 3
_CALENDAR = 0.98  # the correlation of a tag's steps with those of a day or a week before
_IN_STEP = 0.85  # the correlation of a tag's steps with the KPI's
_LONGEST_CYCLE_ROW = timedelta(hours=4)


@dataclass(frozen=True)
class KpiRows:
    table: Table
    rows: ModelRows
    signals: Signals
    state: str | None  # of a categorical KPI: it is told as its share of time in this one
    groups: Mapping[str, Sequence[str]]
    left_out: dict[str, str]  # the reason, by tag

    @cached_property
    def known(self) -> Flags:
        return ~np.isnan(self.signals.y)

    @cached_property
    def players(self) -> dict[str, list[str]]:
        """Each one's tags. A group's are in the order of the config."""
        present = dict.fromkeys(column.tag for column in self.signals.x)
        players = dict.fromkeys(map(self.player_of, present))
        return {name: [tag for tag in self.groups.get(name, [name]) if tag in present] for name in players}

    def player_of(self, tag: str) -> str:
        return next((group for group, members in self.groups.items() if tag in members), tag)

    @property
    def times(self) -> pd.Index:
        return self.rows.frame.index

    @property
    def pace(self) -> timedelta | None:
        """The usual time from one row to the next."""
        return self.table.interval and self.table.interval * self.rows.stride

    def day_rows(self, window_rows: int) -> int:
        """The rows of a day, within what makes a useful moving mean for such a window."""
        rows = round(timedelta(days=1) / self.pace) if self.pace else window_rows // 28
        return max(12, min(rows, window_rows // 6))

    def label(self, name: str) -> str:
        return self.table.tags[name].label if name in self.table.tags else name

    def part(self, start: int, first: int) -> "KpiRows":
        """From row `start` on. The rows before `first` only supply the tags' past."""
        signals = self.signals.part(slice(start, None))
        y = np.where(np.arange(start, len(self.known)) < first, np.nan, signals.y)
        rows = replace(self.rows, frame=self.rows.frame.iloc[start:], target=self.rows.target.iloc[start:])
        return replace(self, rows=rows, signals=replace(signals, y=y))

    def without(self, reasons: Mapping[str, str]) -> "KpiRows":
        return replace(self, signals=self.signals.without(reasons), left_out=self.left_out | dict(reasons))


def kpi_rows(
    table: Table,
    settings: MethodSettings,
    first: int = 0,
    *,
    window_rows: int | None = None,
    state: str | None = None,
    keep_all: bool = False,
    stride: int | None = None,
) -> KpiRows:
    """The table's rows before `first` only supply the tags' past. By default the rest is one window."""
    rows = model_rows(table, first, keep_all=keep_all, stride=stride)
    results = [tag for tag in rows.columns_of if table.tags[tag].role == "consequence"]
    state = state or told_state(rows.target)
    pace, times = table.interval and table.interval * rows.stride, rows.frame.index
    x = numeric_columns(
        rows.frame, {tag: names for tag, names in rows.columns_of.items() if tag not in results}
    )
    configured = {tag for tag, facts in table.tags.items() if facts.delay is not None}
    y = as_number(rows.target, state)
    untimed = {
        column.tag
        for column, values in x.items()
        if _steps_with(values, y) or (pace and _keeps_the_calendar(values, pace))
    }
    signals = Signals(
        x=x,
        y=y,
        hours=times.as_unit("s").asi8 % 86_400 / 3600 if pace and pace <= _LONGEST_CYCLE_ROW else None,
        longest_delay=longest_delay(table, settings, window_rows or len(table.frame) - first) // rows.stride,
        timed=configured | untimed,
        decided={tag for tag, facts in table.tags.items() if facts.role},
    )
    left_out = rows.left_out | dict.fromkeys(results, 'its role is "consequence"')
    return KpiRows(table, rows, signals, state, settings.groups, left_out)


def _steps_with(values: Floats, y: Floats) -> bool:
    """A tag that takes the KPI's every step with it has no delay, whatever a fit might gain from one."""
    steps = np.diff([values[-20_000:], y[-20_000:]])
    own, kpi = np.where(np.isnan(steps).any(axis=0), 0.0, steps)
    return bool(abs(own @ kpi) > _IN_STEP * np.sqrt((own @ own) * (kpi @ kpi)))


def _keeps_the_calendar(values: Floats, pace: timedelta) -> bool:
    """Such a tag, like the hour or the tariff, can stand in for any daily pattern at some delay."""
    steps = np.nan_to_num(np.diff(values[-50_000:]))
    for rows in (timedelta(days=1) // pace, timedelta(days=7) // pace):
        early, late = steps[:-rows], steps[rows:]
        if 0 < rows <= len(early) and early @ late > _CALENDAR * np.sqrt((early @ early) * (late @ late)):
            return True
    return False


def longest_delay(table: Table, settings: MethodSettings, window_rows: int) -> int:
    """In the table's rows. The papers know no delays."""
    if settings.preset == "paper":
        return 0
    if settings.longest_delay is None:
        return window_rows // _DELAY_SHARE
    return min(table.rows_in(settings.longest_delay), window_rows // _MOST_DELAY_SHARE)


def told_state(target: pd.Series) -> str | None:
    """A categorical KPI is told as its share of time in its most common state."""
    return next(iter(common_states(target)), None) if is_state(target) else None


def check_tags(table: Table, settings: MethodSettings, has_shifts: bool = False) -> None:
    """Refuses groups, and a `by`, that name no tag."""
    for group, members in settings.groups.items():
        if group in table.tags:
            raise UsageError(f"the group {group!r} has the name of a tag; give it another")
        for tag in members:
            if tag not in table.tags:
                raise UsageError(
                    f"the group {group!r} has no tag {tag!r}; the nearest is {nearest(tag, table.tags)!r}"
                )
    by = settings.by
    if by is None or (by in table.tags and by != table.target) or (by == SHIFT and has_shifts):
        return
    if by == SHIFT:
        raise UsageError('by = "shift" needs times, and a [shifts] table in a config, such as day = "06:00"')
    others = [tag for tag in table.tags if tag != table.target]
    hint = f"; the nearest is {nearest(by, others)!r}" if others else ""
    raise UsageError(f"by: this KPI has no tag {by!r}{hint}")
