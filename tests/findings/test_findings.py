"""Small plants, followed day by day through the analysis."""

import numpy as np
import pandas as pd
import pytest

from plantrank.demo.furnace import wandering
from tests.support.plants import START, day
from tests.support.watching import Watcher, new_findings

DAYS, FIRST = 68, 35


def plant(**effects):
    """kpi = a + 0.6 b + noise, and `linked` follows `a`. An effect is (day, until, the new weight)."""
    rng, n_rows = np.random.default_rng(1), DAYS * 96
    frame = pd.DataFrame({tag: wandering(rng, n_rows, 0.8) for tag in ("a", "b", "c", "d")})
    frame["linked"] = 0.9 * frame.a + 0.44 * wandering(rng, n_rows, 0.8)
    frame["kpi"] = frame.a + 0.6 * frame.b + 0.3 * rng.normal(size=n_rows)
    frame.index = pd.date_range(START, periods=n_rows, freq="15min")
    for tag, (first, last, weight) in effects.items():
        frame.loc[day(first) : day(last), "kpi"] += (weight - {"a": 1, "b": 0.6}.get(tag, 0)) * frame[tag]
    return frame + 20


def watch(frame, **settings):
    return Watcher(frame, **{"window": "6d"} | settings)


def follow(watcher, first, last, every=2):
    return [watcher.run(day(number)) for number in range(first, last + 1, every)]


def states(results):
    return [finding.state for result in results for finding in result.findings]


def test_a_steady_plant_raises_nothing_and_is_judged_from_the_first_run():
    results = follow(watch(plant()), FIRST, 63)
    assert states(results) == []
    assert {result.ranking_status for result in results} == {"stable"}
    assert results[0].baseline.kendall_tau > 0.5
    assert results[0].baseline.ndcg > 0.9


def test_drift_is_judged_after_four_weeks_whatever_the_window():
    for window in ("6d", "60d"):
        early, later = (watch(plant(), window=window).run(day(number)) for number in (27, 29))
        assert (early.ranking_status, later.ranking_status) == ("no_baseline", "stable")
        assert "four weeks" in early.reason


def test_a_new_driver_is_named_alone_and_is_new_once_then_open_then_resolved():
    results = follow(watch(plant(c=(38, 46, 0.9))), FIRST, 63)
    (finding,) = new_findings(results)
    assert (finding.kind, finding.tags) == ("ranking_drift", ["c"])
    (move,) = finding.moves
    assert (move.cause, move.old_rank > move.new_rank, move.new_share > move.old_share + 0.05) == (
        "effect",
        True,
        True,
    )
    assert finding.raised == day(39)
    effect = move.effect
    assert (effect.how, effect.before) == ("new", 0)
    assert effect.after.low < 0.9 * (effect.high_x - effect.low_x) < effect.after.high
    assert abs(finding.began - day(38)) < pd.Timedelta("1D")
    assert states(results) == ["new", *["open"] * (len(states(results)) - 2), "resolved"]
    assert len({found.id for result in results for found in result.findings}) == 1
    assert [result.ranking_status for result in (results[4], results[-1])] == ["drift", "stable"]


def test_a_tag_linked_to_the_one_that_changed_is_not_blamed():
    (finding,) = new_findings(follow(watch(plant(a=(38, DAYS, 0.3))), FIRST, 49))
    assert finding.tags == ["a"]


def test_a_tag_that_moves_more_is_told_from_one_whose_effect_changed():
    frame = plant()
    extra = (1.5 * (frame.b - 20)).where(frame.index >= day(44), 0)
    frame["b"], frame["kpi"] = frame.b + extra, frame.kpi + 0.6 * extra
    (finding,) = [one for one in new_findings(follow(watch(frame), FIRST, 63)) if one.moves]
    assert [(move.player, move.cause) for move in finding.moves] == [("b", "movement")]


def test_a_step_in_the_kpi_is_one_shift_and_no_drift():
    frame = plant()
    frame.loc[day(38) :, "kpi"] -= 2
    results = follow(watch(frame), FIRST, 63)
    (finding,) = new_findings(results)
    assert finding.kind == "kpi_shift"
    assert finding.shift.actual - finding.shift.expected == pytest.approx(-2, abs=0.2)
    assert "lower than expected" in finding.message
    assert results[-1].findings[0].state == "open"
    assert results[-1].baseline.end <= day(38)


def test_neither_a_consequence_nor_a_counter_hides_a_shift():
    frame = plant()
    frame.loc[day(38) :, "kpi"] += 0.5
    frame["co2"], frame["hours"] = frame.kpi * 0.4, np.arange(len(frame)) / 4
    (finding,) = new_findings(follow(watch(frame), FIRST, 41))
    assert finding.shift.actual - finding.shift.expected == pytest.approx(0.5, abs=0.1)
    assert finding.shift.judged > 0.95


def test_conditions_that_the_baseline_never_saw_are_not_judged():
    frame = plant()
    frame.loc[day(38) :, ["a", "kpi"]] += [15, 40]
    results = follow(watch(frame), FIRST, 45)
    assert "kpi_shift" not in [finding.kind for finding in new_findings(results)]
    assert results[-1].baseline.judged == 0


def test_a_dead_driver_is_no_drift_of_the_tag_that_is_linked_to_it():
    frame = plant()
    frame.loc[day(38) : day(52), "a"] = 20.5
    results = follow(watch(frame), FIRST, 63)
    assert [(finding.kind, finding.tags) for finding in new_findings(results)] == [("instrument", ["a"])]
    assert results[6].baseline.judged > 0.9


def test_a_stop_raises_nothing_and_resolves_nothing():
    frame = plant(c=(36, DAYS, 0.9))
    frame.loc[day(44) : day(56), ["kpi", "a", "b", "c", "linked"]] = 0
    results = follow(watch(frame), FIRST, 63)
    assert [finding.kind for finding in new_findings(results)] == ["ranking_drift"]
    assert "resolved" not in states(results)
    assert (results[9].ranking_status, len(results[9].stops)) == ("no_data", 1)


def test_editing_the_tags_is_no_drift_and_keeps_an_open_finding():
    frame = plant(c=(36, DAYS, 0.9))
    watcher = watch(frame)
    (finding,) = new_findings(follow(watcher, FIRST, 43))
    late = frame.assign(new=frame.b.where(frame.index >= day(39)) + frame.d / 10).drop(columns="linked")
    watcher.configure(late, window="5d")
    results = follow(watcher, 45, 51)
    assert {(found.id, found.state, *found.tags) for result in results for found in result.findings} == {
        (finding.id, "open", "c")
    }


def test_acknowledging_silences_and_rebaselining_accepts():
    watcher = watch(plant(c=(31, DAYS, 0.9)))
    (finding,) = new_findings(follow(watcher, FIRST, 39))
    watcher.acknowledged.add(finding.id)
    result = watcher.run(day(41))
    assert (result.findings[0].state, result.active_findings) == ("open", [])
    watcher.accepted = day(41)
    results = follow(watcher, 43, 67, every=4)
    assert states(results) == ["resolved"]
    assert results[-1].baseline.start == finding.raised


def test_a_window_uses_nothing_from_after_its_end():
    frame = plant(c=(38, DAYS, 0.9))
    assert watch(frame).run(day(43)) == watch(frame[frame.index < day(43)]).run(day(43))


def test_the_fused_ranking_can_be_the_one_that_is_set_beside_the_baselines():
    result = watch(plant(c=(30, DAYS, 0.9)), measures=["asvim", "fused"], drift_on="fused").run(day(36))
    assert (result.baseline.measure, [finding.tags for finding in result.findings]) == ("fused", [["c"]])


def test_a_reversed_effect_is_named_though_its_share_stays():
    (finding,) = new_findings(follow(watch(plant(b=(38, DAYS, -0.6))), FIRST, 41))
    assert (finding.tags, finding.moves[0].effect.how) == (["b"], "reversed")


def test_a_new_driver_that_acts_late_is_named():
    frame = plant()
    frame["kpi"] += (0.8 * (frame.c.shift(14) - 20)).where(frame.index >= day(38), 0)
    (finding,) = new_findings(follow(watch(frame), FIRST, 41))
    assert (finding.kind, finding.tags) == ("ranking_drift", ["c"])


def test_a_kpi_with_few_values_is_judged_too():
    frame = plant()
    frame.loc[day(36) :, "kpi"] += 3
    frame["kpi"] = frame.kpi.where(np.arange(len(frame)) % 16 == 0)
    assert [finding.kind for finding in watch(frame).run(day(42)).findings] == ["kpi_shift"]


def shifted(first=44, size=1.2):
    frame = plant()
    frame.loc[day(first) :, "kpi"] += size
    return frame


def test_weeks_in_which_nobody_ran_it_do_not_enter_the_baseline():
    for last_run in (41, 45):  # before the shift was seen, and after
        watcher = watch(shifted())
        follow(watcher, FIRST, last_run)
        result = watcher.run(day(67))
        assert [(one.kind, one.state != "resolved") for one in result.findings] == [("kpi_shift", True)]
        assert result.baseline.end <= day(44)


def test_what_began_or_ended_while_nobody_ran_it_is_told_by_the_next_run():
    frame = shifted(37)
    watcher = watch(frame)
    watcher.run(day(FIRST))
    (finding,) = watcher.run(day(67)).findings
    assert (finding.kind, finding.state) == ("kpi_shift", "new")
    assert abs(finding.began - day(37)) < pd.Timedelta("1D")
    later = watcher.run(day(68))
    assert (states([later]), later.baseline.end <= day(37.5)) == (["open"], True)

    frame.loc[day(41) :, "kpi"] -= 1.2
    watcher = watch(frame)
    assert states([*follow(watcher, FIRST, 39), *follow(watcher, 67, 68, 1)]) == ["new", "resolved"]


def test_a_bad_week_before_the_first_run_is_left_out_and_hides_no_shift():
    frame = shifted(60)
    frame.loc[day(10) : day(17), "kpi"] *= 1.2
    results = follow(watch(frame), 55, 63)
    (left_out,) = results[0].baseline.left_out
    assert day(9) <= left_out.start <= day(10) and day(17) <= left_out.end <= day(18)
    assert [finding.kind for finding in new_findings(results)] == ["kpi_shift"]


def test_periods_under_except_are_left_out_and_listed():
    frame = shifted(60)
    frame.loc[day(5) : day(25), "kpi"] += 1.2  # too long to pass for a mishap
    results = follow(watch(frame, baseline={"except": [[day(5), day(26)]]}), 55, 63)
    assert [(one.start, one.end) for one in results[0].baseline.left_out] == [(day(5), day(26))]
    assert [finding.kind for finding in new_findings(results)] == ["kpi_shift"]


def test_another_target_closes_a_shift_and_says_why():
    watcher = watch(shifted(38))
    follow(watcher, FIRST, 41)
    watcher.configure(plant().rename(columns={"kpi": "other"}), window="6d", target="other")
    (finding,) = watcher.run(day(42)).findings
    assert (finding.state, finding.detail) == ("resolved", "The KPI has been given another target.")


@pytest.mark.parametrize("again", [50, 53])
def test_a_changed_effect_that_comes_back_within_days_is_the_same_finding(again):
    frame = plant(b=(40, 42, -0.6))
    frame.loc[day(again) : day(again + 2), "kpi"] -= 1.2 * (frame.b - 20)
    watcher = watch(frame)
    assert [one.tags for one in new_findings(watcher.look(day(number)) for number in range(39, 58))] == [
        ["b"]
    ]


def test_a_shift_is_named_while_an_older_drift_is_open():
    frame = plant(b=(38, DAYS, -0.6))
    frame.loc[day(52) :, "kpi"] -= 0.55
    watcher = watch(frame)
    found = new_findings(watcher.look(day(number)) for number in range(37, 62))
    assert [one.kind for one in found] == ["ranking_drift", "kpi_shift"]
    assert abs(found[1].began - day(52)) < pd.Timedelta("12h")
