"""Samples and simulated tags for the table's tests."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.signal import lfilter

from plantrank.config.clock import Clock
from plantrank.config.tags import RunningCondition, TagSettings
from plantrank.table.build import TableSpec, build_table
from plantrank.table.timelines import SourceSamples
from plantrank_connectors.durations import parse_duration
from plantrank_connectors.samples import SAMPLE_SCHEMA, join_samples

START = datetime(2026, 1, 5, tzinfo=UTC)  # a Monday
DAY = 96  # rows of a quarter of an hour


def at(minutes):
    return START + timedelta(minutes=minutes)


def every(minutes, values, first=0):
    """A regularly sampled tag, as a Series by minutes from START."""
    return pd.Series(list(values), first + minutes * np.arange(len(values)))


def samples_of(tags, bad=()):
    """`tags` gives each tag's values by time, or by minutes from START. `bad` lists (tag, key) pairs."""
    parts = []
    for name, given in tags.items():
        series = pd.Series(given)
        times = series.index
        if not isinstance(times, pd.DatetimeIndex):
            times = pd.to_datetime(np.round(times.to_numpy(float) * 6e7) + START.timestamp() * 1e6, unit="us")
        numbers = pd.to_numeric(series, errors="coerce").to_numpy(float)
        worded = np.isnan(numbers) & series.notna().to_numpy()
        columns = [
            pa.DictionaryArray.from_arrays(np.zeros(len(series), np.int32), [name]),
            pa.array(times.as_unit("us").asi8).cast(SAMPLE_SCHEMA.field("time").type),
            pa.array(numbers, mask=worded),
            pa.array(np.where(worded, series.to_numpy(object), None), pa.string()),
            pa.array(~series.index.isin([key for tag, key in bad if tag == name])),
        ]
        parts.append(pa.table(columns, schema=SAMPLE_SCHEMA))
    return join_samples(parts)


def spec_of(columns, interval="1h", target=None, settings=None, running=(), zone="UTC"):
    return TableSpec(
        target,
        tuple(columns),
        parse_duration(interval),
        Clock(ZoneInfo(zone)),
        {name: TagSettings.model_validate(given) for name, given in (settings or {}).items()},
        tuple(RunningCondition.model_validate(given) for given in running),
    )


def table_of(tags, hours, *, columns=None, bad=(), stamp="start", **spec):
    """The table of the first `hours` from START."""
    source = SourceSamples(samples_of(tags, bad), {}, stamp)
    return build_table([source], spec_of(columns or tags, **spec), START, at(60 * hours))


def timed(columns, interval="15min"):
    frame = pd.DataFrame(columns)
    return frame.set_axis(pd.date_range(START, periods=len(frame), freq=interval))


def wander(rng, n_rows, memory=0.95, tails=None):
    """Autocorrelated noise of about unit spread; with `tails`, from Student's t."""
    shocks = rng.standard_t(tails, n_rows) if tails else rng.normal(size=n_rows)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)


def after_deadband(series, band):
    """The samples that differ from the last one kept by more than `band(kept)`."""
    kept, values = [0], series.tolist()
    for row, value in enumerate(values):
        last = values[kept[-1]]
        if value != last and (isinstance(value, str) or abs(value - last) > band(last)):
            kept.append(row)
    return series.iloc[kept]


def healthy_tags(rng, n_rows, memory):
    """One simulated tag of each habit that could be taken for a fault, in rows of a quarter of an hour."""
    rows = np.arange(n_rows)
    sun = np.sin(2 * np.pi * (rows / DAY - 0.25))
    shift = (sun > 0) & (rows // DAY % 7 < 5)

    def noise(tails=None):
        return wander(rng, n_rows, memory, tails)

    def held(values, mean_rows):
        return values[np.maximum.accumulate(np.where(rng.random(n_rows) < 1 / mean_rows, rows, 0))]

    return {
        "flow": 50 + 5 * noise(),
        "heavy_tails": 80 + 4 * noise(tails=3),
        "daily": 20 + 5 * sun + noise(),
        "signed": noise(),
        "setpoint": held(np.round(100 + 5 * rng.normal(size=n_rows)), 20 * DAY),
        "busy_setpoint": held(100 + 5 * rng.normal(size=n_rows), DAY / 2),
        "state": np.array(["A", "B", "C"])[held(rng.integers(3, size=n_rows), 5 * DAY)],
        "held_lab": (7 + noise())[rows // 32 * 32],
        "analyser": (30 + noise())[rows // 3 * 3],
        "saturating": np.minimum(85 + 10 * noise(), 100),
        "seldom_saturating": np.minimum(75 + 10 * noise(), 100),
        "floored": np.maximum(10 + 8 * noise(), 0),
        "solar": np.maximum(sun, 0) * (500 + 50 * noise()),
        "day_shift": shift * (40 + 3 * noise()),
        "day_log": np.where(shift, 40 + 3 * noise(), np.nan),
        "on_off": held(rng.integers(2, size=n_rows), DAY / 4) * (40 + 3 * noise()),
        "coarse": np.round(60 + 1.5 * noise()),
        "compressed": after_deadband(pd.Series(50 + noise()), lambda _: 0.5).reindex(rows).ffill().to_numpy(),
        "dropouts": np.where(rng.random(n_rows) < 0.05, np.nan, 50 + noise()),
    }


def stopped_plant(rng, n_rows, stop, noise=0.0):
    """A simulated plant whose KPI and flows drop to zero in `stop`, while it cools; the weather goes on."""
    on = np.ones(n_rows)
    on[stop] = 0
    warmth = 1 - lfilter([0.03], [1, -0.97], 1 - on)
    tags = {
        name: on * (50 + 5 * wander(rng, n_rows)) + noise * rng.normal(size=n_rows)
        for name in ("kpi", "flow1", "flow2", "flow3")
    }
    tags |= {f"temperature{n}": 20 + warmth * (400 + 8 * wander(rng, n_rows)) for n in range(3)}
    return tags | {f"ambient{n}": 15 + 3 * wander(rng, n_rows) for n in range(3)}


def short_stops(rng, n_rows):
    """Three hours, about every four days."""
    return np.convolve(rng.random(n_rows) < 1 / (4 * DAY), np.ones(12))[:n_rows] > 0
