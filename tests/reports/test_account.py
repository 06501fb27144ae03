import pytest

from plantrank_reports.narrative.health import health_remarks
from plantrank_reports.narrative.summary import summarize
from plantrank_reports.narrative.verdict import Standing
from plantrank_reports.result import TagHealth
from tests.support import report_cases
from tests.support.results import make_difference, make_estimate, make_finding, make_performance, make_result


@pytest.mark.parametrize("status", ["stable", "weak_model", "no_baseline", "drift"])
@pytest.mark.parametrize(
    ("performance", "standing"),
    [
        (make_performance(72.3), Standing.WORSE),
        (make_performance(60.2), Standing.BETTER),
        (make_performance(72.3, judgement=None), Standing.HIGHER),
        (make_performance(60.2, judgement=None), Standing.LOWER),
        (make_performance(hours_outside=2), Standing.OFF_LIMITS),
    ],
)
def test_a_kpi_outside_its_usual_range_is_never_called_unchanged(performance, standing, status):
    summary = summarize(make_result(performance=performance, status=status))
    assert (summary.verdict.standing, summary.opening.label) == (standing, standing.label)
    assert "Nothing has changed" not in str(summary)


def test_the_opening_gives_the_level_the_range_and_the_limit():
    opening = summarize(report_cases.worse()[0]).opening
    assert opening.label == "Worse than usual, and outside its limits"
    assert f"{opening.headline} {opening.detail}" == (
        "NOx averaged 72.3 mg/m³ on 28 Mar 2026, against a usual 66.4. It was above its limit of 75 for "
        "5.5 h. It has been higher since 26 Mar 2026. Nine in ten usual days lie between 63.1 and 69.8, "
        "going by 28 Feb to 27 Mar 2026."
    )
    assert [step.outside for step in opening.trend.steps[-4:]] == [False, True, True, True]


def test_with_no_history_nothing_is_called_usual():
    unknown = dict.fromkeys(["usual", "low", "high", "standing", "high_limit", "hours_outside"])
    opening = summarize(make_result(performance=make_performance(**unknown))).opening
    assert (opening.label, opening.headline) == ("", "NOx averaged 66.9 mg/m³ on 28 Mar 2026.")


def test_an_acknowledged_change_does_not_nag():
    result = make_result(findings=[make_finding("kpi_change", "open", acknowledged=True)])
    assert summarize(result).verdict.standing is Standing.ACKNOWLEDGED


def test_the_account_is_given_only_where_the_kpi_differs():
    assert summarize(make_result()).account is None
    assert summarize(make_result(performance=make_performance(hours_outside=2))).account
    result = report_cases.better()[0]
    account = summarize(result).account
    assert account.heading == "What accounts for the -6.2 mg/m³"
    assert account.lines == [
        result.difference.lines[0].sentence,
        "That leaves -1.2 (-2.7 to +0.3), which may be chance.",
    ]


def test_the_tags_that_moved_most_need_no_ranking():
    summary = summarize(report_cases.weak()[0])
    assert summary.account.lines == ["No tag can be shown to account for it."]
    assert summary.moved[1].words == "Air humidity: 88.4%, up from 74.0 (63.0 to 84.0)"


def test_a_gap_in_a_percentage_is_in_points():
    result = make_result(
        findings=["kpi_change"], tags={"AT900": TagHealth(label="Yield", unit="%", coverage=1)}
    )
    assert summarize(result).account.heading.endswith("+5.9 percentage points")


@pytest.mark.parametrize(
    ("changes", "is_told"),
    [
        ({}, True),
        ({"kpi_during": 66.0}, False),
        ({"hours": 2}, False),
        ({"spans": report_cases.OFF.spans * 20}, False),
    ],
)
def test_a_switch_off_is_told_if_it_was_rare_and_the_kpi_moved(changes, is_told):
    told = summarize(make_result(events=[report_cases.OFF.model_copy(update=changes)])).switched_off
    assert ["averaged 71.5 mg/m³, against 65.8 otherwise" in line for line in told] == [True] * is_told


@pytest.mark.parametrize(
    ("margin", "label", "said"),
    [
        (
            1.4,
            "Better",
            "NOx fell from 66.4 to 60.2 mg/m³. The change is -6.2 mg/m³ (-7.6 to -4.8), more than",
        ),
        (
            7,
            "No sure change",
            "NOx averaged 66.4 mg/m³ before, and 60.2 after. The change is -6 mg/m³ (-13 to +1)",
        ),
    ],
)
def test_a_comparison_says_whether_the_change_is_sure(margin, label, said):
    difference = make_difference(60.2).model_copy(update={"change": make_estimate(-6.2, margin)})
    opening = summarize(report_cases.compared()[1].model_copy(update={"difference": difference})).opening
    assert opening.label == label
    assert f"{opening.headline} {opening.detail}".startswith(said)


def test_a_switch_off_in_rows_with_no_times_is_not_said_to_last_no_time():
    off = report_cases.OFF.model_copy(update={"hours": 0, "spans": []})
    result = make_result(events=[off], interval_seconds=None)
    assert summarize(result).switched_off == []
    assert "Switched off for a while" in health_remarks(result, off.tag)


@pytest.mark.parametrize(("mean", "is_told"), [(66.5, False), (72.3, True)])
def test_an_empty_account_is_given_only_of_an_unusual_level(mean, is_told):
    difference = make_difference(mean).model_copy(update={"lines": []})
    result = make_result(findings=["kpi_change"], performance=make_performance(mean), difference=difference)
    assert (summarize(result).account is not None) == is_told
