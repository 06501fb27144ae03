from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from plantrank.config.kpi import KpiSettings
from plantrank.findings.baseline import BaselineCalendar, BaselineMemory
from plantrank_reports.result import Period
from tests.support.plants import START, day
from tests.support.watching import CLOCK


def days_of(memory, first_sample, end, judged=None, **settings):
    calendar = BaselineCalendar(KpiSettings.model_validate({"target": "kpi"} | settings), CLOCK)
    periods = calendar.periods(memory, day(first_sample), day(end), day(judged or end - 1))
    return [((period.start - START).days, (period.end - START).days) for period in periods]


def test_a_first_run_looks_back_a_year_and_then_stays():
    memory = BaselineMemory(anchor=day(1000))
    assert days_of(memory, 0, 1028) == days_of(memory, 0, 2000) == [(1000 - 364, 1000)]


def test_a_short_history_is_a_baseline_after_four_weeks_and_grows_until_it_spans_a_year():
    memory = BaselineMemory(anchor=day(0))
    assert days_of(memory, 0, 29) == days_of(memory, 0, 56) == [(0, 28)]
    assert days_of(memory, 0, 57) == [(0, 42)]
    assert days_of(memory, 0, 900) == [(0, 364)]


def test_days_that_raised_something_or_were_never_judged_are_not_taken_in():
    memory = BaselineMemory(anchor=day(0), troubles=[Period(start=day(60), end=day(90))])
    assert days_of(memory, 0, 160) == [(0, 60), (90, 140)]
    assert days_of(memory, 0, 160, judged=58) == [(0, 42)]


def test_a_configured_baseline_holds_until_a_rebaseline_and_again_once_it_is_edited():
    period = {"from": day(0), "to": day(60)}
    assert days_of(BaselineMemory(anchor=day(300)), 0, 330, baseline=period) == [(0, 60)]
    as_released = '{"start":"2021-01-04T00:00:00Z","end":"2021-03-05T00:00:00Z"}'
    accepted = BaselineMemory(anchor=day(300), rebaselined=day(310), overrides=as_released)
    assert days_of(accepted, 0, 330, baseline=period) == [(300, 328)]
    assert days_of(accepted, 0, 330, baseline=period | {"to": day(28)}) == [(0, 28)]


@given(
    st.integers(0, 500),
    st.integers(0, 500),
    st.integers(1, 900),
    st.sampled_from(["1d", "14d", "90d"]),
    st.booleans(),
)
def test_a_baseline_lies_within_the_data_and_ends_before_the_window_does(
    first, anchor, later, window, configured
):
    given = {"except": [[day(200), day(210)]]} | ({"from": day(100), "to": day(700)} if configured else {})
    periods = days_of(
        BaselineMemory(anchor=day(anchor)), first, anchor + later, window=window, baseline=given
    )
    assert all(first <= start <= end < anchor + later for start, end in periods)
    assert all(end <= 200 or start >= 210 for start, end in periods)
    assert all(one[1] < other[0] for one, other in pairwise(periods))


@given(st.integers(0, 100), st.integers(1, 400))
def test_a_baseline_never_shrinks(anchor, later):
    memory = BaselineMemory(anchor=day(anchor))
    today, tomorrow = (days_of(memory, 0, anchor + later + days) or [(0, 0)] for days in (0, 1))
    assert today[-1][1] <= tomorrow[-1][1]
