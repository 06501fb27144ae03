"""A historian in memory that counts what it is asked, and can be made to fail."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field

from plantrank.config.plant import parse_config
from plantrank_connectors.connector import Connector
from plantrank_connectors.errors import SourceUnavailableError, TagError
from plantrank_connectors.samples import SAMPLE_SCHEMA, TagInfo
from plantrank_connectors.settings import SourceSettings

FIRST_DAY = datetime(2021, 3, 1, tzinfo=UTC)


def day(number):
    return FIRST_DAY + timedelta(days=number)


def hourly(tags, first_day, last_day, seed=0):
    """Simulated rows of (tag, time, value, text, good)."""
    times = pd.date_range(day(first_day), day(last_day), freq="1h", inclusive="left", unit="us")
    values = np.random.default_rng(seed).normal(50, 5, (len(times), len(tags))).round(3)
    wide = pd.DataFrame(values, times.rename("time"), pd.Index(list(tags), name="tag"))
    return wide.stack().rename("value").reset_index().assign(text=None, good=True)


def as_samples(rows):
    return pa.Table.from_pandas(rows[SAMPLE_SCHEMA.names], SAMPLE_SCHEMA, preserve_index=False)


class MemoryHistorian(Connector):
    def __init__(self, rows):
        self.rows = rows
        self.reads = []
        self.calls = 0
        self.down = False
        self.refused = set()
        self.fails_from = None  # the time from which reads fail

    def add(self, rows):
        self.rows = pd.concat([self.rows, rows], ignore_index=True)

    def set(self, tag, time, value):
        self.rows.loc[(self.rows.tag == tag) & (self.rows.time == time), "value"] = value

    def list_tags(self):
        self._answer()
        return [TagInfo(name) for name in self.rows.tag.unique()]

    def extent(self, tags):
        self._answer()
        times = self.rows.time[self.rows.tag.isin(tags)]
        return (times.min().to_pydatetime(), times.max().to_pydatetime()) if len(times) else None

    def read(self, tags, start, end):
        self._answer(failing=self.fails_from is not None and end > self.fails_from)
        for tag in self.refused & set(tags):
            raise TagError(f"tag {tag!r}: access denied", tag)
        self.reads.append((tuple(tags), start, end))
        rows = self.rows[self.rows.tag.isin(tags) & (self.rows.time < end)]
        previous = rows[rows.time < start].sort_values("time").groupby("tag").tail(1)
        return as_samples(
            pd.concat([rows[rows.time >= start], previous]).sample(frac=1, random_state=self.calls)
        )

    def _answer(self, failing=False):
        self.calls += 1
        if self.down or failing:
            raise SourceUnavailableError("the historian does not answer")


class MemorySettings(SourceSettings):
    type: str = "memory"
    historian: Any = Field(exclude=True)

    def connect(self, context):
        return self.historian


def config_for(folder, sources, kpis=None, **rest):
    """Sources are historians or settings. KPIs have hourly rows; the default one's target is "y"."""
    sources = {
        name: MemorySettings(historian=source) if isinstance(source, MemoryHistorian) else source
        for name, source in sources.items()
    }
    kpis = {name: {"target": "y", "interval": "1h", **keys} for name, keys in (kpis or {"k": {}}).items()}
    return parse_config({"sources": sources, "kpis": kpis, **rest}, folder)


def assert_same_table(left, right):
    for name in ("frame", "sample_counts", "bad_counts", "out_of_range_counts"):
        pd.testing.assert_frame_equal(getattr(left, name), getattr(right, name), check_exact=True)
    assert left.running.tolist() == right.running.tolist()
    ours, theirs = (
        {tag: replace(facts, source=None) for tag, facts in one.tags.items()} for one in (left, right)
    )
    assert (left.target, ours, left.filtered) == (right.target, theirs, right.filtered)
