import numpy as np
import pandas as pd
import pyarrow.compute as pc

from plantrank.table.build import build_table, lead_time
from plantrank.table.joining import join_tables
from plantrank.table.timelines import SourceSamples
from tests.support.tables import at, every, samples_of, spec_of

CHUNK = 10 * 24  # hours
N_HOURS = 4 * CHUNK


def in_chunks(tags, spec, overrun=0):
    """Each chunk sees its lead time, and each tag's last sample before that."""
    parts = []
    for hour in range(0, N_HOURS, CHUNK):
        start, end = at(60 * hour), at(60 * (hour + CHUNK))
        first = 60 * hour - lead_time(spec).total_seconds() / 60
        seen = {name: s.iloc[max(s.index.searchsorted(first) - 1, 0) :] for name, s in tags.items()}
        source = SourceSamples(samples_of(seen), {}, "start")
        parts.append(
            build_table([source], spec, start, at(60 * (hour + CHUNK + overrun))).between(start, end)
        )
    return join_tables(parts)


def assert_same_as_whole(tags, spec, overrun=0):
    samples = samples_of(tags).filter(pc.field("time") < at(60 * N_HOURS))
    whole = build_table([SourceSamples(samples, {}, "start")], spec, at(0), at(60 * N_HOURS))
    joined = in_chunks(tags, spec, overrun)
    pd.testing.assert_frame_equal(joined.frame, whole.frame)
    pd.testing.assert_frame_equal(joined.bad_counts, whole.bad_counts)
    np.testing.assert_array_equal(joined.running, whole.running)
    return joined


def test_chunks_give_what_one_table_gives():
    noise = np.random.default_rng(0).normal(size=N_HOURS)
    tags = {
        "flow": every(60, noise),
        "late": every(60, noise[:100], first=60 * 700),
        "setpoint": every(60 * 600, [1.0, 2.0]),
        "mode": every(60 * 500, ["Wet", "Dry"], first=60 * 300),
        "timed_out": every(60, [*noise[:200], *["I/O Timeout"] * 760]),
        "unknown_word": every(60, [*noise[:200], *["Kaputt"] * 760]),
        "grade": every(60, ["A1", "B2"] * 120 + ["304"] * 480 + ["a1", "B2"] * 120),
    }
    joined = assert_same_as_whole(tags, spec_of(tags, settings={"flow": {"delay": "2h"}}))
    assert [name for name, facts in joined.tags.items() if facts.kind == "state"] == ["mode", "grade"]


def test_a_dead_tag_stays_dead_in_its_formulas_and_the_filter_too():
    dead = every(60, np.arange(1.0, N_HOURS + 1)).drop(60 * np.arange(100, 900))
    tags = {"flow": every(60, range(N_HOURS)), "dead": dead}
    spec = spec_of(
        [*tags, "f"], settings={"f": {"formula": "flow + dead"}}, running=[{"tag": "dead", "above": 0}]
    )
    for overrun in (0, 24):
        joined = assert_same_as_whole(tags, spec, overrun)
        assert joined.frame["f"].count() == joined.running.sum() == 160
