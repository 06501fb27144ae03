import numpy as np
import pytest

from tests.support.tables import every, table_of


def declared(kind, samples, hours, **options):
    return table_of({"x": samples}, hours, settings={"x": {"kind": kind}}, **options).frame["x"]


def test_a_state_tag_takes_the_state_that_lasted_longest_in_any_letter_case():
    table = table_of({"x": {0: "RUN", 20: "Idle", 45: "Run", 70: "Idle", 119: "run", 120: "Bad"}}, 3)
    assert table.frame["x"].tolist() == ["RUN", "Idle", np.nan]


def test_numbers_can_be_states():
    assert declared("state", {0: 1, 40: 3}, 2).tolist() == ["1", "3"]
    grades = table_of({"x": every(60, ["A1", "B2", 304, "A1"])}, 4)
    assert grades.frame["x"].tolist() == ["A1", "B2", "304", "A1"]


@pytest.mark.parametrize("bad", ["I/O Timeout", "Kaputt", np.inf, np.nan, 6e30, -2e15])
def test_what_is_no_measurement_is_bad_and_counted(bad):
    table = table_of({"x": every(60, [1.5, bad, bad, bad, 2.5])}, 5)
    np.testing.assert_array_equal(table.frame["x"], [1.5, np.nan, np.nan, np.nan, 2.5])
    assert table.bad_counts["x"].sum() == 3


@pytest.mark.parametrize("text", ["Bad", "I/O Timeout", "[-11059] No Good Data For Calculation", "#DIV/0!"])
def test_a_tag_that_only_fails_is_no_state(text):
    table = table_of({"x": every(60, [text, "Bad Input"] * 3)}, 6)
    assert table.tags["x"].kind == "number"
    assert table.frame["x"].isna().all()


def test_a_value_outside_the_range_is_bad_and_an_outlier_is_not():
    table = table_of({"x": every(60, [0, -1, 1e9, 2])}, 4, settings={"x": {"min": 0}})
    np.testing.assert_array_equal(table.frame["x"], [0, np.nan, 1e9, 2])
    assert table.out_of_range_counts["x"].tolist() == [0, 1, 0, 0]


def test_a_code_for_a_missing_value_is_left_out_unless_a_limit_allows_it():
    codes = {"code": [5, -9999] * 3, "once": [5, 32767, 4, 3, 2, 1], "dead": [-9999] * 6}
    real = {
        "pressure": [999, 1003] * 3,
        "setpoint": [999] * 6,
        "lowest": [999, 2500] * 3,
        "full": [5, 999] * 3,
    }
    series = {name: every(60, values) for name, values in (codes | real).items()}
    table = table_of(series, 6, settings={"full": {"max": 1000}})
    assert table.frame.count().to_dict() == {"code": 3, "once": 5, "dead": 0} | dict.fromkeys(real, 6)
    assert {name for name, facts in table.tags.items() if facts.notes} == set(codes)
    assert "-9999" in table.tags["code"].notes[0]


def test_free_text_gives_an_empty_column_and_spares_the_rest():
    table = table_of({"log": every(1, [f"batch {n}" for n in range(3000)]), "x": {0: 1}}, 50)
    assert table.tags["log"].free_text
    assert table.frame.count().to_dict() == {"log": 0, "x": 50}


def test_angles_average_around_north():
    assert declared("angle", {0: 350, 30: 10, 60: 340, 90: 0, 120: 123.456}, 3).tolist() == [0, 350, 123.456]
    turning = table_of(
        {"x": {0: 350, 60: 30}}, 2, settings={"x": {"kind": "angle", "interpolation": "linear"}}
    )
    assert turning.frame["x"].tolist() == [10, 30]


@pytest.mark.parametrize(
    ("totals", "rates"),
    [
        ([100, 110, 130, 15, 25, 35], [10, 20, 15, 10, 10]),
        ([100, 110, 0, 130, 140, 150], [10, np.nan, np.nan, 10, 10]),
        ([9000, 9010, 4000, 4010, 4020, 4030], [10, np.nan, 10, 10, 10]),
    ],
    ids=["reset", "wrong reading", "new meter"],
)
def test_a_counter_gives_its_rate_per_hour(totals, rates):
    np.testing.assert_array_equal(declared("counter", every(60, totals), 6)[:5], rates)
    np.testing.assert_array_equal(declared("counter", every(60, totals), 5, stamp="end"), rates)
    halves = declared("counter", every(60, totals), 6, interval="30min")
    np.testing.assert_array_equal(halves[:10], np.repeat(rates, 2))


def test_a_lab_result_counts_once_however_long_it_is_repeated():
    repeated = every(10, np.repeat([5.0, 6.0, 5.0], 48))
    results = declared("lab", repeated, 24, target="x", bad=[("x", 100)])
    assert results.reset_index(drop=True).dropna().to_dict() == {0: 5, 8: 6, 16: 5}
    assert declared("lab", repeated, 24).tolist() == np.repeat([5, 6, 5], 8).tolist()


def test_equal_lab_results_that_are_stored_once_each_both_count():
    assert declared("lab", every(480, [5, 6, 6, 7, 8]), 40, target="x").count() == 5
