"""Delays, followers, linked tags, grades and diagnoses, through `analyze`."""

import numpy as np
import pandas as pd
import pytest

import plantrank
from plantrank.demo.furnace import wandering
from tests.benchmarks.plant_cases import stretch
from tests.support.planted import follower, plant_on, simulated_tags
from tests.support.planted_events import made_up_tags
from tests.support.plants import day
from tests.support.records import NAMES, record
from tests.support.watching import Watcher

ASVIM = ["asvim"]


def tags_of(n_rows=2000, memory=0.8, names="abc"):
    rng = np.random.default_rng(7)
    frame = pd.DataFrame({tag: wandering(rng, n_rows, memory) for tag in names})
    return frame.set_axis(pd.date_range(day(0), periods=n_rows, freq="15min")), rng


@pytest.mark.parametrize("seed", range(3))
def test_planted_delays_are_found_and_a_follower_is_set_apart(seed):
    planted = plant_on(simulated_tags(seed, 0.9, 28), seed)
    frame = planted.frame()
    result = plantrank.analyze(frame.assign(late=follower(frame.kpi, seed)), "kpi", ASVIM)
    for driver in planted.drivers:
        timing = result.timing[driver.tag]
        assert timing.delay == pytest.approx(driver.delay, abs=max(1, driver.delay / 4))
        assert driver.tag in result.drivers
    assert result.timing["late"].follows
    assert "late" not in result.measures["asvim"]
    assert "after the KPI" in result.tags["late"].left_out


def test_a_late_driver_keeps_its_share_in_every_measure():
    frame, rng = tags_of(1000)
    frame["kpi"] = frame.a.shift(8).fillna(0) + 0.7 * frame.b + 0.4 * rng.normal(size=len(frame))
    result = plantrank.analyze(frame, "kpi", ["asvim", "fused", "pvim"])
    assert {next(iter(scores)) for scores in result.measures.values()} == {"a"}
    assert result.measures["asvim"]["a"].value == pytest.approx(0.6, abs=0.1)
    assert plantrank.analyze(frame, "kpi", ASVIM, longest_delay="30min").drivers[0] == "b"


def test_a_configured_delay_wins_and_a_role_keeps_a_follower_ranked():
    frame, rng = tags_of(3000)
    frame["kpi"] = frame.a.shift(3).fillna(0) + frame.b + 0.4 * rng.normal(size=len(frame))
    frame["late"] = follower(frame.kpi, 0)
    facts = {"a": {"delay": pd.Timedelta("1h").to_pytimedelta()}, "late": {"role": "disturbance"}}
    result = Watcher(frame, tags=facts).run(day(20))
    assert (result.timing["a"].delay, result.timing["a"].configured) == (4, True)
    assert "late" in result.measures["asvim"]


def test_a_controllers_output_is_named_and_gets_no_effect_of_its_own():
    frame, rng = tags_of(3000)
    kpi, valve, upset = np.zeros(3000), np.zeros(3000), frame.a.to_numpy() + wandering(rng, 3000, 0.9)
    for row in range(2, 3000):
        valve[row] = 0.5 * valve[row - 1] - 0.4 * kpi[row - 1] + 0.2 * rng.normal()
        kpi[row] = valve[row - 2] + upset[row] + 0.2 * rng.normal()
    result = plantrank.analyze(frame.assign(valve=valve, kpi=kpi), "kpi", ASVIM)
    assert result.timing["valve"].loop and not result.timing["a"].loop
    assert result.effects["valve"].own is None


def test_a_pair_that_only_acts_together_is_found():
    frame, rng = tags_of(memory=0.3, names="abcd")
    frame["kpi"] = frame.a * frame.b + 0.3 * rng.normal(size=len(frame))
    assert set(plantrank.analyze(frame, "kpi", ASVIM).drivers) == {"a", "b"}


def test_one_sure_driver_is_an_answer_and_slow_tags_that_drift_along_are_none():
    frame, rng = tags_of()
    frame["kpi"] = 0.4 * frame.a + rng.normal(size=len(frame))
    result = plantrank.analyze(frame, "kpi", ASVIM)
    assert (result.r2 < 0.2, result.drivers, result.ranked_measures) == (True, ["a"], ASVIM)
    slow, rng = tags_of(memory=0.999, names="abcdefghij")
    result = plantrank.analyze(slow.assign(kpi=wandering(rng, len(slow), 0.999)), "kpi", ASVIM)
    assert (result.ranking_status, result.independent_values < 40) == ("weak_model", True)
    assert any("independent value" in one.message for one in result.diagnoses)


@pytest.mark.parametrize("flips", [True, False])
def test_a_sign_that_differs_by_grade_is_named_without_being_asked(flips):
    frame, rng = tags_of(2688)
    is_a = np.arange(len(frame)) // 192 % 2 == 0
    frame["grade"] = np.where(is_a, "A", "B")
    dose = frame.b.shift(4).fillna(0)
    frame["kpi"] = (
        frame.a + 0.5 * np.where(is_a | (not flips), dose, -dose) + 0.4 * rng.normal(size=len(frame))
    )
    result = plantrank.analyze(frame, "kpi", ASVIM)
    assert {name: split.differing for name, split in result.splits.items()} == (
        {"grade": {"b": "sign"}} if flips else {}
    )
    assert result.effects["b"].differs_by == ("grade" if flips else None)
    by_grade = plantrank.analyze(frame, "kpi", ASVIM, by="grade").splits["grade"].states
    assert (by_grade["B"].own["b"].value < 0, by_grade["A"].own["b"].value > 0) == (flips, True)
    assert by_grade["A"].scores["b"].value == pytest.approx(0.18, abs=0.06)


def test_shifts_follow_the_plants_clock():
    frame, rng = tags_of(2688)
    by_day = (frame.index.hour >= 6) & (frame.index.hour < 18)
    frame["kpi"] = frame.a * np.where(by_day, 1.5, 0.3) + 0.4 * rng.normal(size=len(frame))
    result = Watcher(frame, by="shift", shifts={"night": "18:00", "day": "06:00"}).run(day(28))
    split = result.splits["shift"]
    assert split.states["day"].mean == pytest.approx(frame.kpi[by_day][day(14) :].mean())
    assert split.differing == {"a": "size"}
    with pytest.raises(plantrank.UsageError, match=r"\[shifts\]"):
        Watcher(frame, by="shift").run(day(28))


def test_a_noisy_kpi_is_told_which_interval_would_work():
    frame, rng = tags_of(8000, memory=0.97)
    frame["kpi"] = 0.1 * frame.a + rng.normal(size=len(frame))
    result = plantrank.analyze(frame, "kpi", ASVIM)
    assert (result.ranking_status, result.diagnoses[-1].setting) == ("weak_model", 'interval = "4h"')
    assert plantrank.analyze(frame.resample("4h").mean(), "kpi", ASVIM).drivers == ["a"]


def test_outliers_that_make_up_the_variance_are_named():
    frame, rng = tags_of()
    frame["kpi"] = rng.normal(size=len(frame)) + 80 * (rng.random(len(frame)) < 0.004)
    assert "extreme values" in plantrank.analyze(frame, "kpi", ASVIM).diagnoses[0].message


@pytest.mark.parametrize("name", ["gas_furnace", "dryer"])
def test_published_dead_times(name):
    (timing,) = plantrank.analyze(record(name).table, record(name).target, ASVIM).timing.values()
    assert abs(timing.dead_time - 3) <= 1


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"flotation", "transformer"}))
def test_quoted_levels_are_those_of_the_raw_data(name):
    real = record(name)
    frame = (
        real.table.iloc[:1500].dropna(subset=real.target)
        if name == "distillation"
        else real.table.iloc[300:1800]
    )
    frame = real.table if len(frame) < 100 else frame
    result = plantrank.analyze(frame, real.target, ASVIM)
    masked = [(list(frame), span) for span in result.stops]
    masked += [(one.tags, span) for one in result.findings for span in one.fault.spans]
    masked += [([one.tag], span) for one in result.events if one.what != "off" for span in one.spans]
    for tags, span in masked:
        frame.loc[(frame.index >= span.start) & (frame.index < span.end), tags] = np.nan
    numbers = [effect for effect in result.effects.values() if effect.low_x is not None]
    assert numbers
    for effect in numbers:
        tag, kpi = frame[effect.tag].shift(effect.shifted), frame[real.target]
        raw = kpi[tag <= effect.low_x].mean(), kpi[tag >= effect.high_x].mean()
        assert (effect.low_y, effect.high_y) == pytest.approx(raw, abs=1e-9)


def test_a_tag_that_would_do_as_well_at_another_delay_is_linked_and_has_its_own():
    frame, rng = tags_of()
    frame["upstream"] = frame.a.shift(-10).ffill() + 0.02 * rng.normal(size=len(frame))
    frame["kpi"] = frame.a.shift(3).bfill() + frame.b + 0.5 * rng.normal(size=len(frame))
    result = plantrank.analyze(frame, "kpi", ASVIM)
    assert result.linked == [["a", "upstream"]]
    assert (result.timing["a"].delay, result.timing["upstream"].delay) == (3, 13)


def test_a_pumps_state_is_linked_to_its_flow():
    frame, rng = tags_of()
    frame["on"] = 1.0 * (frame.a > -0.8)
    frame["flow"] = frame.on * (50 + frame.c)
    frame["kpi"] = frame.flow / 20 + frame.b + 0.3 * rng.normal(size=len(frame))
    result = plantrank.analyze(frame.drop(columns=["a", "c"]), "kpi", ASVIM)
    assert [set(tags) for tags in result.linked] == [{"on", "flow"}]


@pytest.mark.parametrize(("name", "end"), [("steel", "2018-07-01"), ("chiller", "2020-03-20")])
def test_a_daily_cycle_gives_no_tag_a_delay_of_many_hours(name, end):
    real = record(name)
    result = plantrank.analyze(
        real.table[:end].iloc[-pd.Timedelta("28D") // pd.Timedelta(real.interval) :], real.target, ASVIM
    )
    assert 0 <= max(timing.delay for timing in result.timing.values()) * result.interval_seconds < 4 * 3600


def test_effects_by_state_are_for_values_that_every_state_ran_at_and_show_the_difference():
    frame, rng = tags_of(3000)
    second = np.arange(len(frame)) // 150 % 2 == 1
    frame = frame.assign(a=frame.a + 1.5 * second, grade=np.where(second, "B", "A"))
    frame["kpi"] = np.where(second, -1, 2) * (frame.a - 0.75) + frame.b + 0.3 * rng.normal(size=len(frame))
    split = plantrank.analyze(frame, "kpi", ASVIM).splits["grade"]
    low, high = split.between["a"]
    assert frame.a[second].min() < low < high < frame.a[~second].max()
    own = [split.states[grade].own["a"].value for grade in "AB"]
    assert own == pytest.approx([2 * (high - low), low - high], rel=0.15)


@pytest.mark.parametrize(("name", "seed"), [("chiller", 4), ("chiller", 14), ("turbine", 4), ("turbine", 18)])
def test_slow_made_up_tags_do_not_drive_a_real_kpi(name, seed):
    real = record(name)
    frame = stretch(real.table, seed, 28)
    result = plantrank.analyze(frame.join(made_up_tags(frame.index, seed)), real.target, ASVIM)
    assert result.drivers and not [tag for tag in result.drivers if tag.startswith("made_up")]
