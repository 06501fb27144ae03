"""Small plants, followed day by day through the analysis."""

import numpy as np
import pandas as pd
import pytest

from plantrank.demo.furnace import wandering
from tests.support.plants import START, day
from tests.support.watching import Watcher, new_findings

DAYS, FIRST = 64, 35  # five windows of history, and then the first one judged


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


def test_without_four_windows_of_history_drift_is_not_judged():
    result = watch(plant()).run(day(24))
    assert (result.ranking_status, result.baseline.windows) == ("no_baseline", 3)
    assert "3 so far" in result.reason


def test_a_new_driver_is_named_alone_and_is_new_once_then_open_then_resolved():
    results = follow(watch(plant(c=(38, 50, 0.9))), FIRST, 63)
    (finding,) = new_findings(results)
    assert (finding.kind, finding.tags) == ("ranking_drift", ["c"])
    (move,) = finding.moves
    assert (move.cause, move.old_rank > move.new_rank, move.new_share > move.old_share + 0.05) == (
        "effect",
        True,
        True,
    )
    assert abs(finding.began - day(38)) < pd.Timedelta("1D")
    assert states(results) == ["new", *["open"] * (len(states(results)) - 2), "resolved"]
    assert len({found.id for result in results for found in result.findings}) == 1
    assert [result.ranking_status for result in (results[6], results[-1])] == ["drift", "stable"]


def test_a_tag_linked_to_the_one_that_changed_is_not_blamed():
    (finding,) = new_findings(follow(watch(plant(a=(38, 64, 0.3))), FIRST, 49))
    assert finding.tags == ["a"]


def test_a_tag_that_moves_more_is_told_from_one_whose_effect_changed():
    frame = plant()
    extra = (1.5 * (frame.b - 20)).where(frame.index >= day(38), 0)
    frame["b"], frame["kpi"] = frame.b + extra, frame.kpi + 0.6 * extra
    (finding,) = new_findings(follow(watch(frame), FIRST, 49))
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


def test_dead_sensors_are_one_instrument_finding_and_no_drift():
    frame = plant()
    frame.loc[day(38) : day(52), ["a", "c"]] = 20.5
    results = follow(watch(frame), FIRST, 63)
    (finding,) = new_findings(results)
    assert (finding.kind, finding.tags, finding.began) == ("instrument", ["a", "c"], day(38))
    assert states(results)[-1] == "resolved"
    assert results[6].tags["a"].left_out


def test_a_stop_raises_nothing_and_resolves_nothing():
    frame = plant(c=(36, 64, 0.9))
    frame.loc[day(44) : day(56), ["kpi", "a", "b", "c", "linked"]] = 0
    results = follow(watch(frame), FIRST, 63)
    assert [finding.kind for finding in new_findings(results)] == ["ranking_drift"]
    assert "resolved" not in states(results)
    assert (results[9].ranking_status, len(results[9].stops)) == ("no_data", 1)


def test_editing_the_tags_is_no_drift_and_keeps_an_open_finding():
    frame = plant(c=(36, 64, 0.9))
    watcher = watch(frame)
    (finding,) = new_findings(follow(watcher, FIRST, 43))
    late = frame.assign(new=frame.b.where(frame.index >= day(39)) + frame.d / 10).drop(columns="linked")
    watcher.configure(late, window="5d")
    results = follow(watcher, 45, 51)
    assert {(found.id, found.state, *found.tags) for result in results for found in result.findings} == {
        (finding.id, "open", "c")
    }


def test_acknowledging_silences_and_rebaselining_accepts():
    watcher = watch(plant(c=(31, 64, 0.9)))
    (finding,) = new_findings(follow(watcher, FIRST, 39))
    watcher.acknowledged.add(finding.id)
    result = watcher.run(day(41))
    assert (result.findings[0].state, result.active_findings) == ("open", [])
    watcher.accepted = day(41)
    results = follow(watcher, 43, 63, every=4)
    assert states(results) == ["resolved"]
    assert results[-1].baseline.start == finding.raised


def test_a_window_uses_nothing_from_after_its_end():
    frame = plant(c=(38, 64, 0.9))
    assert watch(frame).run(day(43)) == watch(frame[frame.index < day(43)]).run(day(43))


def test_drift_can_run_on_the_fused_ranking_and_else_says_whether_that_agrees():
    frame = plant(c=(30, 64, 0.9))
    on_shapley = watch(frame, measures=["asvim", "fused"]).run(day(36))
    assert (on_shapley.baseline.measure, on_shapley.baseline.fused_agrees) == ("asvim", True)
    on_fused = watch(frame, measures=["asvim", "fused"], drift_on="fused").run(day(36))
    assert (on_fused.baseline.measure, [finding.tags for finding in on_fused.findings]) == ("fused", [["c"]])


def test_a_fallback_is_kept_from_window_to_window():
    frame = plant()
    frame["kpi"] = frame.kpi.shift(12, fill_value=20)
    watcher = watch(frame)
    first = watcher.run(day(FIRST))
    assert (first.delays, first.response, first.ranking_status) == (True, "level", "stable")
    watcher.configure(plant(), window="6d")
    assert watcher.run(day(FIRST + 1)).delays


def test_a_kpi_with_few_values_is_judged_for_a_shift_without_one_full_window_of_baseline():
    frame = plant()
    frame.loc[day(36) :, "kpi"] += 3
    rows = np.arange(len(frame))
    frame["kpi"] = frame.kpi.where(rows % np.where(frame.index < day(36), 13, 4) == 0)
    result = watch(frame).run(day(42))
    assert (result.ranking_status, [finding.kind for finding in result.findings]) == (
        "no_baseline",
        ["kpi_shift"],
    )
