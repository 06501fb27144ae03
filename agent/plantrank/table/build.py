"""Builds the aligned table from samples."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plantrank.config.clock import Clock
from plantrank.config.tags import RunningCondition, TagSettings
from plantrank.errors import DataError, UsageError
from plantrank.table.arrays import Integers
from plantrank.table.columns import Column, declared_facts, empty_column
from plantrank.table.formulas import formula_column, inputs_of
from plantrank.table.grid import pick_interval, row_starts, time_index
from plantrank.table.readings import as_cells
from plantrank.table.running import running_rows
from plantrank.table.spans import FOREVER, MICROSECOND, as_time, micros
from plantrank.table.table import COUNT_FIELDS, Seam, Table, check_size
from plantrank.table.timelines import SourceSamples, Timeline, read_timelines
from plantrank_connectors.samples import Samples, TagInfo
from plantrank_connectors.settings import nearest

HABIT_TIME = timedelta(days=7)
_DAY = timedelta(days=1)
_CONTEXT_ROWS = 1000  # worked out before the first row, so that a formula knows its denominator's level


@dataclass(frozen=True)
class TableSpec:
    target: str | None
    columns: tuple[str, ...]  # the target is added in front if it is not among them
    interval: timedelta
    clock: Clock
    tags: Mapping[str, TagSettings]
    running: tuple[RunningCondition, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """The table's columns."""
        if self.target is None or self.target in self.columns:
            return self.columns
        return (self.target, *self.columns)

    def settings(self, name: str) -> TagSettings:
        return self.tags.get(name) or TagSettings()

    def raw_tags(self, names: Iterable[str]) -> list[str]:
        """The sources' tags that these are, or are made from."""
        used = dict.fromkeys(tag for name in names for tag in (name, *inputs_of(name, self.tags)))
        return [tag for tag in used if not self.settings(tag).formula]


def needed_tags(spec: TableSpec) -> list[str]:
    """The raw tags to pull: columns, formula inputs and running tags."""
    return spec.raw_tags([*spec.names, *(condition.tag for condition in spec.running)])


def lead_time(spec: TableSpec) -> timedelta:
    """How long before a table's start samples are wanted: for habits, delays and settling."""
    chains = [(name, *inputs_of(name, spec.tags)) for name in (*spec.names, *(c.tag for c in spec.running))]
    delays = [sum((spec.settings(tag).delay for tag in chain), timedelta(0)) for chain in chains]
    return max(HABIT_TIME, 2 * spec.interval) + max(delays, default=timedelta(0)) + _settling_time(spec)


def build_table(sources: Sequence[SourceSamples], spec: TableSpec, start: datetime, end: datetime) -> Table:
    """The rows that start in [start, end). The last is cut short at `end`, and no later sample is used."""
    names = set(needed_tags(spec))
    check_size((end - start) // spec.interval, len(names))
    timelines: dict[str, Timeline] = {}
    for source in sources:
        timelines |= read_timelines(source, names, spec.tags, micros(end))
    return _tabulate(timelines, spec, start, end)


def table_from_samples(
    samples: Samples, tags: Sequence[TagInfo], target: str | None, clock: Clock, interval: timedelta | None
) -> Table:
    """Every tag, from the row of the first sample to the row of the last. Picks an interval if given none."""
    infos = {info.name: info for info in tags}
    if not len(samples):
        raise DataError("there are no samples")
    if target is not None and target not in infos:
        raise UsageError(f"there is no tag {target!r}; the nearest is {nearest(target, infos)!r}")
    check_size(0, len(infos))
    extent = pc.min_max(samples["time"].cast(pa.int64())).as_py()
    first, last = as_time(extent["min"]), as_time(extent["max"])
    timelines = read_timelines(SourceSamples(samples, infos), infos, {}, FOREVER)
    paced_by = [timelines[target]] if target in timelines else list(timelines.values())
    seldom = target in timelines and _comes_seldom(timelines[target])
    interval = interval or pick_interval(_DAY if seldom else _usual_spacing(paced_by), last - first)
    check_size((last - first) // interval, len(infos))
    # A row may be an hour longer than its interval, when the clocks go back.
    later = row_starts(clock, interval, last + MICROSECOND, last + 2 * interval + timedelta(hours=1))
    spec = TableSpec(target, tuple(infos), interval, clock, {})
    table = _tabulate(timelines, spec, clock.floor(first, interval), as_time(later[0]))
    if seldom and table.sample_counts is not None:
        table.frame[target] = table.frame[target].where(table.sample_counts[target] > 0)
    return table


def _comes_seldom(timeline: Timeline) -> bool:
    """Days apart and at no steady pace, as lab results do. Each counts once, on its own day."""
    days = np.diff(timeline.readings.times) / (_DAY // MICROSECOND)
    return bool(len(days) > 1 and np.median(days) > 1 and np.ptp(np.quantile(days, [0.25, 0.75])) >= 0.5)


def _usual_spacing(timelines: Sequence[Timeline]) -> timedelta:
    spacings = [np.median(np.diff(one.readings.times)) for one in timelines if len(one.readings.times) > 1]
    return int(np.median(spacings)) * MICROSECOND if spacings else timedelta(0)


def _settling_time(spec: TableSpec) -> timedelta:
    return max((condition.settle for condition in spec.running), default=timedelta(0))


def _tabulate(timelines: Mapping[str, Timeline], spec: TableSpec, start: datetime, end: datetime) -> Table:
    context = min(HABIT_TIME, _CONTEXT_ROWS * spec.interval) + _settling_time(spec) + spec.interval
    edges = np.append(row_starts(spec.clock, spec.interval, start - context, end), micros(end))
    rows = slice(int(np.searchsorted(edges[:-1], micros(start))), None)
    column_of = _column_maker(timelines, spec, edges)
    columns = {name: column_of(name, 0, True) for name in spec.names}
    if spec.target is not None and (results := columns[spec.target].results) is not None:
        columns[spec.target] = replace(columns[spec.target], values=results)
    index = time_index(edges[:-1][rows])
    sample_counts, bad_counts, out_of_range_counts = (
        pd.DataFrame({name: c.counts[which, rows] for name, c in columns.items()}, index, dtype=np.int32)
        for which in range(len(COUNT_FIELDS))
    )
    return Table(
        frame=pd.DataFrame(
            {name: as_cells(c.values[rows], c.facts.kind, c.states) for name, c in columns.items()}, index
        ),
        target=spec.target or "",
        tags={name: column.facts for name, column in columns.items()},
        running=running_rows(spec.running, lambda tag: column_of(tag, 0, False), edges)[rows],
        interval=spec.interval,
        sample_counts=sample_counts,
        bad_counts=bad_counts,
        out_of_range_counts=out_of_range_counts,
        filtered=bool(spec.running),
        seams=_seams(spec, lambda tag: column_of(tag, 0, True), rows),
    )


def _column_maker(
    timelines: Mapping[str, Timeline], spec: TableSpec, edges: Integers
) -> Callable[[str, int, bool], Column]:
    """Gives a tag's column as it was `earlier` microseconds before each row, with or without its delay."""

    @cache
    def shifted(name: str, earlier: int) -> Column:
        if spec.settings(name).formula:
            return formula_column(name, spec.tags, lambda tag: column_of(tag, earlier, True))
        if name in timelines:
            return timelines[name].column(edges - earlier)
        return empty_column(declared_facts(name, spec.settings(name)), len(edges) - 1)

    def column_of(name: str, earlier: int, delayed: bool) -> Column:
        # A delay says how late a tag acts on the KPI, so the KPI itself has none.
        delay = spec.settings(name).delay if delayed and name != spec.target else timedelta(0)
        return shifted(name, earlier + delay // MICROSECOND)

    return column_of


def _seams(spec: TableSpec, column_of: Callable[[str], Column], rows: slice) -> dict[str, Seam]:
    made_from: dict[str, list[str]] = {tag: [] for tag in needed_tags(spec)}
    for name in spec.names:
        for tag in spec.raw_tags([name]):
            made_from[tag].append(name)
    in_filter = spec.raw_tags(condition.tag for condition in spec.running)
    seams = {}
    for tag, names in made_from.items():
        column = column_of(tag)
        first_sample = int(np.argmax(np.append(column.counts[0, rows], 1) > 0))
        seam = Seam(rows.start + first_sample, column.lapse, tuple(names), tag in in_filter)
        seams[tag] = seam.within(range(len(column.values))[rows])
    return seams
