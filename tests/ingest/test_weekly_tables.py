from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantrank.ingest import weekly_tables
from plantrank.ingest.plant_data import PlantData
from tests.support.memory_source import (
    MemoryHistorian,
    MemorySettings,
    assert_same_table,
    config_for,
    day,
    hourly,
)

HOUR = timedelta(hours=1)
TAGS = {
    "meter": {"kind": "counter"},
    "sparse": {"interpolation": "linear", "delay": "2h"},
    "ratio": {"formula": "a / sparse"},
}


def mixed_plant():
    """Regular, compressed, counting, state and short-lived tags, across the March clock change."""
    states = hourly(["mode"], 0, 42).iloc[::17].assign(value=np.nan)
    states["text"] = np.resize(["Idle", "Run", "Clean"], len(states))
    meter = hourly(["meter"], 0, 42)
    return pd.concat(
        [
            hourly("ya", 0, 42),
            hourly(["sparse"], 0, 42).sample(frac=0.3, random_state=0),
            hourly(["dies"], 0, 9),
            hourly(["born"], 30, 42),
            meter.assign(value=meter.value.cumsum()),
            states,
        ],
        ignore_index=True,
    )


def plant(folder, rows=None, **kpi):
    kpis = {"k": {"running": {"tag": "a", "above": 42}, **kpi}}
    historian = MemoryHistorian(mixed_plant() if rows is None else rows)
    return config_for(folder, {"h": historian}, kpis, tags=TAGS, timezone="Europe/Berlin")


def table_of(config, start, end):
    data = PlantData(config)
    data.sync("k", start, end)
    return data.table("k", start, end)


@pytest.fixture(scope="module")
def much_used(tmp_path_factory):
    return plant(tmp_path_factory.mktemp("used"))


@settings(max_examples=8)
@given(first=st.integers(0, 600), length=st.integers(1, 400))
def test_a_table_depends_on_neither_earlier_runs_nor_later_samples(
    tmp_path_factory, much_used, first, length
):
    start, end = day(0) + first * HOUR, day(0) + (first + length) * HOUR
    rows = mixed_plant()
    rows = pd.concat([rows[rows.time < end], rows.groupby("tag").tail(1).assign(time=day(99))])
    fresh = table_of(plant(tmp_path_factory.mktemp("fresh"), rows), start, end)
    assert len(fresh.frame) == length
    assert_same_table(table_of(much_used, start, end), fresh)


def test_a_later_run_builds_only_the_latest_week(tmp_path, monkeypatch):
    config, starts, build = plant(tmp_path), [], weekly_tables.build_table
    first = table_of(config, day(0), day(40))
    monkeypatch.setattr(weekly_tables, "build_table", lambda *given: starts.append(given[2]) or build(*given))
    assert_same_table(table_of(config, day(0), day(40)), first)
    table_of(config, day(1), day(41))
    assert starts == [day(35) - 2 * HOUR] * 2


def test_a_damaged_week_is_built_again(tmp_path):
    config = plant(tmp_path)
    first = table_of(config, day(0), day(25))
    one, two, *_ = (config.state_path / "cache" / "tables").glob("*.parquet")
    one.write_bytes(b"")
    content = two.read_bytes()
    two.write_bytes(content[:2000] + bytes(50) + content[2050:])
    assert_same_table(table_of(config, day(0), day(25)), first)


def test_changed_tag_settings_reach_the_kept_weeks(tmp_path):
    sources = {"h": MemoryHistorian(hourly("ya", 0, 20))}
    assert table_of(config_for(tmp_path, sources), day(0), day(20)).frame["a"].max() > 55
    limited = config_for(tmp_path, sources, tags={"a": {"max": 55}})
    assert table_of(limited, day(0), day(20)).frame["a"].max() <= 55


def test_no_row_is_lost_between_weeks(tmp_path):
    table = table_of(plant(tmp_path), day(1), day(40))
    assert table.frame["meter"].iloc[:-1].notna().all()
    assert table.frame["dies"][day(9) :].isna().all()
    assert len(table.frame) == 39 * 24


def test_a_tag_is_a_column_only_once_it_has_existed(tmp_path):
    config = plant(tmp_path)
    assert "born" in table_of(config, day(20), day(35)).frame
    assert "born" not in table_of(config, day(20), day(30)).frame


def test_dense_weeks_built_in_parts_are_the_same(tmp_path, monkeypatch):
    whole = table_of(plant(tmp_path), day(0), day(25))
    monkeypatch.setattr(weekly_tables, "SAMPLES_AT_ONCE", 600)
    assert_same_table(table_of(plant(tmp_path), day(0), day(25)), whole)


@pytest.mark.parametrize(("interval", "rows"), [("7h", 4 * 36), ("1d", 36), ("3d", 12)])
def test_long_rows_are_whole(tmp_path, interval, rows):
    config = plant(
        tmp_path, hourly(["y", "a", "sparse"], -5, 45).assign(value=50.0), interval=interval, tags=["a"]
    )
    table = table_of(config, config.clock.utc("2021-03-02"), config.clock.utc("2021-04-07"))
    assert len(table.frame) == rows and table.frame.index.is_unique
    assert table.sample_counts["y"].sum() == 36 * 24 - 1


def test_the_sample_at_the_end_describes_the_last_row_of_an_end_stamped_source(tmp_path):
    historian = MemoryHistorian(hourly("ya", 0, 20))
    historian.set("y", day(10), 99.0)
    config = config_for(tmp_path, {"h": MemorySettings(historian=historian, stamp="end")})
    assert table_of(config, day(5), day(10)).frame["y"].iloc[-1] == 99


@pytest.mark.parametrize("other_source", [False, True])
def test_an_alias_carries_a_tag_across_a_rename(tmp_path, other_source):
    old = hourly(["old"], 0, 20).assign(value=1.0)  # it lingers after the rename
    rows = pd.concat([hourly("y", 0, 20), hourly(["new"], 10, 20).assign(value=2.0)])
    sources = {"h": rows, "retired": old} if other_source else {"h": pd.concat([rows, old])}
    sources = {name: MemoryHistorian(rows) for name, rows in sources.items()}
    frame = table_of(config_for(tmp_path, sources, tags={"new": {"aliases": ["old"]}}), day(0), day(20)).frame
    assert list(frame) == ["y", "new"]
    assert frame["new"].tolist() == [1.0] * 240 + [2.0] * 240
