"""The plants that the benchmarks of the analysis run on, and the product with its default settings."""

import numpy as np

import plantrank
from tests.benchmarks.scoring import SIMULATED
from tests.support.planted import plant_on, simulated_tags
from tests.support.planted_events import DAY
from tests.support.records import record
from tests.support.watching import Watcher

WINDOW = 28  # days
_PLANTED = {"target": "kpi", "exclude": []}


def stretch(frame, seed, days):
    """Whole days, from a midnight that the seed draws."""
    first = frame.index[0].ceil("D")
    spare = (frame.index[-1] - first).days - days
    first += int(np.random.default_rng([seed, 10]).integers(max(spare, 0) + 1)) * DAY
    return frame[(frame.index >= first) & (frame.index < first + days * DAY)]


def planted_plant(kind, seed, days):
    """`kind` is the autocorrelation of simulated tags, or the name of a record."""
    if kind in SIMULATED:
        return plant_on(simulated_tags(seed, float(kind), days), seed, noise_autocorrelation=float(kind))
    # In some stretches nearly all tags are linked, which leaves too few to draw drivers from.
    drawn = (plant_on(stretch(record(kind).tags, one, days), one) for one in range(seed, 10**6, 10**5))
    return next(planted for planted in drawn if len(planted.drivers) > 1)


def event_time(tags, seed, history):
    """Any time of the day after so many days."""
    return tags.index[0] + (history + np.random.default_rng([seed, 11]).integers(1, 24) / 24) * DAY


def settings_of(kind):
    """Of a planted KPI."""
    return {"window": f"{WINDOW}d"} | ({} if kind in SIMULATED else record(kind).settings) | _PLANTED


def watcher_of(kind, frame, **settings):
    return Watcher(frame, **settings_of(kind), **settings)


def midnights(frame, first, last, every=1):
    """The ends of windows, in days from the frame's start."""
    start = frame.index[0].ceil("D")
    return [(start + day * DAY).to_pydatetime() for day in range(first, last + 1, every)]


def analysed(frame, target="kpi"):
    return plantrank.analyze(frame, target, measures=["asvim"], n_jobs=1)


def inseparable(result, tag):
    """The tag, and those that the result cannot tell from it."""
    return next((tags for tags in result.linked if tag in tags), [tag])
