"""How long a sample stands for its tag, as learnt from the habits of the tag and of its source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plantrank.table.arrays import Floats, Integers
from plantrank.table.readings import Readings
from plantrank.table.spans import DAY, FOREVER, HOUR

JITTER = 1.5  # a spacing of more than this many periods is a gap
FAR_BEYOND = 20  # times its habit: an on-change tag is no longer held
SHORTEST_HOLD = 8 * HOUR  # of an on-change tag; what PI allows by default between compressed samples
SHORTEST_SILENCE = HOUR

_FEWEST_SPACINGS = 4
_OUTAGES = 2  # this many of the longest spacings are never taken as a habit
_TICK = 60_000_000  # a source's activity is followed to the minute


@dataclass(frozen=True)
class Hold:
    until: Integers  # per sample: when it stops standing for the tag; the next sample's time at the latest
    longest: int = FOREVER
    regular: bool = False


def learn_hold(readings: Readings, max_hold: int | None, end: int) -> Hold:
    """`end` is the time of the source's last sample."""
    times = readings.times
    if max_hold is not None:
        return _held_for(times, max_hold)
    if readings.kind != "lab" and (period := _steady_period(readings, end)):
        return _held_one_period(times, period)
    if readings.kind == "state":
        return _held_for(times, FOREVER)
    return _held_for(times, max(SHORTEST_HOLD, _far_beyond_habit(np.diff(times))))


def find_silences(tags: Sequence[tuple[Integers, Hold]]) -> tuple[Integers, Integers]:
    """The starts and ends of the spans in which a source, given as its tags' times and holds, said nothing.

    One starts when a regular tag misses its sample, or when all tags are quiet far beyond their joint
    habit. It ends with the next sample of any tag.
    """
    missed = [hold.until[hold.until < _next_times(times)] for times, hold in tags if hold.regular]
    starts = np.unique(np.concatenate([*missed, _unusually_quiet([times for times, _ in tags])]))
    ends = np.full(len(starts), FOREVER)
    for times, _ in tags:
        following = np.searchsorted(times, starts)
        found = following < len(times)
        ends[found] = np.minimum(ends[found], times[following[found]])
    return starts[ends > starts], ends[ends > starts]


def _next_times(times: Integers) -> Integers:
    return np.append(times[1:], FOREVER)


def _held_for(times: Integers, longest: int) -> Hold:
    return Hold(np.minimum(_next_times(times), times + longest), longest)


def _held_one_period(times: Integers, period: int) -> Hold:
    until = _next_times(times)
    gaps = np.flatnonzero(until - times > JITTER * period)
    lengths = until[gaps] - times[gaps]
    # Three equal gaps in a row are a slower rate: someone changed the logging.
    like_next = (np.diff(gaps) == 1) & np.isclose(lengths[1:], lengths[:-1], rtol=0.05)
    firsts = np.flatnonzero(like_next[:-1] & like_next[1:])
    held = np.full(len(gaps), period)
    for offset in range(3):
        held[firsts + offset] = lengths[firsts + offset]
    if len(gaps) > 1 and gaps[-2] == gaps[-1] - 1:
        held[-1] = held[-2]
    until[gaps] = times[gaps] + held
    return Hold(until, period, regular=True)


def _steady_period(readings: Readings, end: int) -> int | None:
    """The period of a regularly sampled tag, or None for one that is stored when it changes."""
    spacings = np.diff(readings.times)
    if len(spacings) < _FEWEST_SPACINGS:
        return None
    period = int(np.quantile(spacings, 0.5, method="lower"))
    on_time = spacings <= JITTER * period
    n_gaps = len(spacings) - int(np.count_nonzero(on_time))
    only_bursts = spacings.sum(where=on_time) < min(2 * DAY, (end - readings.times[0]) / 10)
    if only_bursts or n_gaps > len(spacings) / 4:
        return None
    if n_gaps > _OUTAGES and _skips_small_changes(readings.values, np.flatnonzero(on_time), n_gaps):
        return None
    return period


def _skips_small_changes(values: Floats, on_time: Integers, n_gaps: int) -> bool:
    """Whether a tag's gaps are the work of compression, which leaves its mark on the values.

    A compressed tag does not store a repeat. Beyond that, it has very many gaps, or its changes stop
    short at a deadband, in units or in percent: they crowd just above the smallest, and there are gaps
    enough to account for those missing below it.
    """
    changes = np.abs(values[on_time + 1] - values[on_time])
    if np.count_nonzero(changes == 0) > len(changes) / 1000:
        return False
    if n_gaps > len(values) / 10:
        return True
    moved = changes > 0
    relative = changes[moved] / np.maximum(np.abs(values[on_time][moved]), changes[moved])
    crowds = [
        np.count_nonzero(sizes <= 2 * sizes.min(initial=np.inf)) for sizes in (changes[moved], relative)
    ]
    return any(10 <= crowd <= 10 * n_gaps for crowd in crowds)


def _far_beyond_habit(spacings: Integers) -> int:
    """A wait much longer than any usual one, or FOREVER where too little was seen to tell."""
    if len(spacings) <= _OUTAGES:
        return FOREVER
    usual = np.partition(spacings, -_OUTAGES - 1)[:-_OUTAGES]
    limit = FAR_BEYOND * int(usual[-1])
    return limit if usual.sum() >= 2 * limit else FOREVER


def _unusually_quiet(tag_times: Sequence[Integers]) -> Integers:
    """When each silence of several tags together became far longer than their habit."""
    if len(tag_times) < 2:
        return np.empty(0, dtype=np.int64)
    ticks = [times // _TICK for times in tag_times]
    active = np.unique(np.concatenate([own[np.append(True, own[1:] > own[:-1])] for own in ticks])) * _TICK
    limit = max(SHORTEST_SILENCE, _far_beyond_habit(np.diff(active)) // 4)
    return active[_next_times(active) - active > limit] + limit
