from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantrank.errors import DataError
from plantrank.table.build import build_table, table_from_samples
from plantrank.table.timelines import SourceSamples
from plantrank_connectors.samples import TagInfo
from tests.support.tables import START, at, every, samples_of, spec_of, table_of

events = st.dictionaries(st.integers(-30, 300), st.floats(-1e6, 1e6), min_size=1, max_size=40)


def column(samples, hours, **options):
    return table_of({"x": samples}, hours, **options).frame["x"].tolist()


def test_a_value_weighs_as_long_as_it_lasts():
    assert column({0: 0, 59: 100}, 1) == pytest.approx([100 / 60])


def test_a_burst_of_samples_does_not_make_a_tag_regular():
    burst = {59 + second / 60: 100 for second in range(60)}
    assert column({0: 0, **burst}, 1) == pytest.approx([100 / 60])


def test_a_window_with_no_new_sample_uses_the_earlier_one():
    assert column({-50_000: 7.5}, 3) == [7.5] * 3


@given(events, st.sets(st.integers(-30, 300)), st.integers(1, 120))
def test_equals_a_mean_taken_minute_by_minute(samples, bad, hold):
    good = pd.Series({minute: np.inf if minute in bad else value for minute, value in samples.items()})
    minutes = good.reindex(range(-30, 240))
    minutes = minutes.ffill(limit=hold - 1) if hold > 1 else minutes
    expected = minutes.replace(np.inf, np.nan).loc[0:].groupby(lambda minute: minute // 60).mean()
    found = column(
        samples, 4, bad=[("x", minute) for minute in bad], settings={"x": {"max_hold": f"{hold}min"}}
    )
    np.testing.assert_allclose(found, expected, atol=1e-6)


@given(events, st.sampled_from(["start", "end"]), st.sampled_from(["step", "linear"]))
def test_order_repeats_and_later_samples_change_nothing(samples, stamp, interpolation):
    options = {"stamp": stamp, "settings": {"x": {"interpolation": interpolation}}}
    earlier = pd.Series(samples).sort_index().loc[: 180 if stamp == "end" else 179]
    jumbled = pd.concat([pd.Series(samples) + 1, pd.Series(samples)[::-1]])
    np.testing.assert_array_equal(column(jumbled, 3, **options), column(earlier, 3, **options))


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=20), st.sampled_from([1, 4, 60]))
def test_a_value_that_fills_its_row_comes_back_bit_for_bit(values, repeats):
    assert column(every(60 / repeats, np.repeat(values, repeats)), len(values)) == values


def test_a_linear_tag_follows_the_line_but_not_into_a_bad_sample():
    options = {"settings": {"x": {"interpolation": "linear"}}, "bad": [("x", 180)]}
    np.testing.assert_allclose(column({0: 0, 120: 120, 180: 999}, 4, **options), [30, 90, 120, np.nan])


def test_the_source_may_say_that_a_tag_is_linear():
    source = SourceSamples(samples_of({"x": {0: 0, 60: 10}}), {"x": TagInfo("x", "bar", "linear")}, "start")
    table = build_table([source], spec_of(["x"]), START, at(120))
    assert (table.frame["x"].tolist(), table.tags["x"].unit) == ([5, 10], "bar")


def test_a_row_stamped_at_its_end_describes_the_time_before():
    hourly = every(60, range(1, 13), first=60).drop([300, 360])
    np.testing.assert_array_equal(column(hourly, 8, stamp="end"), [1, 2, 3, 4, np.nan, np.nan, 7, 8])
    np.testing.assert_array_equal(column({180: 1, 240: 2}, 4, stamp="end"), [np.nan, np.nan, 1, 2])


def test_a_window_off_the_grid_has_the_rows_that_start_in_it():
    source = SourceSamples(samples_of({"x": every(1, range(300))}), {}, "start")
    table = build_table([source], spec_of(["x"]), at(10), at(150))
    assert table.frame["x"].to_dict() == {at(60): 89.5, at(120): 134.5}


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]
)
@pytest.mark.parametrize("interval", ["30min", "1h", "2h", "8h", "7h", "1d", "1w"])
def test_clock_changes_lose_and_double_nothing(zone, interval):
    spec = spec_of(["x"], interval, zone=zone)
    start, end = spec.clock.utc("2026-03-23"), spec.clock.utc("2026-11-02")
    times = pd.date_range(start, end, freq="15min", inclusive="left")
    values = pd.Series(np.random.default_rng(0).random(len(times)), times)
    table = build_table([SourceSamples(samples_of({"x": values}), {}, "start")], spec, start, end)
    counts = table.sample_counts["x"]
    assert counts.min() > 0
    assert (table.frame["x"] * counts).sum() == pytest.approx(values.sum())
    local = table.frame.index.tz_convert(zone)
    past_midnight = pd.to_timedelta(local.hour * 60 + local.minute, unit="min")
    assert np.count_nonzero(past_midnight % spec.interval) <= 1  # a start that the clocks skip


def test_whole_extent_keeps_the_last_sample_and_picks_the_interval():
    samples = samples_of({"x": every(10, [1.5, 2, 3, 4, 5, 6, 7], first=20)})
    table = table_from_samples(samples, [TagInfo("x")], "x", spec_of([]).clock, None)
    assert table.interval == timedelta(minutes=10)
    assert table.frame["x"].tolist() == [1.5, 2, 3, 4, 5, 6, 7]


def test_a_tag_with_no_samples_and_a_window_with_no_rows_are_empty():
    assert table_of({}, 2, columns=["x"]).frame["x"].isna().tolist() == [True, True]
    assert table_of({"x": {-5: 1}, "s": {-5: "On"}}, 0).frame.shape == (0, 2)


def test_refuses_too_large_a_table():
    with pytest.raises(DataError, match="longer interval"):
        table_of({"x": {0: 1}}, 24 * 365, interval="1s")
    with pytest.raises(DataError, match="at most 5,000"):
        table_of({}, 1, columns=map(str, range(5001)))
