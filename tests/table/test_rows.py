from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from plantrank.errors import DataError, UsageError
from plantrank.table.frames import table_from_frame
from plantrank.table.prepare import prepare
from plantrank.table.rows import model_rows, window_for_rows
from tests.support.tables import START, every, table_of

RAMP = np.arange(60.0)


def table(columns, stopped=()):
    made = table_from_frame(pd.DataFrame(columns), "y")
    return replace(made, running=~np.isin(np.arange(len(made.frame)), list(stopped)))


def test_only_running_rows_with_a_target():
    rows = model_rows(table({"y": [1, np.nan, 3, 4], "x": [5, 6, 7, 8]}, stopped=[2]), stride=1)
    assert (rows.values.to_dict(), rows.frame["x"].dropna().to_dict()) == ({0: 1, 3: 4}, {0: 5, 1: 6, 3: 8})


def test_useless_tags_are_left_out_with_a_reason():
    tags = {"still": 1.0, "empty": np.nan, "sparse": np.where(RAMP < 6, RAMP, np.nan), "id": RAMP.astype(str)}
    tags["id"] = np.char.add("lot ", tags["id"])
    whole = table({"y": RAMP, "x": np.sin(RAMP), "mode": ["On", "Off"] * 30, **tags})
    assert model_rows(whole).left_out == {
        "still": "it never changes",
        "empty": "it has no usable value",
        "sparse": "it has a value in only 10% of the rows",
        "id": "it has 60 different texts, so it is free text or an ID",
    }
    assert list(model_rows(whole, keep_all=True).left_out) == ["id"]


@pytest.mark.parametrize("n_rows", [0, 1, 5])
@pytest.mark.parametrize("kind", ["number", "lab"])
def test_no_usable_rows_give_empty_ones(n_rows, kind):
    tags = {"x": every(60, RAMP), "mode": {0: "On"}}
    empty = table_of(tags, n_rows, columns=tags, target="y", settings={"y": {"kind": kind}})
    for option in (False, True):
        rows = model_rows(prepare(empty).table, keep_all=option)
        assert rows.values.empty


def test_a_held_kpi_counts_each_reading_once_and_a_coarse_one_every_row():
    held = model_rows(table({"y": np.sin(RAMP // 3), "x": RAMP / 2}))
    assert (len(held.values), held.stride, held.frame["x"].iloc[1]) == (20, 3, 1.5)
    coarse = model_rows(table({"y": RAMP // 3 % 4, "x": RAMP}))
    assert (len(coarse.values), coarse.stride) == (60, 1)


def test_rows_before_the_first_supply_tags_but_no_kpi():
    rows = model_rows(
        table({"y": np.sin(RAMP), "x": np.cos(RAMP), "early": np.where(RAMP < 9, np.sin(RAMP), 0)}), 10
    )
    assert (len(rows.values), rows.frame["x"].count(), list(rows.left_out)) == (50, 60, ["early"])


def test_an_angle_is_one_tag_with_two_columns():
    tags = {"y": every(60, [1, 2]), "wind": every(60, [90, 180]), "wind (sine)": every(60, [3, 4])}
    rows = model_rows(table_of(tags, 2, target="y", settings={"wind": {"kind": "angle"}}))
    np.testing.assert_allclose(rows.frame[rows.columns_of["wind"]], [[1, 0], [0, -1]], atol=1e-12)
    assert rows.frame["wind (sine)"].tolist() == [3, 4]


def lab_table(**settings):
    tags = {"y": every(480, [5, 6, 7], first=490), "x": every(60, RAMP / 2), "mode": {0: "A", 540: "B"}}
    return table_of(tags, 30, target="y", settings={"y": {"kind": "lab", **settings}})


def test_a_lab_result_meets_the_process_before_it_was_sampled():
    rows = model_rows(lab_table())
    assert rows.target.tolist() == [5, 6, 7]
    assert rows.frame.to_dict("list") == {"x": [1.75, 5.75, 9.75], "mode": ["A", "B", "B"]}
    assert model_rows(lab_table(delay="2h")).frame["x"].tolist() == [1.25, 4.75, 8.75]


def test_names_the_window_that_would_give_enough_lab_results():
    assert window_for_rows(lab_table(), 100) == timedelta(weeks=6)
    assert window_for_rows(lab_table().part(slice(10)), 100) is None


def test_a_target_of_free_text_is_refused():
    with pytest.raises(DataError, match="more than 100 states"):
        model_rows(table({"y": [f"note {n}" for n in range(200)]}))


def test_a_frames_cells_are_judged_like_samples():
    frame = pd.DataFrame(
        {
            "when": pd.date_range(START, periods=3, freq="h")[::-1],
            "y": [1.5, "I/O Timeout", "2.5"],
            "count": pd.array([1, None, 3], dtype="Int64"),
            "open": [True, False, True],
            "grade": pd.Categorical([1, 2, None]),
            7: [np.inf, 1e30, 0.1],
        }
    )
    given = frame.copy()
    made = table_from_frame(frame, "y")
    assert (made.frame.index[0], made.interval) == (START, timedelta(hours=1))
    assert [name for name, facts in made.tags.items() if facts.kind == "state"] == ["open", "grade"]
    expected = [[2.5, 3, 0.1], [np.nan] * 3, [1.5, 1, np.nan]]
    np.testing.assert_array_equal(made.frame[["y", "count", "7"]], expected)
    pd.testing.assert_frame_equal(frame, given)


def test_a_wrong_frame_is_refused_by_name():
    with pytest.raises(UsageError, match="the nearest is 'NOX'"):
        table_from_frame(pd.DataFrame({"NOX": [1], "CO": [2]}), "nox")
    with pytest.raises(UsageError, match="two columns are named 'y'"):
        table_from_frame(pd.DataFrame([[1, 2]], columns=["y", "y"]), "y")
