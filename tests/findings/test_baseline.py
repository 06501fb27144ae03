from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from plantrank.config.kpi import KpiSettings
from plantrank.findings.baseline import BaselineCalendar, BaselineMemory
from plantrank_reports.result import Period
from tests.support.plants import START, day
from tests.support.watching import CLOCK


def days_of(memory, first_sample, before, **settings):
    calendar = BaselineCalendar(
        KpiSettings.model_validate({"target": "kpi", "window": "28d"} | settings), CLOCK
    )
    spans = calendar.windows(memory, day(first_sample), day(before))
    return [((span.start - START).days, (span.end - START).days) for span in spans]


def test_a_first_run_looks_back_a_year_and_then_stays():
    memory = BaselineMemory(anchor=day(1000))
    spans = days_of(memory, 0, 1000)
    assert (spans[0][0], spans[-1][1], len(spans)) == (1000 - 364, 1000, 13)
    assert days_of(memory, 0, 2000) == spans


def test_a_short_history_grows_by_whole_windows_until_it_spans_a_year():
    memory = BaselineMemory(anchor=day(40))
    assert days_of(memory, 0, 40) == days_of(memory, 0, 67) == [(0, 12), (12, 40)]
    assert days_of(memory, 0, 68) == [(0, 12), (12, 40), (40, 68)]
    assert days_of(memory, 0, 900)[-1] == (320, 348)


def test_windows_that_raised_something_are_not_taken_in():
    memory = BaselineMemory(anchor=day(28))
    for first in (60, 61, 62):
        memory = memory.with_trouble(Period(start=day(first), end=day(first + 28)))
    assert len(memory.troubles) == 1
    assert days_of(memory, 0, 140) == [(0, 28), (28, 56), (112, 140)]


def test_a_configured_baseline_holds_until_a_rebaseline_and_again_once_it_is_edited():
    period = {"from": day(0), "to": day(60)}
    assert days_of(BaselineMemory(anchor=day(300)), 0, 300, baseline=period) == [(0, 4), (4, 32), (32, 60)]
    key = KpiSettings.model_validate({"target": "kpi", "baseline": period}).baseline.model_dump_json()
    accepted = BaselineMemory(anchor=day(300), rebaselined=day(310), overrides=key)
    assert days_of(accepted, 0, 330, baseline=period) == [(300, 328)]
    assert days_of(accepted, 0, 330, baseline=period | {"to": day(28)}) == [(0, 28)]


@given(
    st.integers(0, 500),
    st.integers(0, 500),
    st.integers(0, 900),
    st.sampled_from(["1d", "14d", "90d"]),
    st.booleans(),
)
def test_windows_overlap_neither_each_other_nor_the_one_judged(first, anchor, later, window, configured):
    settings = {"baseline": {"from": day(100), "to": day(700)}} if configured else {}
    spans = days_of(BaselineMemory(anchor=day(anchor)), first, anchor + later, window=window, **settings)
    assert len(spans) <= 27
    assert all(first <= start < end <= anchor + later for start, end in spans)
    assert all(one[1] <= other[0] for one, other in pairwise(spans))
