import pytest

from plantrank_reports.narrative.ranking import ordered_measures, places
from plantrank_reports.narrative.summary import summarize
from plantrank_reports.narrative.timing import delay_words, timing_remarks
from plantrank_reports.narrative.trust import trust_of
from plantrank_reports.page.bars import ranking_of
from plantrank_reports.result import Score, Suspect, Timing
from tests.support import report_cases
from tests.support.results import make_result, make_scores


def with_shares(drivers=None, linked=(), **scores):
    ranked = {
        name: Score(value=value, low=value - margin, high=value + margin, rank=rank)
        for rank, (name, (value, margin)) in enumerate(scores.items(), 1)
    }
    return make_result(measures={"asvim": ranked}, drivers=drivers, linked=linked)


def test_ties_do_not_chain_and_negligible_tags_have_no_place():
    result = with_shares(a=(0.3, 0.02), b=(0.27, 0.02), c=(0.24, 0.02), d=(0.002, 0.01), e=(-0.01, 0.01))
    assert [place.mark for place in places(result, "asvim")] == ["1=", "1=", "3", "–", "–"]


def test_a_tie_with_tags_below_the_leaders_is_named():
    result = with_shares(a=(0.3, 0.01), b=(0.2, 0.01), c=(0.1, 0.01), d=(0.09, 0.01), e=(0.02, 0.01))
    assert summarize(result).legend.endswith("c is also tied with d.")


def test_only_drivers_get_a_place():
    result = with_shares(drivers=["b"], a=(0.3, 0.01), b=(0.2, 0.01))
    assert [(place.label, place.mark) for place in places(result, "asvim")] == [("b", "1"), ("a", "–")]
    assert [leader.name for leader in summarize(result).leaders] == ["b"]


def test_linked_tags_lead_as_one_line_with_their_summed_share():
    result = with_shares(["a", "b"], [["c", "b"]], a=(0.3, 0.01), b=(0.25, 0.01), c=(0.15, 0.01))
    leaders = summarize(result).leaders
    assert [(one.name, one.place.amount) for one in leaders] == [("b and c (linked)", "40%"), ("a", "30%")]
    assert [(bar.mark, bar.label, bar.text) for bar in ranking_of(result, "asvim").bars] == [
        ("1", "2 linked tags", "40%"),
        ("", "b", "25%"),
        ("", "c", "15%"),
        ("2", "a", "30%"),
    ]


def test_a_former_leader_stays_in_view():
    result = make_result(n_tags=30)
    baseline = result.baseline.model_copy(update={"scores": make_scores({"XT29": 0.5})})
    last = ranking_of(result.model_copy(update={"baseline": baseline}), "asvim").bars[-1]
    assert (last.label, last.earlier) == ("Bearing 29 vibration", 0.5)


def test_each_measure_is_judged_by_its_own_model_unless_the_whole_result_is_weak():
    skills = {"asvim": 0.2, "fused": 0.6}
    assert ordered_measures(make_result(measure_r2=skills, drivers=None)) == ["fused"]
    assert ordered_measures(make_result(measure_r2=skills, status="weak_model")) == []


@pytest.mark.parametrize(
    ("timing", "seconds", "words"),
    [
        ({"delay": 8, "low": 6, "high": 10}, 900, "acts about 2 h later (1.5 to 2.5 h)"),
        ({"delay": 8, "low": 6, "high": 10}, None, "acts about 8 rows later (6 to 10 rows)"),
        ({"delay": 3, "low": 3, "high": 3}, 900, "acts about 45 min later"),
        ({"delay": 4, "low": 4, "high": 4, "configured": True}, 900, "acts 1 h later, as configured"),
        ({"delay": 0, "low": 0, "high": 1}, 900, None),
    ],
)
def test_delays(timing, seconds, words):
    result = make_result(timing={"TT301": Timing(dead_time=0, **timing)}, interval_seconds=seconds)
    assert delay_words(result, "TT301") == words


def test_followers_are_listed_apart_and_control_loops_are_named():
    assert timing_remarks(report_cases.worse()[0]) == [
        "Stack opacity (30 min behind) only follows NOx, so it is not ranked."
    ]
    (loop,) = timing_remarks(report_cases.by_grade()[0])
    assert loop.startswith("Steam injection both leads and follows NOx, as in a control loop")
    with_a_role = make_result(timing={"TT301": Timing(delay=-2, low=-2, high=-2, dead_time=-2, follows=True)})
    assert timing_remarks(with_a_role) == ["Though ranked, Air temperature only seems to follow NOx."]


@pytest.mark.parametrize(
    ("r2", "n_values", "level", "said"),
    [
        (0.8, 240, "high", "explains 80% of the variation"),
        (0.799, 240, "moderate", "explains 79% of the variation"),
        (0.3, 240, "low", "explains 30% of the variation"),
        (0.12, 240, "low", "most of what moves it is not among them"),
        (-0.05, 240, "low", "explains none of the variation"),
        (0.95, 54, "moderate", "on only about 54 independent values"),
        (0.95, 23, "low", "on only about 23 independent values"),
    ],
)
def test_trust_levels(r2, n_values, level, said):
    trust = trust_of(make_result(measure_r2={"asvim": r2, "fused": r2}, independent_values=n_values))
    assert trust.level == level
    assert said in trust.why


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (
            {"suspects": [Suspect(kind="consequence", tags=["TT410"], message="")]},
            "may be a result",
        ),
        ({"settings": {"preset": "paper"}}, "picked at random"),
        ({"fusion": report_cases.disagreeing()[0].fusion}, "models disagree"),
    ],
)
def test_a_doubt_keeps_a_close_fit_from_high_trust(changes, said):
    trust = trust_of(make_result(measure_r2={"asvim": 0.99, "fused": 0.99}, **changes))
    assert trust.level == "moderate"
    assert said in trust.why


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"moving_mean_rows": 96}, "swings about its moving mean over 24 h, not of its level"),
        ({"interval_seconds": None}, "changes over 4 rows, not of its level"),
    ],
)
def test_the_time_scale_is_said(changes, said):
    assert said in trust_of(make_result(response="change", **changes)).why


def test_a_trial_is_a_proposal_that_ends_with_its_command():
    summary = summarize(report_cases.worse()[0])
    (trial,) = summary.trials
    assert f"{trial.headline} {trial.detail}" == (
        "Try Steam injection at 4.6 t/h instead of 4.2. That may improve NOx by 1.2 mg/m³ (0.7 to 1.7), "
        "going by 86 h of steady running near there. Allow 2 h for the response. After 7 days, judge it with:"
    )
    assert trial.command == report_cases.TRIAL.command
    assert summary.no_trial[0].startswith("No trial of Turbine inlet temperature. It never moves without")


def test_trust_says_how_long_a_row_is():
    weekly = make_result(interval_seconds=7 * 86400, independent_values=84)
    assert "rows of 7 days." in trust_of(weekly).why
