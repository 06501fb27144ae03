import re
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantrank_reports.digest import render_digest
from plantrank_reports.formats import plain
from plantrank_reports.index import IndexEntry, ReportLink, render_index
from plantrank_reports.narrative.sentences import finding_status
from plantrank_reports.page.grids import fusion_grid, rank_grid
from plantrank_reports.page.report import render_comparison, render_report
from plantrank_reports.page.timeline import shares_timeline
from plantrank_reports.result import Period, Result, Suspect, Trace
from tests.support import report_cases
from tests.support.markup import Page
from tests.support.results import (
    DAY,
    END,
    HOSTILE_NAMES,
    KINDS,
    make_finding,
    make_history,
    make_performance,
    make_result,
)


def page_of(result, history=()):
    return Page(render_report(result, history))


def test_findings_come_first_and_each_has_its_plot():
    result, history = report_cases.drifting()
    html = render_report(result, history)
    cards = [Page(part.split("</article>")[0]) for part in html.split('<article class="card alert"')[1:]]
    for card, finding in zip(cards, [result.findings[i] for i in (3, 1, 2, 0)], strict=True):
        assert f"{finding.headline} {finding.detail} What to do: {finding.advice}" in card.text
        assert f"plantrank acknowledge {finding.id}" in card.text
        assert "figure" in card.tags
        assert ("rebaseline --kpi nox" in card.text) == (finding.kind in ("kpi_shift", "ranking_drift"))
    assert "was -1.8, and is -7.4 mg/m³ (-8.6 to -6.2)" in cards[2].attributes("aria-label")[0]
    headings = [
        "Findings",
        "The ranking",
        "The evidence",
        "Shares over time",
        "Data health",
        "Do the models agree?",
    ]
    assert sorted(headings, key=lambda heading: html.index(f"<h2>{heading}")) == headings


def test_an_open_finding_is_dated_by_its_beginning_alone():
    text = page_of(make_result(findings=[make_finding("kpi_shift", "open")])).text
    assert "Began 20 Mar 2026" in text and "26 Mar" not in text


def test_a_leading_tag_has_its_evidence():
    page = page_of(make_result())
    assert "The same direction in 11 of 12 earlier windows." in page.text
    assert "Air temperature (°C), moved 2 h later" in page.text
    assert {"line scatter", "band likely", "line overlay"} <= set(page.attributes("class"))


def test_a_curve_is_not_called_a_tags_own_where_the_data_cannot_tell():
    effect = make_result().effects["TT301"].model_copy(update={"own": None})
    assert "Other tags held equal" not in page_of(make_result(effects={"TT301": effect})).text


def test_a_ranking_that_rests_on_one_tag_says_so_above_the_leaders():
    suspect = Suspect(kind="consequence", tags=["TT301"], message="Without it, the other tags explain 4%.")
    text = page_of(make_result(suspects=[suspect])).text
    assert text.index(suspect.message) < text.index("What moves with")


def test_events_and_what_the_baseline_leaves_out_are_listed():
    text = page_of(report_cases.worse()[0]).text
    assert "Switched off for 66 h from 20 Mar 2026; those rows are kept." in text
    assert "Left out of it: 29 Dec 2025 to 5 Jan 2026." in text


def test_the_page_says_what_was_left_out_and_how_to_reproduce_it():
    text = page_of(make_result()).text
    assert "Fuel selector HS001 100% Left out: it never changed." in text
    assert "plantrank 0.1.0" in text
    assert "random_state = 0" in text
    assert text.count("associations") == 1


def test_every_chart_has_a_text_alternative():
    page = page_of(*report_cases.drifting())
    labels = [attrs["aria-label"] for _, attrs in page.elements if attrs.get("role") == "img"]
    assert "27%, likely 24% to 30%; was 11%" in labels
    assert any(label.startswith("NOx (mg/m³), 1 Mar to 28 Mar 2026: between") for label in labels)
    assert all("aria-hidden" in attrs or attrs["aria-label"] for tag, attrs in page.elements if tag == "svg")


@pytest.mark.parametrize("status", ["weak_model", "no_data"])
def test_without_a_sound_model_nothing_is_ranked(status):
    result = make_result(findings=["ranking_drift"], repeats=5, reason="Because of this.")
    page = page_of(result.model_copy(update={"ranking_status": status}), make_history(result, 5))
    assert "Because of this." in page.text
    assert not {"row", "leader", "whole evidence", "heat upright", "heat"} & set(page.attributes("class"))
    assert not any(words in page.text for words in ("Shares over time", "Trust", "VIF", "Shapley"))


def test_known_findings_are_quiet():
    findings = [make_finding("instrument", "resolved"), make_finding("kpi_shift", "open", acknowledged=True)]
    text = page_of(make_result(findings=findings)).text
    assert "Resolved Steam injection" in text
    assert "Acknowledged NOx is 11" in text
    assert "Needs a look" not in text
    assert "plantrank acknowledge" not in text


def test_models_that_disagree_get_a_heat_map_but_no_order():
    result, _ = report_cases.disagreeing()
    text = page_of(result).text
    assert "The models disagree" in text
    assert "Neural network (it failed to learn)" in text
    assert "Several models combined" not in text
    labels = [label for label, _ in fusion_grid(result).rows]
    assert labels == sorted(labels)
    assert rank_grid(result) is None


def test_a_study_shows_box_plots_and_compares_the_measures():
    result, _ = report_cases.study()
    page = page_of(result)
    assert page.attributes("class").count("box") == 8
    assert "confirmed: won 19 of 20" in page.text
    grid = rank_grid(result)
    assert grid.columns == ["SVIM", "ASVIM", "Fused", "PVIM", "IVIM", "Boruta"]
    assert [cell.text for cell in dict(grid.rows)["Air pressure"]] == ["7", "8", "7", "7", "7", "7"]


def test_a_weak_window_leaves_a_gap_in_the_shares():
    result = make_result(findings=["ranking_drift"])
    history = make_history(result, 3)
    history[1] = history[1].model_copy(update={"ranking_status": "weak_model"})
    timeline = shares_timeline(result, history)
    assert [share is None for _, share in timeline.chart.lines[0].points] == [False, True, False, False]
    assert timeline.events == [("A", "29 Mar 2026", result.findings[0].headline)]


@pytest.mark.parametrize("values", [[], [None], [5.0], [0.0, 0.0], [1e300, -1e300], [1e-300, 2e-300]])
def test_any_trace_can_be_drawn(values):
    trace = Trace(tag="AT900", times=[END - DAY * (i + 1) for i in range(len(values))][::-1], values=values)
    assert ("NOx in this period" in page_of(make_result(trace=trace)).text) == (values not in ([], [None]))


LEVELS = st.floats(-1e12, 1e12, allow_subnormal=False).map(lambda level: round(level, 12))


@settings(max_examples=25, deadline=None)
@given(st.lists(st.none() | LEVELS, max_size=30), LEVELS, LEVELS)
def test_any_trend_and_limit_can_be_told(values, usual, limit):
    trend = Trace(tag="AT900", times=[END - DAY * (i + 1) for i in range(len(values))][::-1], values=values)
    did = make_performance(72.3, trend=trend, usual=usual, low=usual, high=usual, low_limit=limit)
    result = make_result(performance=did, effects={}, trace=None)
    for html in (render_report(result), render_digest([result]).html):
        assert "NOx averaged" in html and not re.search(r"\b(nan|inf|None)\b", Page(html).text)


def test_the_barest_result_renders():
    assert "No data" in page_of(Result(kpi="k", target="y", rows=0, ranking_status="no_data")).text


def test_hostile_names_stay_text():
    result, history = report_cases.hostile()
    link = ReportLink(END, 'a"><script>', "drift", 1)
    for html in (render_report(result, history), render_comparison(result, result)):
        page = Page(html)
        assert not {"script", "img"} & page.tags
        assert all(plain(name) in page.text for name in HOSTILE_NAMES)
    index = Page(render_index([IndexEntry(result, [link])], END, "UTC"))
    assert not {"script", "img"} & index.tags
    assert link.href in index.attributes("href")


@settings(max_examples=10)
@given(st.text(min_size=1, max_size=40))
def test_no_name_changes_the_pages_structure(name):
    usual, odd = (page_of(make_result(findings=KINDS, names=[one])) for one in ("usual", f"x{name}"))
    assert [tag for tag, _ in odd.elements] == [tag for tag, _ in usual.elements]


def test_a_huge_and_troubled_kpi_stays_under_a_megabyte():
    names = [f"Plant/Area 12/소성로 3/Instrument {i}/Process value" for i in range(200)]
    faults = [make_finding("instrument", id=str(i)) for i in range(200)]
    stops = [
        Period(start=END - timedelta(minutes=2 * i + 1), end=END - timedelta(minutes=2 * i))
        for i in range(5000)
    ]
    result = make_result(n_tags=200, names=names, findings=[*faults, *KINDS], repeats=20, stops=stops)
    history = make_history(result, 365)
    everything = dict.fromkeys(["svim", "pvim", "ivim", "boruta"], result.measures["asvim"]) | result.measures
    result = result.model_copy(update={"measures": everything, "measure_r2": dict.fromkeys(everything, 0.7)})
    assert len(render_report(result, history).encode()) < 1_000_000


def test_a_comparison_leads_with_the_difference():
    text = Page(render_comparison(*report_cases.compared())).text
    assert "Before: 31 Dec 2025 to 27 Jan 2026" in text
    assert text.index("NOx fell from 66.4 to 60.2") < text.index("accounts for -5.0") < text.index("Findings")
    assert "plantrank acknowledge" not in text


def test_a_comparison_does_not_rank_a_weak_earlier_period():
    before = make_result(end=END - 60 * DAY, status="weak_model")
    page = Page(render_comparison(before, make_result()))
    assert before.reason in page.text
    assert "earlier" not in page.attributes("class")


def test_the_index_puts_the_worst_first_and_links_every_report():
    links = [ReportLink(END - i * DAY, f"nox/{i}.html", "stable", int(i == 2)) for i in (40, 2, 0)]
    entries = [IndexEntry(make_result("calm"), []), IndexEntry(make_result(findings=["kpi_shift"]), links)]
    page = Page(render_index(entries, END, "Asia/Seoul"))
    assert page.text.index("Needs a look") < page.text.index("All is well")
    assert page.attributes("href")[1:] == [f"nox/{i}.html" for i in (0, 0, 2, 40)]
    assert "Mar 2026 29 27 ! Feb 2026 17" in page.text


@pytest.mark.parametrize(
    ("kind", "name"),
    [("kpi_shift", "KPI shift"), ("ranking_drift", "Ranking drift"), ("kpi_noise", "KPI noise")],
)
def test_a_kind_of_finding_is_named_with_no_list_to_extend(kind, name):
    finding = make_finding().model_copy(update={"kind": kind, "raised": None})
    assert finding_status(finding, "UTC") == name
