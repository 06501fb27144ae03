"""How the KPI did, why, and what to try."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from plantrank.analysis.trials import borne_out
from plantrank.demo.furnace import wandering
from plantrank.runs.comparison import compare_in_table
from plantrank.table.frames import table_from_frame
from plantrank_reports.result import Period
from tests.support.plants import START, day
from tests.support.records import record
from tests.support.watching import CLOCK, Watcher, new_findings

DAYS = 90


def plant(cut=(60, 74), noise=0.3):
    """Rejects fall by 0.6 for each unit of lime, two hours later. They are least where the dose is 11."""
    rng, n_rows = np.random.default_rng(3), DAYS * 96
    times = pd.date_range(START, periods=n_rows, freq="15min")
    frame = pd.DataFrame(
        {tag: wandering(rng, n_rows, 0.9) for tag in ("lime", "dose", "feed", "idle")}, times
    )
    frame["lime"] += 20 - 2.5 * ((times >= day(cut[0])) & (times < day(cut[1])))
    frame["dose"] += 10
    frame["twin"] = frame.feed + 0.05 * rng.normal(size=n_rows)
    lime = frame.lime.shift(8).bfill()
    frame["kpi"] = (
        17 - 0.6 * lime + 0.15 * (frame.dose - 11) ** 2 + 0.3 * frame.feed + noise * rng.normal(size=n_rows)
    )
    return frame


def looks(frame, first, last, **settings):
    watcher = Watcher(frame, **settings)
    return [watcher.look(day(number)) for number in range(first, last + 1)]


def test_a_cut_in_one_tag_is_one_kpi_change_with_its_amount_and_ends_with_the_cut():
    frame = plant()
    results = looks(frame, 58, 86, better="lower")
    (finding,) = new_findings(results)
    assert (finding.kind, finding.tags, finding.raised) == ("kpi_change", ["lime"], day(61))
    assert "worse" in finding.headline
    assert [one.state for result in results[17:] for one in result.findings][-1] == "resolved"
    assert not results[22].findings

    tenth_day = results[12]
    difference, line = tenth_day.difference, tenth_day.difference.lines[0]
    usual = frame[difference.before_period.start : difference.before_period.end].iloc[:-1]
    now = frame[day(69) : day(70)].iloc[:-1]
    assert difference.before_period.end <= day(60)
    assert (difference.before, difference.after) == pytest.approx((usual.kpi.mean(), now.kpi.mean()))
    assert (line.players, line.usual, line.now) == (
        ["lime"],
        pytest.approx(usual.lime.mean()),
        pytest.approx(now.lime.mean()),
    )
    assert line.amount.value == pytest.approx(0.6 * (line.usual - line.now), rel=0.15)
    assert sum(difference.by_player.values()) + difference.other + difference.unexplained == pytest.approx(
        difference.after - difference.before
    )
    assert (tenth_day.performance.standing, tenth_day.performance.judgement) == ("higher", "worse")
    assert difference.moved[0].tag == "lime"


def test_an_improvement_is_good_news_and_no_finding():
    results = looks(plant(), 60, 64, better="higher")
    assert new_findings(results) == []
    assert results[-1].performance.judgement == "better"
    assert abs(results[-1].performance.since - day(60)) < pd.Timedelta("6h")


def test_a_change_that_stays_becomes_the_usual():
    results = looks(plant(cut=(50, DAYS)), 50, 85)
    assert [one.kind for one in new_findings(results)] == ["kpi_change"]
    assert any("now counts as usual" in one.detail for result in results for one in result.findings)


def test_a_change_needs_no_model_and_then_lists_the_tags_that_moved():
    frame = plant().assign(
        kpi=lambda tags: np.random.default_rng(0).normal(size=len(tags)) + 2 * (tags.index >= day(60))
    )
    (finding,) = new_findings(looks(frame, 60, 63))
    assert (finding.kind, finding.tags) == ("kpi_change", [])
    assert "Furthest from usual: lime" in finding.detail


def test_a_broken_limit_alerts_even_in_the_better_direction_and_counts_its_hours():
    frame = plant()
    results = looks(frame, 59, 62, better="higher", limits={"high": 6.8})
    (finding,) = new_findings(results)
    assert (finding.change.limit, finding.tags) == (6.8, ["lime"])
    assert results[-1].performance.hours_outside == (frame.kpi[day(61) : day(62)].iloc[:-1] > 6.8).sum() / 4


def test_a_kpi_that_swings_around_its_usual_mean_is_named():
    frame = plant(cut=(0, 0))
    frame.loc[day(60) : day(60.5), "kpi"] += 3 * (-1) ** np.arange(49)
    (finding,) = new_findings(looks(frame, 60, 62))
    assert finding.change.aspect == "swing"


def test_trials_are_for_adjustable_tags_that_surely_act_and_their_gains_are_true():
    frame = plant(cut=(0, 0))
    roles = {tag: {"role": "adjustable"} for tag in ("lime", "dose", "idle", "twin")}
    (result,) = looks(frame, 60, 60, better="lower", tags=roles)
    trials = {trial.tag: trial for trial in result.trials}
    assert set(trials) <= {"lime", "dose"} and {"idle", "twin"} <= set(result.no_trial)
    assert "moves with feed" in result.no_trial["twin"]
    lime = trials["lime"]
    assert lime.present < lime.to < frame.lime.max()
    assert lime.low <= 0.6 * (lime.to - lime.present) <= lime.high
    assert lime.wait_hours == pytest.approx(2, abs=0.5)
    assert lime.command.startswith(
        "plantrank compare --kpi kpi --before 2021-02-05 2021-03-05 --after 2021-03-06"
    )
    assert trials["dose"].to == pytest.approx(11, abs=0.5)
    assert lime.model_dump()["from"] == lime.present
    assert not hasattr(looks(frame, 60, 60, tags=roles)[0], "trials")


def test_a_trial_that_the_window_does_not_bear_out_is_withdrawn():
    frame, roles = plant(cut=(0, 0)), {"lime": {"role": "adjustable"}}
    result = Watcher(frame, better="lower", tags=roles).run(day(60))
    assert [trial.tag for trial in result.trials] == ["lime"]
    backwards = borne_out(result, sign=1)
    assert (backwards.trials, backwards.no_trial["lime"]) == (
        [],
        "This window does not bear out what the baseline suggests.",
    )


def test_a_comparison_judges_a_trial_with_the_other_tags_held_equal():
    frame = plant(cut=(0, 0))
    tried = frame.index >= day(60)
    frame = frame.assign(lime=frame.lime + tried, feed=frame.feed + tried, twin=frame.twin + tried)
    frame["kpi"] += (0.3 - 0.6) * tried
    table = table_from_frame(frame, "kpi")
    table = replace(table, tags=table.tags | {"lime": replace(table.tags["lime"], role="adjustable")})
    periods = Period(start=day(32), end=day(60)), Period(start=day(61), end=day(71))
    (line,) = compare_in_table(table, CLOCK, *periods)[1].difference.tried
    assert line.amount.low < -0.6 * (line.now - line.usual) < line.amount.high < -0.3
    assert line.sentence.startswith("As a trial: lime went from")


def test_a_worsening_right_after_good_news_is_raised():
    frame = plant(cut=(64, DAYS))
    raised = (frame.index >= day(60)) & (frame.index < day(64))
    frame = frame.assign(lime=frame.lime + 3 * raised, kpi=frame.kpi - 1.8 * np.roll(raised, 8))
    (finding,) = new_findings(looks(frame, 60, 66, better="lower"))
    assert (finding.kind, finding.tags) == ("kpi_change", ["lime"])
    assert abs(finding.began - day(64)) < pd.Timedelta("6h")


def test_what_two_tags_do_together_is_shared_by_how_far_each_moved():
    frame = plant(cut=(0, 0))
    frame["idle"] += 1.5 * (frame.index >= day(60))
    frame["kpi"] = 10 + frame.idle * (2 + 0.8 * frame.feed) + frame.twin
    frame = frame[["idle", "feed", "kpi"]]
    (result,) = looks(frame, 61, 61)
    usual, now = (
        frame[one.start : one.end].iloc[:-1]
        for one in (result.difference.before_period, result.difference.after_period)
    )
    moved = now.mean() - usual.mean()
    middle = (now.mean() + usual.mean()) / 2
    together = 0.8 * (now.idle.cov(now.feed) - usual.idle.cov(usual.feed)) / 2
    assert result.difference.by_player["idle"] == pytest.approx(
        moved.idle * (2 + 0.8 * middle.feed) + together, abs=0.1
    )
    assert result.difference.by_player["feed"] == pytest.approx(
        moved.feed * (1 + 0.8 * middle.idle) + together, abs=0.1
    )


def test_a_quiet_sunday_is_no_change_however_abruptly_it_begins():
    frame = plant(cut=(0, 0))
    sunday = frame.index.day_of_week == 6
    depth = np.where(frame.index >= day(56), 4.0, 3.0) * sunday
    frame = frame.assign(lime=frame.lime - depth, kpi=frame.kpi + 0.6 * np.roll(depth, 8))
    assert new_findings(looks(frame, 56, 66)) == []


def test_a_fall_in_load_shows_through_the_pattern_of_the_week():
    real = record("chiller")
    watcher = Watcher(real.frame, **real.settings, window="28d")
    ends = pd.date_range("2020-04-05", "2020-04-10", tz="UTC").to_pydatetime()
    (finding,) = new_findings(map(watcher.look, ends))
    assert (finding.kind, finding.tags[0]) == ("kpi_change", "Building Load (RT)")
    assert finding.change.actual < 0.85 * finding.change.usual
