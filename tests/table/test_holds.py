from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from tests.support.tables import after_deadband, every, table_of, wander


def empty_rows(table, tag):
    return np.flatnonzero(table.frame[tag].isna()).tolist()


def irregular(rng, minutes, mean_spacing=5):
    times = np.cumsum(rng.exponential(mean_spacing, 2 * minutes // mean_spacing)) - 60
    return pd.Series(rng.normal(size=len(times)), times).loc[:minutes]


def test_a_bad_sample_ends_the_hold_though_its_number_looks_right():
    table = table_of({"x": {0: 5, 30: 6, 180: 7}}, 4, bad=[("x", 30)])
    np.testing.assert_array_equal(table.frame["x"], [5, np.nan, np.nan, 7])
    assert table.bad_counts["x"].tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    "values", [np.arange(400.0), np.ones(400), np.random.default_rng(0).normal(size=400)]
)
def test_a_regular_tag_is_not_held_across_a_gap(values):
    missing = [20, 50, 51, 90, 130, *range(200, 260)]
    tags = {"x": every(15, values).drop([15 * row for row in missing]), "other": every(15, values)}
    table = table_of(tags, 100, interval="15min")
    assert empty_rows(table, "x") == missing
    assert (table.tags["x"].regular, table.tags["x"].hold) == (True, timedelta(minutes=15))


def test_jitter_and_a_slower_logging_rate_leave_no_holes():
    rng = np.random.default_rng(0)
    times = np.append(np.arange(0, 3000, 15) + rng.uniform(0, 2, 200), np.arange(3000, 4200, 60))
    table = table_of({"x": pd.Series(rng.normal(size=220), times)}, 70, interval="15min")
    assert table.tags["x"].regular
    assert empty_rows(table, "x") == []


@pytest.mark.parametrize("band", [lambda _: 0.05, lambda _: 0.4, lambda kept: kept / 100, lambda _: 3])
def test_a_compressed_tag_loses_no_rows(band):
    full = every(15, 50 + 5 * wander(np.random.default_rng(0), 2000))
    kept = after_deadband(full, band)
    table = table_of({"x": kept}, 500, interval="15min")
    assert table.frame["x"].tolist() == kept.reindex(full.index).ffill().tolist()


def test_a_setpoint_is_held_for_weeks_after_a_burst_of_changes():
    tags = {"setpoint": every(1, range(40)), "flow": every(60, range(1000))}
    assert empty_rows(table_of(tags, 1000), "setpoint") == []


def test_a_compressed_tag_is_not_held_far_beyond_its_habit():
    tags = {"x": irregular(np.random.default_rng(0), 6000), "flow": every(60, range(200))}
    empty = empty_rows(table_of(tags, 200), "x")
    assert 108 <= empty[0] <= 120
    assert empty == list(range(empty[0], 200))


def test_nothing_is_held_while_a_regular_source_is_silent():
    flow = every(60, range(48)).drop(range(600, 900, 60))
    table = table_of({"setpoint": {-9000: 3}, "mode": {-9000: "Auto"}, "flow": flow}, 48)
    assert empty_rows(table, "setpoint") == empty_rows(table, "mode") == [10, 11, 12, 13, 14]


def test_nothing_is_held_once_all_compressed_tags_fall_silent():
    rng = np.random.default_rng(0)
    tags = {f"x{n}": irregular(rng, 3000) for n in range(6)} | {"setpoint": {-30: 1}}
    assert empty_rows(table_of(tags, 55), "setpoint") == [51, 52, 53, 54]


def test_one_tag_that_stops_is_no_silence():
    tags = {"fast": every(1, range(600)), "slow": every(10, range(144)), "setpoint": {-30: 1}}
    assert empty_rows(table_of(tags, 24), "setpoint") == []


def test_max_hold_overrides_either_way():
    tags = {"regular": every(60, range(12)).drop([300, 360]), "setpoint": {0: 1}}
    table = table_of(tags, 12, settings={"regular": {"max_hold": "3h"}, "setpoint": {"max_hold": "9h"}})
    assert (empty_rows(table, "regular"), empty_rows(table, "setpoint")) == ([], [9, 10, 11])
