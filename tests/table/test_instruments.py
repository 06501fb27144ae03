import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantrank.table.frames import table_from_frame
from plantrank.table.instruments import InstrumentFault
from plantrank.table.prepare import prepare
from tests.support.tables import DAY, every, healthy_tags, stopped_plant, table_of, timed, wander

N_ROWS = 30 * DAY
FAULT = slice(20 * DAY, 20 * DAY + 16)


def live(seed=0):
    return 50 + 5 * wander(np.random.default_rng(seed), N_ROWS)


def prepared(tags, target="kpi"):
    return prepare(table_from_frame(timed(tags), target))


def from_samples(tags, **options):
    samples = {name: every(15, values).dropna() for name, values in tags.items()}
    return prepare(table_of(samples, N_ROWS / 4, interval="15min", **options))


@pytest.mark.parametrize("memory", [0.8, 0.95, 0.99])
def test_healthy_tags_raise_nothing(memory):
    found = prepared(healthy_tags(np.random.default_rng(0), 200 * DAY, memory), "flow")
    assert found.faults == ()
    assert found.table.running.all()


@pytest.mark.parametrize(
    ("reading", "problem"),
    [
        (51.5, "frozen"),
        (0, "frozen"),
        (100, "frozen"),
        (None, "vanished"),
        ("Bad", "bad"),
        (-5, "out_of_range"),
    ],
)
def test_a_failed_target_is_flagged_within_hours_and_masked(reading, problem):
    values = live().astype(object)
    values[FAULT] = reading
    found = from_samples({"kpi": values, "other": live(1)}, target="kpi", settings={"kpi": {"min": 0}})
    assert found.faults == (InstrumentFault("kpi", problem, FAULT, ongoing=False),)
    assert np.flatnonzero(found.table.frame["kpi"].isna()).tolist() == list(range(FAULT.start, FAULT.stop))


def test_outliers_and_tags_dead_from_the_start_are_no_faults():
    spiky, late, woken = live(), live(1), live(2)
    spiky[FAULT] *= 1000
    late[: 10 * DAY], woken[: 10 * DAY] = np.nan, 0
    tags = {"kpi": spiky, "late": late, "woken": woken, "flat": np.ones(N_ROWS), "empty": late * np.nan}
    assert prepared(tags).faults == ()
    late[FAULT], woken[FAULT] = np.nan, 0
    assert [fault.tag for fault in prepared(tags).faults] == ["late", "woken"]


@pytest.mark.parametrize("reading", [0, 51.5, np.nan])
def test_a_fault_teaches_nothing(reading):
    values = live()
    values[8 * DAY : 11 * DAY] = values[FAULT] = reading
    assert [fault.rows for fault in prepared({"kpi": values}).faults] == [slice(8 * DAY, 11 * DAY), FAULT]


def test_resting_at_night_does_not_hide_a_freeze_by_day():
    tags = healthy_tags(np.random.default_rng(0), 20 * DAY + 60, 0.95)
    tags["solar"][-16:] = 333
    assert [(fault.tag, fault.ongoing) for fault in prepared(tags, "flow").faults] == [("solar", True)]


def test_a_tag_that_rests_at_night_may_rest_for_a_weekend_it_has_not_yet_shown():
    rows = np.arange(N_ROWS)
    working = (rows % DAY < DAY / 2) & ~np.isin(rows // DAY, [19, 20])
    assert prepared({"kpi": live(), "logged": np.where(working, live(1), np.nan)}).faults == ()


def test_the_frozen_check_can_be_turned_off():
    values = live()
    values[FAULT] = 0
    assert from_samples({"pump": values}, settings={"pump": {"check_frozen": False}}).faults == ()


def test_a_fault_that_lasts_through_a_stop_is_one_fault():
    stop = slice(21 * DAY, 23 * DAY)
    tags = stopped_plant(np.random.default_rng(0), N_ROWS, stop)
    tags["flow1"][20 * DAY :] = 48
    found = prepared(tags)
    assert found.faults == (InstrumentFault("flow1", "frozen", slice(20 * DAY, N_ROWS), ongoing=True),)
    assert prepared({name: values[: 22 * DAY] for name, values in tags.items()}).faults[0].ongoing


@pytest.mark.parametrize("reading", [51.5, np.nan])
def test_a_failed_input_masks_its_formula_and_is_the_only_fault(reading):
    tons = live(1)
    tons[FAULT] = reading
    options = {"columns": ["kpi", "energy", "tons"], "settings": {"kpi": {"formula": "energy / tons"}}}
    found = from_samples({"energy": live(), "tons": tons}, target="kpi", **options)
    assert [fault.tag for fault in found.faults] == ["tons"]
    assert found.table.frame["kpi"].iloc[FAULT].isna().all()


def test_a_formula_with_no_denominator_is_no_fault_but_one_with_no_input_is():
    tons = live(1)
    tons[FAULT] = 0
    tons[25 * DAY :] = np.nan
    found = from_samples({"tons": tons}, columns=["kpi"], settings={"kpi": {"formula": "1 / tons"}})
    assert found.faults == (InstrumentFault("kpi", "vanished", slice(25 * DAY, N_ROWS), ongoing=True),)


spells = st.tuples(st.integers(0, N_ROWS), st.integers(2, 400), st.sampled_from([0, 50, 51, np.nan]))


@given(st.lists(spells, max_size=12), st.integers(0, N_ROWS))
def test_verdicts_stand_as_the_table_grows(spells, n_rows):
    values = live()
    for first, length, reading in spells:
        values[first : first + length] = reading
    earlier, later = prepared({"kpi": values[:n_rows]}).faults, prepared({"kpi": values}).faults
    assert {fault.rows.start for fault in earlier} <= {fault.rows.start for fault in later}
    assert {f.rows.start for f in later if f.rows.stop <= n_rows} <= {f.rows.start for f in earlier}
