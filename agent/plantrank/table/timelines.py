"""From a source's samples to each tag's value at any time, and from that to its column."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from plantrank.config.tags import TagSettings
from plantrank.table.arrays import Flags, Floats, Integers
from plantrank.table.averages import cut_into_pieces, interpolate
from plantrank.table.columns import Column, declared_facts
from plantrank.table.holds import Hold, find_silences, learn_hold
from plantrank.table.readings import Readings, raw_samples, read_tag
from plantrank.table.spans import FOREVER, HOUR, MICROSECOND
from plantrank.table.table import TagFacts
from plantrank_connectors.samples import Samples, TagInfo

_NO_SILENCES = (np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64))


@dataclass(frozen=True)
class SourceSamples:
    """One source's samples, with its tags under their final names."""

    samples: Samples
    tags: Mapping[str, TagInfo]
    stamp: Literal["start", "end"] = "start"


@dataclass(frozen=True)
class Timeline:
    """A tag's value at any time. For `stamp = "end"` it is kept mirrored, with time running backwards."""

    readings: Readings
    hold: Hold
    silences: tuple[Integers, Integers]
    facts: TagFacts
    linear: bool
    mirrored: bool

    def column(self, edges: Integers) -> Column:
        if not self.mirrored:
            return self._column(edges)
        column = self._column(-edges[::-1])
        return replace(column, values=column.values[::-1], counts=column.counts[:, ::-1], lapse=FOREVER)

    def _column(self, edges: Integers) -> Column:
        readings, until = self.readings, self.hold.until
        times, values, kind = readings.times, readings.values, readings.kind
        counts = np.array(
            [
                np.diff(np.searchsorted(counted, edges))
                for counted in (times, times[np.isnan(values)], times[readings.out_of_range])
            ]
        )
        if kind == "counter":
            values = _hourly_rates(readings, self.hold)
        pieces = cut_into_pieces(times, values, until, edges, self.silences)
        if self.linear and kind in ("number", "angle"):
            levels = interpolate(pieces, times, values, until, circular=kind == "angle")
        else:
            levels = values[pieces.sample]
        average = {"state": pieces.longest_states, "angle": pieces.mean_angles}.get(kind, pieces.means)
        results = _lab_results(readings, edges) if kind == "lab" else None
        lapse = int(np.searchsorted(edges, until[-1]))
        return Column(average(levels), counts, self.facts, readings.states, results, lapse)


def read_timelines(
    source: SourceSamples, names: Collection[str], settings: Mapping[str, TagSettings], end: int
) -> dict[str, Timeline]:
    """The timelines of those named tags that have a sample up to `end`."""
    backwards = source.stamp == "end"
    plain = TagSettings()
    tags = {
        name: read_tag(raw, settings.get(name, plain))
        for name, raw in raw_samples(source.samples, names, before=end + backwards)
    }
    if not tags:
        return {}
    # A lab result and a counter's reading belong to a moment, whatever the source's other rows describe.
    mirrored = {name for name in tags if backwards and tags[name].kind not in ("lab", "counter")}
    first = min(readings.times[0] for readings in tags.values())
    last = max(readings.times[-1] for readings in tags.values())
    holds = {}
    for name, readings in tags.items():
        own = settings.get(name, plain)
        if readings.kind == "lab":
            readings = _without_repeats(readings)
        tags[name] = readings = readings.mirrored() if name in mirrored else readings
        max_hold = own.max_hold // MICROSECOND if own.max_hold else None
        holds[name] = learn_hold(readings, max_hold, -first if name in mirrored else last)
        if name in mirrored and not holds[name].regular:
            _bound_first_sample(readings.times, holds[name])
    # A silence ends only the holds that are not limited by the tag's rate or by the user.
    alike = [name for name in tags if (name in mirrored) == backwards and tags[name].kind != "lab"]
    open_ended = {name for name in alike if not (holds[name].regular or settings.get(name, plain).max_hold)}
    silences = find_silences([(tags[name].times, holds[name]) for name in alike]) if open_ended else None
    timelines = {}
    for name, readings in tags.items():
        own, info = settings.get(name, plain), source.tags.get(name, TagInfo(name))
        timelines[name] = Timeline(
            readings,
            holds[name],
            silences if silences and name in open_ended else _NO_SILENCES,
            _learnt_facts(declared_facts(name, own, info.unit), readings, holds[name]),
            linear=(own.interpolation or info.interpolation) == "linear",
            mirrored=name in mirrored,
        )
    return timelines


def _learnt_facts(facts: TagFacts, readings: Readings, hold: Hold) -> TagFacts:
    return replace(
        facts,
        kind=readings.kind,
        hold=None if hold.longest == FOREVER else hold.longest * MICROSECOND,
        regular=hold.regular,
        notes=readings.notes,
        free_text=readings.free_text,
    )


def _bound_first_sample(mirrored_times: Integers, hold: Hold) -> None:
    """The earliest sample that describes the time before it reaches back no further than the next does."""
    reach = mirrored_times[-1] - mirrored_times[-2] if len(mirrored_times) > 1 else 1
    hold.until[-1] = min(hold.until[-1], mirrored_times[-1] + reach)


def _without_repeats(readings: Readings) -> Readings:
    """A lab tag's results. Where the historian mostly repeats the last one, only a change is a result."""
    good = np.flatnonzero(~np.isnan(readings.values))
    repeats = good[1:][np.diff(readings.values[good]) == 0]
    if 2 * len(repeats) < len(good):
        return readings
    # A bad sample amid the repeats says nothing of the result, which still stands after it.
    kept: Flags = np.ones(len(readings.times), dtype=bool)
    kept[repeats] = False
    bad = np.flatnonzero(np.isnan(readings.values))
    kept[bad[np.isin(np.append(good, -1)[np.searchsorted(good, bad)], repeats)]] = False
    return replace(
        readings,
        times=readings.times[kept],
        values=readings.values[kept],
        out_of_range=readings.out_of_range[kept],
    )


def _lab_results(readings: Readings, edges: Integers) -> Floats:
    rows = np.searchsorted(edges, readings.times, side="right") - 1
    inside = (rows >= 0) & (rows < len(edges) - 1) & ~np.isnan(readings.values)
    means = pd.Series(readings.values[inside]).groupby(rows[inside]).mean()
    return means.reindex(range(len(edges) - 1)).to_numpy()


def _hourly_rates(readings: Readings, hold: Hold) -> Floats:
    """How fast a counter rose from each reading to the next."""
    totals, hours = readings.values.copy(), np.diff(readings.times) / HOUR
    dips = np.flatnonzero((totals[1:-1] < totals[:-2]) & (totals[2:] >= totals[:-2])) + 1
    totals[dips] = np.nan  # it came straight back, so that was a wrong reading and no reset
    rates = np.diff(totals) / hours
    # After a reset it counts from zero, unless that is faster than it ever ran: then it was set by hand.
    falls = np.flatnonzero(rates < 0)
    from_zero = totals[falls + 1] / hours[falls]
    fastest = np.fmax.reduce(rates, initial=0)
    rates[falls] = np.where((from_zero >= 0) & (from_zero <= 2 * fastest), from_zero, np.nan)
    rates[hold.until[:-1] < readings.times[1:]] = np.nan
    # A counter that is stored on change has not moved since its last reading.
    return np.append(rates, np.nan if hold.regular or np.isnan(totals[-1]) else 0.0)
