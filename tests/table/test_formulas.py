from datetime import timedelta

import numpy as np
import pytest

from plantrank.config.tags import RunningCondition, TagSettings
from plantrank.errors import DataError, UsageError
from plantrank.table.build import lead_time, needed_tags
from tests.support.tables import every, spec_of, table_of


def result(formula, tags, hours=1, **settings):
    table = table_of(tags, hours, columns=["f"], settings={"f": {"formula": formula}, **settings})
    return table.frame["f"].tolist()


def test_arithmetic_is_on_the_rows_means():
    assert result("energy / tons", {"energy": {0: 10, 30: 30}, "tons": {0: 1, 30: 9}}) == [4]


def test_any_name_can_be_written():
    tags = {"CO2(tCO2)": {0: 9}, "FIC1.PV": {0: 2}, "it's\\n": {0: 1}, "µ": {0: 5}}
    assert result('-sqrt(`CO2(tCO2)`) + FIC1.PV ** 3 *\n max("it\'s\\n", µ)', tags) == [37]


def test_a_near_zero_denominator_is_missing():
    found = result("100 / tons", {"tons": every(60, [50, 0, 0.001, -0.2, 5, 50])}, hours=6)
    np.testing.assert_array_equal(found, [2, np.nan, np.nan, np.nan, 20, 2])


@pytest.mark.parametrize("formula", ["x / 0", "log(-x)", "x * 9 ** 9 ** 9", "x + 1 / 0", "x + absent"])
def test_what_cannot_be_worked_out_is_missing(formula):
    assert np.isnan(result(formula, {"x": {0: 1}})).all()


@pytest.mark.parametrize(
    "formula", ["open('x')", "x[0]", "x if y else z", "x +", "", "1 + 2", "x^2", "-" * 1500 + "x"]
)
def test_anything_but_arithmetic_is_refused(formula):
    with pytest.raises(ValueError, match="formula"):
        TagSettings(formula=formula)


def test_formulas_nest_and_name_the_tags_to_pull():
    settings = {"f": {"formula": "g / c", "delay": "1h"}, "g": {"formula": "a + b"}, "a": {"delay": "2h"}}
    spec = spec_of(["f", "b"], settings=settings, running=[{"tag": "load", "above": 1, "settle": "1h"}])
    assert needed_tags(spec) == ["a", "b", "c", "load"]
    assert lead_time(spec) - lead_time(spec_of(["b"])) == timedelta(hours=4)
    assert result("g * 2", {"a": {0: 1}, "b": {0: 2}}, g={"formula": "a + b"}) == [6]


def test_a_circle_of_formulas_and_a_state_in_one_are_named():
    with pytest.raises(UsageError, match="f -> g -> f"):
        result("g + 1", {}, g={"formula": "f"})
    with pytest.raises(DataError, match="'mode' has states"):
        result("mode + 1", {"mode": {0: "On", 30: "Off"}})


def test_a_formula_of_a_lab_result_counts_once_per_result():
    settings = {"f": {"formula": "purity * flow"}, "purity": {"kind": "lab"}}
    table = table_of(
        {"purity": {30: 2, 150: 3}, "flow": {0: 10}}, 4, columns=["f"], target="f", settings=settings
    )
    np.testing.assert_array_equal(table.frame["f"], [20, np.nan, 30, np.nan])


def test_a_delay_moves_a_tag_later_but_never_the_target():
    ramp = every(30, range(12), first=-120)
    table = table_of(
        {"x": ramp, "y": ramp}, 2, target="y", settings={tag: {"delay": "90min"} for tag in "xy"}
    )
    assert table.frame.to_dict("list") == {"x": [1.5, 3.5], "y": [4.5, 6.5]}


def running(tags, hours, *conditions):
    return table_of(tags, hours, running=conditions).running.astype(int).tolist()


def test_every_condition_must_hold_and_missing_is_not_running():
    tags = {"load": every(60, [20, 5, 20, "Bad", 20, 200]), "mode": {0: "Auto", 240: "Manual", 300: "Auto"}}
    conditions = {"tag": "load", "above": 10, "below": 100}, {"tag": "mode", "equals": "auto"}
    assert running(tags, 6, *conditions) == [1, 0, 1, 0, 0, 0]


def test_settling_follows_a_start_even_before_the_window_but_not_a_gap():
    load = every(60, [0, 9, 9, 9, "Bad", 9, 0, 9, 9, 9], first=-120)
    assert running({"load": load}, 8, {"tag": "load", "above": 1, "settle": "2h"}) == [0, 1, 0, 1, 0, 0, 0, 1]


@pytest.mark.parametrize("values", [[1, 0], ["True", "False"]])
def test_a_run_signal_may_be_a_number_or_a_truth_value(values):
    assert running({"on": every(60, values)}, 2, {"tag": "on", "equals": True}) == [1, 0]


@pytest.mark.parametrize("keys", [{}, {"above": 1, "equals": 2}, {"above": 5, "below": 5}])
def test_a_condition_that_makes_no_sense_is_refused(keys):
    with pytest.raises(ValueError, match="'above'"):
        RunningCondition(tag="load", **keys)
