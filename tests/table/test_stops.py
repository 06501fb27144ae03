from dataclasses import replace

import numpy as np
import pytest

from plantrank.table.frames import table_from_frame
from plantrank.table.prepare import Habits, prepare
from tests.support.tables import DAY, healthy_tags, short_stops, stopped_plant, timed, wander

N_ROWS = 30 * DAY
STOP = np.arange(20 * DAY, 23 * DAY)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def stopped_rows(tags):
    """Also checks that the stop raises no fault."""
    found = prepare(table_from_frame(timed(tags), "kpi"))
    assert found.faults == ()
    return np.flatnonzero(~found.table.running).tolist()


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize(
    "stop",
    [STOP, np.arange(5 * DAY, 27 * DAY), np.arange(N_ROWS - 12, N_ROWS), np.arange(3 * DAY)],
    ids=["days", "most of the time", "just begun", "from the start"],
)
def test_a_stop_is_found(rng, stop, noise):
    assert stopped_rows(stopped_plant(rng, N_ROWS, stop, noise)) == stop.tolist()


def test_weekend_stops_are_found_and_nightly_idling_is_not(rng):
    rows = np.arange(N_ROWS)
    weekends, nights = rows[rows // DAY % 7 >= 5], rows[rows % DAY < 30]
    assert stopped_rows(stopped_plant(rng, N_ROWS, weekends)) == weekends.tolist()
    assert stopped_rows(stopped_plant(rng, N_ROWS, nights)) == []


@pytest.mark.parametrize("kpi", [np.nan, 3.0, 900.0], ids=["missing", "held", "far off"])
def test_the_kpi_need_not_drop_to_zero(rng, kpi):
    tags = stopped_plant(rng, N_ROWS, STOP)
    tags["kpi"][STOP] = kpi + (kpi > 100) * rng.normal(size=len(STOP))
    assert stopped_rows(tags) == STOP.tolist()


@pytest.mark.parametrize("mean", [0, 50])
def test_a_stop_in_which_every_tag_reads_zero(rng, mean):
    tags = {name: mean + wander(rng, N_ROWS) for name in ("kpi", "a", "b", "c", "d")}
    for values in tags.values():
        values[STOP] = 0
    assert stopped_rows(tags) == STOP.tolist()


def test_a_stop_in_which_nothing_cools_and_a_few_analysers_go_on(rng):
    tags = {name: 50 + 5 * wander(rng, N_ROWS) for name in ("kpi", *"abcdefghij")}
    for name in ("kpi", *"abcdef"):
        tags[name][STOP] = 0
    assert stopped_rows(tags) == STOP.tolist()


def test_a_stop_among_many_tags_that_go_on(rng):
    tags = stopped_plant(rng, N_ROWS, STOP) | healthy_tags(rng, N_ROWS, 0.95)
    assert stopped_rows(tags) == STOP.tolist()


def test_a_stop_lasts_while_its_tags_are_silent(rng):
    tags = stopped_plant(rng, N_ROWS, STOP)
    for values in tags.values():
        values[STOP[40:]] = np.nan
    assert stopped_rows(tags) == STOP.tolist()


@pytest.mark.parametrize("failed", [["a", "b", "c", "d", "e"], ["kpi", "a", "b", "c"]])
def test_analysers_that_fail_together_are_no_stop(rng, failed):
    tags = {name: 50 + 5 * wander(rng, N_ROWS) for name in ("kpi", *"abcdefg")}
    for name in failed:
        tags[name][STOP] = 0
    found = prepare(table_from_frame(timed(tags), "kpi"))
    assert found.table.running.all()
    assert [fault.tag for fault in found.faults] == failed


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cools", [True, False])
def test_short_stops_every_few_days_stay_stops_as_the_baseline_grows(seed, cools):
    rng = np.random.default_rng(seed)
    stopped = short_stops(rng, 120 * DAY)
    tags = stopped_plant(rng, len(stopped), stopped)
    table = table_from_frame(timed({name: tags[name] for name in tags if cools or "temp" not in name}), "kpi")
    for days in range(35, 120, 12):
        found = prepare(table.part(slice(days * DAY)))
        assert found.faults == ()
        assert not found.table.running[stopped[: days * DAY]][:-4].any()
        assert found.table.running.mean() > 0.9


def test_given_habits_decide_between_stops_and_idling(rng):
    nights = np.arange(N_ROWS) % DAY < 30
    nightly, once = (
        table_from_frame(timed(stopped_plant(rng, N_ROWS, one)), "kpi") for one in (nights, STOP)
    )
    assert (prepare(nightly, Habits(stops_routinely=True)).table.running == ~nights).all()
    idling = prepare(once, prepare(nightly).habits)
    assert (idling.table.running.all(), idling.faults) == (True, ())


def test_a_configured_filter_has_the_last_word(rng):
    table = table_from_frame(timed(stopped_plant(rng, N_ROWS, STOP)), "kpi")
    assert prepare(replace(table, filtered=True)).table.running.all()
