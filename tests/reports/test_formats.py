from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantrank_reports.formats import duration, exact, listing, moment, numbers, percent, period, short_names
from plantrank_reports.page.axes import number_axis, time_axis
from plantrank_reports.page.charts import Line, LineChart, notched_box

VALUES = st.floats(-1e12, 1e12)


@pytest.mark.parametrize(
    ("values", "written"),
    [
        ([66.4321], ["66.4"]),
        ([12345.6], ["12,346"]),
        ([1085.21, 1086.14], ["1,085.2", "1,086.1"]),
        ([12.0, 20.0], ["12", "20"]),
        ([0.000123456], ["0.000123"]),
        ([-0.001, 50.0], ["0", "50"]),
        ([1.234e15], ["1.23e+15"]),
        ([0.0], ["0"]),
    ],
)
def test_numbers_are_rounded_alike(values, written):
    assert numbers(values) == written


@given(st.lists(VALUES, min_size=1, max_size=4))
def test_a_written_number_is_close_to_its_value(values):
    for value, text in zip(values, numbers(values), strict=True):
        assert abs(float(text.replace(",", "")) - value) <= 0.0051 * max(map(abs, values))


def test_percent_has_no_negative_zero_and_no_false_hundred():
    assert [percent(share) for share in (-0.004, -0.02, 0.9991, 1)] == ["0%", "-2%", "over 99%", "100%"]


def test_lists_of_names():
    assert [listing(list("ABCDEF"[:n])) for n in (0, 1, 2, 6)] == ["", "A", "A and B", "A, B, C and 3 more"]


def test_long_names_keep_the_end_that_tells_them_apart():
    (clipped,) = short_names(("Plant/Area/" * 20 + "TT301.PV",)).values()
    assert (len(clipped), clipped[:11], clipped[-8:]) == (80, "Plant/Area/", "TT301.PV")


def test_times_are_the_plants_and_a_period_ends_on_its_last_day():
    end = datetime(2026, 1, 9, 15, tzinfo=UTC)
    assert moment(end, "Asia/Seoul") == "10 Jan 2026"
    assert moment(end, "UTC") == "9 Jan 2026 15:00"
    spans = [period(end - timedelta(days=days), end, "Asia/Seoul") for days in (1, 7, 28, 0.25)]
    assert spans == [
        "9 Jan 2026",
        "3 Jan to 9 Jan 2026",
        "13 Dec 2025 to 9 Jan 2026",
        "9 Jan 2026 18:00 to 10 Jan 2026 00:00",
    ]


@given(st.lists(VALUES, max_size=4))
def test_a_number_axis_holds_its_values_and_has_a_few_distinct_labels(values):
    axis = number_axis(values)
    labels = [label for _, label in axis.ticks]
    assert all(axis.low <= value <= axis.high for value in values)
    assert 2 <= len(set(labels)) == len(labels) <= 6


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)),
    st.floats(2, 9).map(lambda power: timedelta(seconds=10**power)),
    st.sampled_from(["UTC", "Asia/Kathmandu", "Europe/Berlin"]),
)
def test_a_time_axis_has_labels_that_fit_a_phone(start, span, zone):
    positions = [at for at, _ in time_axis(start, start + span, zone).ticks]
    assert positions
    assert all(right - left > 17 for left, right in pairwise(positions))


def test_days_stay_at_midnight_across_a_change_of_the_clocks():
    start = datetime(2026, 3, 14, 23, tzinfo=UTC)
    ticks = time_axis(start, start + timedelta(days=28), "Europe/Berlin").ticks
    assert [label for _, label in ticks] == ["15 Mar", "22 Mar", "29 Mar", "5 Apr", "12 Apr"]


def test_a_missing_value_breaks_the_line():
    axis = number_axis([0, 100 / 1.04])
    line = Line("", "", [(0, 0), (10, 50), (20, None), (30, 25)])
    assert LineChart("", "", axis, axis, [line]).path(line) == "M0 100.0h0L10 50.0M30 75.0h0"


def test_a_box_has_tukeys_whiskers_and_mcgills_notch():
    box = notched_box([1, 2, 3, 4, 5, 6, 7, 8, 30])
    assert (box.median, box.quartiles, box.whiskers, box.outliers) == (5, (3, 7), (1, 8), [30])
    assert box.notch == pytest.approx((5 - 1.57 * 4 / 3, 5 + 1.57 * 4 / 3))


@given(st.lists(st.floats(-10, 10), min_size=2, max_size=30))
def test_a_boxs_quartiles_are_numpys(values):
    box = notched_box(values)
    expected = np.quantile(values, [0.25, 0.75, 0.5])
    assert (*box.quartiles, box.median) == pytest.approx(expected, abs=1e-9)


def test_shortened_names_keep_the_part_that_tells_them_apart():
    path = "Enterprise/Site Rotterdam/Area 12/Calcination/Line {}/"
    path += "Kiln/Burner hood/Instruments/Temperature/Process value"
    one, two = short_names((path.format(1), path.format(2))).values()
    assert "Line 1" in one and "Line 2" in two
    assert len(one) <= 80 and one.startswith("Enterprise") and one.endswith("Process value")


@given(st.lists(st.text("ab", max_size=60), max_size=8, unique=True), st.integers(0, 30))
def test_different_names_never_get_the_same_short_one(middles, n_shared):
    names = tuple(f"{'x' * n_shared}{middle}{'y' * n_shared}" for middle in middles)
    assert len(set(short_names(names, 20).values())) == len(names)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_threshold_keeps_all_its_digits(value):
    assert float(exact(value).replace(",", "")) == value


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(30, "30 s"), (900, "15 min"), (5400, "1.5 h"), (66 * 3600, "66 h"), (9 * 86_400, "9 days")],
)
def test_durations(seconds, words):
    assert duration(seconds) == words
