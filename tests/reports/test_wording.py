import pytest

from plantrank_reports.narrative.effects import effect_sentence
from plantrank_reports.narrative.ranking import ordered_measures, places
from plantrank_reports.narrative.summary import summarize
from plantrank_reports.narrative.trust import trust_of
from plantrank_reports.page.bars import ranking_of
from plantrank_reports.page.difference import breakdown_of
from plantrank_reports.result import Effect, Score, Suspect
from tests.support import report_cases
from tests.support.results import make_result, make_scores

QUARTERS = {"low_x": 8.04, "high_x": 24.2}


def with_shares(**scores):
    ranked = {
        name: Score(value=value, low=value - margin, high=value + margin, rank=rank)
        for rank, (name, (value, margin)) in enumerate(scores.items(), 1)
    }
    return make_result(measures={"asvim": ranked})


def test_ties_do_not_chain_and_negligible_tags_have_no_place():
    result = with_shares(a=(0.3, 0.02), b=(0.27, 0.02), c=(0.24, 0.02), d=(0.002, 0.01), e=(-0.01, 0.01))
    assert [place.mark for place in places(result, "asvim")] == ["1=", "1=", "3", "–", "–"]


def test_a_tie_with_tags_below_the_leaders_is_named():
    result = with_shares(a=(0.3, 0.01), b=(0.2, 0.01), c=(0.1, 0.01), d=(0.09, 0.01), e=(0.02, 0.01))
    assert summarize(result).legend.endswith("c is also tied with d.")


def test_linked_tags_follow_the_best_of_them():
    result = with_shares(TT410=(0.4, 0.01), TT301=(0.2, 0.01), PT220=(0.1, 0.01))
    assert [(bar.mark, bar.label) for bar in ranking_of(result, "asvim").bars] == [
        ("", "2 linked tags, 50% together"),
        ("1", "Turbine inlet temperature"),
        ("3", "Compressor discharge pressure"),
        ("2", "Air temperature"),
    ]


def test_a_former_leader_stays_in_view():
    result = make_result(n_tags=30)
    baseline = result.baseline.model_copy(update={"scores": make_scores({"XT29": 0.5})})
    last = ranking_of(result.model_copy(update={"baseline": baseline}), "asvim").bars[-1]
    assert (last.label, last.earlier) == ("Bearing 29 vibration", 0.5)


def test_each_measure_is_judged_by_its_own_model_unless_the_whole_result_is_weak():
    skills = {"asvim": 0.2, "fused": 0.6}
    assert ordered_measures(make_result(measure_r2=skills)) == ["fused"]
    assert ordered_measures(make_result(measure_r2=skills, status="weak_model")) == []


@pytest.mark.parametrize(
    ("effect", "changes", "sentence"),
    [
        (
            Effect(tag="TT301", x=[0, 30], y=[72, 61], low_y=71.04, high_y=62.2, **QUARTERS),
            {},
            "NOx falls from 71.0 to 62.2 mg/m³ "
            "as this goes from low (up to 8.0 °C) to high (24.2 °C or more).",
        ),
        (
            Effect(tag="TT301", x=[0, 15, 30], y=[61, 75, 60], low_y=63, high_y=62, **QUARTERS),
            {},
            "NOx is highest (75 mg/m³) when this is near 15 °C, and lowest (60 mg/m³) when it is near 30 °C.",
        ),
        (
            Effect(tag="MODE", x=["Low", "High"], y=[0.05, 0.314]),
            {"target_state": "off spec"},
            "The share of “off spec” is highest (31.4%) when Burner mode is “High”, "
            "and lowest (5.0%) when it is “Low”.",
        ),
        (
            Effect(tag="TT301", x=[0, 30], y=[-0.2, 1.3], low_x=0, high_x=30, low_y=-0.2, high_y=1.3),
            {"target_state": "off spec"},
            "The share of “off spec” rises from 0 to 100% as this goes from low (0 °C) to high (30 °C).",
        ),
    ],
)
def test_effect_sentences(effect, changes, sentence):
    assert effect_sentence(make_result(effects={"TT301": effect}, **changes), "TT301") == sentence


def test_a_flat_curve_beside_a_steep_one_is_called_flat():
    effects = make_result().effects | {"TT410": Effect(tag="TT410", x=[0, 1], y=[66.3, 66.5])}
    assert "hardly moves" in effect_sentence(make_result(effects=effects), "TT410")


@pytest.mark.parametrize(
    ("r2", "level", "shown"),
    [
        (0.8, "high", "80%"),
        (0.57, "moderate", "57%"),
        (0.3, "low", "30%"),
        (0.299, "too low to rank", "29%"),
        (-2, "too low to rank", "none"),
    ],
)
def test_trust_levels(r2, level, shown):
    trust = trust_of(make_result(measure_r2={"asvim": r2, "fused": r2}))
    assert trust.level == level
    assert f"explains {shown} of the variation" in trust.why


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"suspects": [Suspect(kind="consequence", tags=["TT410"], message="")]}, "only follow the KPI"),
        ({"settings": {"preset": "paper"}}, "picked at random"),
        ({"fusion": report_cases.disagreeing()[0].fusion}, "models disagree"),
    ],
)
def test_a_doubt_keeps_a_close_fit_from_high_trust(changes, said):
    trust = trust_of(make_result(measure_r2={"asvim": 0.99, "fused": 0.99}, **changes))
    assert trust.level == "moderate"
    assert said in trust.why


def test_changes_and_delays_are_said():
    why = trust_of(make_result(response="change", delays=True)).why
    assert "not its level" in why
    assert "delayed effects" in why


def test_the_parts_of_a_difference_add_up_even_when_some_are_folded():
    after = report_cases.compared()[1]
    parts = {f"T{i}": -0.1 for i in range(20)}
    difference = after.difference.model_copy(update={"by_player": parts, "other": 0.2, "unexplained": -2.0})
    breakdown = breakdown_of(after.model_copy(update={"difference": difference}))
    assert breakdown.headline == "NOx fell from 70.2 to 66.4 mg/m³."
    assert [bar.text for bar in breakdown.bars[-3:]] == ["-1.4", "+0.2", "-2.0"]
    assert sum(bar.value for bar in breakdown.bars) == pytest.approx(66.4 - 70.2)


def test_a_weak_model_does_not_apportion_a_difference():
    after = report_cases.compared()[1].model_copy(update={"ranking_status": "weak_model"})
    assert breakdown_of(after).bars == []
