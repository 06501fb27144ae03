import pytest

from plantrank_reports.narrative.ranking import set_label
from plantrank_reports.narrative.splits import splits_of
from plantrank_reports.narrative.summary import summarize
from plantrank_reports.result import Effect
from tests.support import report_cases
from tests.support.results import make_estimate, make_result

OBSERVED = "NOx averaged 71.0 mg/m³ where this was at most 8.125 °C, and 62.2 where it was at least 24 °C."


def remark(result=None, **changes):
    y = changes.setdefault("y", [72, 70, 66, 63, 61])
    fields = {"tag": "TT301", "x": [0, 8, 16, 24, 32], "observed": y, "rows": [100] * len(y)}
    fields |= {"low_x": 8.125, "high_x": 24, "low_y": 71.04, "high_y": 62.2}
    effect = Effect(**fields | changes)
    result = (result or make_result()).model_copy(update={"effects": {"TT301": effect}, "timing": {}})
    return summarize(result).leaders[0].remark


@pytest.mark.parametrize(
    ("own", "said"),
    [
        (make_estimate(-7.1, 0.9), "Of that fall, 7.1 (6.2 to 8.0) is its own."),
        (make_estimate(-9.5, 0.9), "With the other tags held equal, the fall is 9.5 (8.6 to 10.4)."),
        (make_estimate(-0.3, 0.9), "Its own part of that may be nothing: -0.3 (-1.2 to +0.6)."),
        (
            make_estimate(2.1, 0.9),
            "With the other tags held equal it goes the other way, +2.1 (+1.2 "
            "to +3.0). Test that before you act on it.",
        ),
        (make_estimate(-1.62, 0.04), "Of that fall, 1.62 (1.58 to 1.66) is its own."),
        (None, "The data cannot tell how much of that is its own."),
    ],
)
def test_the_observed_levels_come_first_and_then_the_tags_own_part(own, said):
    assert remark(own=own) == f"{OBSERVED} {said}"


def test_a_direction_that_earlier_windows_do_not_bear_out_is_told_at_the_top():
    assert remark(same_direction=(1, 5)).endswith("The same direction in only 1 of 5 earlier windows.")
    assert "direction" not in remark(same_direction=(4, 5))


def test_a_hump_between_the_quoted_levels_is_not_hidden():
    points = [(0, 60), (1, 90)]
    assert "In between, its average goes up to 90.0." in remark(y=[72, 70, 90, 63, 61], points=points)
    assert "In between" not in remark(y=[72, 70, 73, 63, 61], points=points)


def test_the_shift_in_time_is_part_of_the_condition():
    assert "where this, 2 h earlier, was at most 8.125 °C" in remark(shifted=8)
    assert "where this, 10 h 45 min earlier," in remark(shifted=43)


@pytest.mark.parametrize(
    ("y", "band", "rows", "optimum"),
    [
        ([66, 64, 61, 64, 66], 1, [100] * 5, "is lowest near 16 °C."),
        ([61, 66, 64, 62, 61], 1, [100] * 5, "is highest near 8 °C."),
        ([66, 64, 61, 64, 66], 3, [100] * 5, None),  # not clear of the band
        ([90, 61, 63, 65, 67], 0.1, [4, 100, 100, 100, 100], None),  # a few rows of a shutdown
        ([40, 60, 70, 71, 70], 0.1, [100] * 5, None),  # a plateau
    ],
)
def test_only_a_clear_inner_optimum_reads_like_a_setpoint(y, band, rows, optimum):
    edges = {"y_low": [one - band for one in y], "y_high": [one + band for one in y]}
    said = remark(y=y, rows=rows, own=make_estimate(-1, 0.5), **edges)
    assert said.endswith(optimum) if optimum else "near" not in said


def test_an_effect_that_differs_by_grade_has_no_pooled_figure_or_optimum():
    result, y = report_cases.by_grade()[0], [66, 64, 61, 64, 66]
    said = remark(result, y=y, y_low=y, y_high=y, own=make_estimate(-1, 0.5), differs_by="FUEL")
    assert said == (
        f"{OBSERVED} Its own effect changes sign with Fuel: a move from 12 to 20 °C gives "
        "+3.1 (+2.0 to +4.2) for “Oil” and -9.4 (-10.5 to -8.3) for “Gas”."
    )
    (split,) = splits_of(result)
    assert [state.leaders for state in split.states] == [
        "Air temperature 30% and Air humidity 10%",
        "Air temperature 30%",
    ]


def test_a_rare_state_is_not_quoted():
    states = {"x": ["Trip", "Low", "High"], "y": [3, 61, 70], "own": make_estimate(67, 9)}
    said = remark(rows=[3, 500, 500], **states)
    assert said == "NOx averaged 61 mg/m³ where this was “Low”, and 70 where it was “High”."
    assert remark(rows=[300, 500, 500], **states).endswith("Of that rise, 67 (58 to 76) is its own.")


def test_a_kpi_with_states_is_told_in_percent():
    said = remark(
        make_result(target_state="off spec"), low_y=0.05, high_y=0.314, own=make_estimate(0.2, 0.03)
    )
    assert said.startswith("The share of “off spec” averaged 5.0% where")
    assert said.endswith("Of that rise, 20 (17 to 23) is its own.")


def test_what_the_first_version_modelled_is_not_called_observed():
    said = summarize(report_cases.released()[0]).leaders[0].remark
    assert said.startswith("In the model, NOx goes from 72.0 to 60.8 mg/m³")


def with_states(own, how="sign", names=("Gas", "Oil"), **changes):
    """The case by grade, with these effects of TT301."""
    result = report_cases.by_grade()[0]
    split, like = result.splits["FUEL"], result.splits["FUEL"].states["Gas"]
    states = {
        name: like.model_copy(update={"own": {"MT302": like.own["MT302"], "TT301": make_estimate(one, 1)}})
        for name, one in zip(names, own, strict=True)
    }
    split = split.model_copy(update={"states": states, "differing": {"TT301": how} if how else {}})
    return result.model_copy(update={"splits": {"FUEL": split}} | changes)


def test_effects_by_state_come_in_the_order_of_the_ranking():
    (split,) = splits_of(with_states((3, 3), None))
    assert [effect.title.split(" from ")[0] for effect in split.effects] == [
        "Air temperature",
        "Air humidity",
    ]


def test_linked_tags_are_one_line_in_each_state_too():
    (split,) = splits_of(with_states((3, 3), None, linked=[["TT301", "MT302"]]))
    assert split.states[0].leaders == "Air temperature and Air humidity (linked) 40%"
    assert [effect.linked for effect in split.effects] == [True]


@pytest.mark.parametrize("names", [("Monday", "Friday", "Sunday"), ("2", "9", "10"), ("A", "B", "C")])
def test_states_come_in_their_natural_order(names):
    (split,) = splits_of(with_states((1, 2, 3), names=names[::-1]))
    assert tuple(state.name for state in split.states) == names


def test_linked_tags_are_told_through_one_that_has_a_role():
    result = make_result(linked=[["TT301", "MT302"]])
    roles = {tag: one.model_copy(update={"role": None}) for tag, one in result.tags.items()}
    assert "where Air temperature" in summarize(result.model_copy(update={"tags": roles})).leaders[0].remark
    roles["MT302"] = roles["MT302"].model_copy(update={"role": "disturbance"})
    assert "where Air humidity" in summarize(result.model_copy(update={"tags": roles})).leaders[0].remark


@pytest.mark.parametrize(("value", "said"), [(2, "is the other way, +2.0"), (-2, "together is -2.0")])
def test_linked_tags_that_act_against_the_observed_levels_say_so(value, said):
    assert said in remark(linked_own=make_estimate(value, 0.5))


def test_a_shortened_list_of_linked_tags_names_the_one_that_speaks_for_them():
    result = make_result(n_tags=20)
    silent = [player for player in result.players if player not in result.effects]
    assert set_label(result, [*silent, "TT301"]).startswith("Air temperature, ")
