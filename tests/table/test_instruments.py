import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantrank.table.frames import table_from_frame
from plantrank.table.instruments import SwitchedOff
from plantrank.table.prepare import Habits, prepare
from tests.support.tables import DAY, every, healthy_tags, stopped_plant, table_of, timed, wander

N_ROWS = 30 * DAY
FAULT = slice(20 * DAY, 20 * DAY + 16)
DAYS = slice(20 * DAY, 23 * DAY)


def live(seed=0):
    return 50 + 5 * wander(np.random.default_rng(seed), N_ROWS)


def prepared(tags, target="kpi"):
    return prepare(table_from_frame(timed(tags), target))


def from_samples(tags, **options):
    samples = {name: every(15, values).dropna() for name, values in tags.items()}
    return prepare(table_of(samples, N_ROWS / 4, interval="15min", **options))


def faults(found):
    return [(fault.tag, fault.problem, fault.rows, fault.ongoing) for fault in found.faults]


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
    assert faults(found) == [("kpi", problem, FAULT, False)]
    assert found.faults[0].value == (reading if problem == "frozen" else None)
    assert np.flatnonzero(found.table.frame["kpi"].isna()).tolist() == list(range(FAULT.start, FAULT.stop))


def test_outliers_and_tags_that_were_never_in_use_are_no_faults():
    spiky, late = live(), live(1)
    spiky[FAULT] *= 1000
    late[: 10 * DAY] = np.nan
    tags = {"kpi": spiky, "late": late, "flat": np.ones(N_ROWS), "empty": late * np.nan}
    assert prepared(tags).faults == ()
    late[FAULT] = np.nan
    assert faults(prepared(tags)) == [("late", "vanished", FAULT, False)]


def switched_off(noise=0.0):
    flow = live(1)
    flow[DAYS] = noise * np.random.default_rng(0).normal(size=3 * DAY)
    return flow


@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize("witness", ["kpi", "unlinked kpi", "pressure", "status"])
def test_a_flow_that_something_responds_to_was_switched_off_and_keeps_its_rows(witness, noise):
    flow = switched_off(noise)
    response = {
        "kpi": {"kpi": live() + flow},
        "unlinked kpi": {"kpi": live() - 10 * (flow < 5)},
        "pressure": {"pressure": flow + live(2) / 2},
        "status": {"status": np.where(flow < 5, "Stopped", "Running")},
    }[witness]
    found = prepared({"kpi": live(), "flow": flow, "other": live(3)} | response)
    assert (found.faults, found.switched_off) == ((), (SwitchedOff("flow", DAYS),))
    assert found.table.frame.notna().all(axis=None)


@pytest.mark.parametrize(("twin", "certain"), [(live(1) + live(2) / 4, True), (live(2), False)])
def test_zeros_are_a_certain_failure_only_if_a_linked_tag_carries_on(twin, certain):
    found = prepared({"kpi": live(), "flow": switched_off(), "twin": twin})
    assert [(fault.tag, fault.rows, fault.certain) for fault in found.faults] == [("flow", DAYS, certain)]


def test_a_rest_at_a_familiar_floor_that_is_not_zero_is_no_certain_failure():
    flow = live(1)
    flow[DAYS] = 20
    assert [fault.certain for fault in prepared({"kpi": live(), "flow": flow}).faults] == [True]
    flow[: 19 * DAY : 50] = 20
    assert [fault.certain for fault in prepared({"kpi": live(), "flow": flow}).faults] == [False]


def test_a_frozen_tag_that_falls_to_zero_is_still_failed_whatever_the_kpi_does():
    flow = switched_off()
    flow[19 * DAY : 20 * DAY] = 48
    found = prepared({"kpi": live() - 10 * (flow < 5), "flow": flow})
    assert ([fault.value for fault in found.faults], found.switched_off) == ([48, 0], ())


@pytest.mark.parametrize("reading", [0, 51.5])
def test_stored_habits_expose_a_fault_that_is_older_than_the_table(reading):
    habits = Habits.model_validate_json(prepared({"kpi": live(), "flow": live(1)}).habits.model_dump_json())
    table = table_from_frame(timed({"kpi": live(), "flow": np.full(N_ROWS, reading)}), "kpi")
    assert prepare(table).faults == ()
    found = prepare(table, habits)
    assert (found.habits, found.table.frame.flow.count()) == (habits, 0)


def test_a_kpis_dropouts_are_masked_unless_another_tag_goes_with_them():
    kpi, dropped = live(), np.arange(N_ROWS) % 40 == 7
    kpi[dropped], kpi[8] = 0, 20
    found = prepared({"kpi": kpi, "flow": live(1)})
    assert np.flatnonzero(found.table.frame.kpi.isna()).tolist() == sorted([8, *np.flatnonzero(dropped)])
    assert prepared({"kpi": kpi, "flow": live(1) * ~dropped}).faults == ()


def test_a_kpi_that_runs_down_to_zero_has_no_dropouts():
    assert prepared({"kpi": np.maximum(live() - 46, 0), "flow": live(1)}).faults == ()


def test_a_formula_does_not_fail_when_its_input_is_switched_off():
    flow = switched_off()
    options = {"columns": ["kpi", "flow", "twice"], "settings": {"twice": {"formula": "2 * flow + 9"}}}
    found = from_samples({"kpi": live() + flow, "flow": flow}, target="kpi", **options)
    assert (found.faults, [one.tag for one in found.switched_off]) == ((), ["flow"])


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
    assert (
        from_samples({"pump": values}, target="pump", settings={"pump": {"check_frozen": False}}).faults == ()
    )


def test_a_fault_that_lasts_through_a_stop_is_one_fault():
    stop = slice(21 * DAY, 23 * DAY)
    tags = stopped_plant(np.random.default_rng(0), N_ROWS, stop)
    tags["flow1"][20 * DAY :] = 48
    found = prepared(tags)
    assert faults(found) == [("flow1", "frozen", slice(20 * DAY, N_ROWS), True)]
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
    found = from_samples(
        {"tons": tons}, columns=["kpi"], target="kpi", settings={"kpi": {"formula": "1 / tons"}}
    )
    assert faults(found) == [("kpi", "vanished", slice(25 * DAY, N_ROWS), True)]


spells = st.tuples(st.integers(0, N_ROWS), st.integers(2, 400), st.sampled_from([0, 50, 51, np.nan]))


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.sampled_from("kab"), spells), max_size=12), st.integers(2, N_ROWS))
def test_exactly_the_faults_are_masked_and_never_a_tag_that_moves(spells, n_rows):
    tags = {"k": live(), "a": live() + live(1) / 3, "b": live(2)}
    healthy = timed(tags)[:n_rows].copy()
    for tag, (first, length, reading) in spells:
        tags[tag][first : first + length] = reading
    frame = timed(tags)[:n_rows]
    found = prepare(table_from_frame(frame, "k"))
    expected = frame.isna()
    for fault in found.faults:
        expected.iloc[fault.rows, list(tags).index(fault.tag)] = True
    masked = found.table.frame.isna().to_numpy()
    assert (masked == expected.to_numpy()).all()
    assert not (masked & (frame == healthy).to_numpy())[found.table.running].any()
