from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest

from plantrank_reports.digest import Trouble, render_digest
from plantrank_reports.formats import plain
from plantrank_reports.narrative.verdict import Standing
from tests.support import report_cases
from tests.support.markup import Page
from tests.support.results import DAY, END, HOSTILE_NAMES, KINDS, make_finding, make_performance, make_result

FAILED = [Trouble("steam", "the historian refused the connection")]
UNFAMILIAR = make_result().baseline.model_copy(update={"judged": 0.1})


@pytest.mark.parametrize(
    ("results", "failures", "subject"),
    [
        ([{}], [], "All is well: a"),
        ([{}, {}, {}], [], "All is well: 3 KPIs"),
        ([{}, {"findings": ["kpi_shift"]}], [], "NOx is 11 mg/m³ lower than expected [b]"),
        (
            [
                {"findings": ["ranking_drift"]},
                {"findings": ["kpi_shift", make_finding("instrument", "open")]},
            ],
            FAILED,
            "NOx is 11 mg/m³ lower than expected [b] + 2 more findings (1 new); run failed for steam",
        ),
        (
            [
                {"findings": ["instrument"]},
                {"findings": [make_finding("kpi_change", "open"), make_finding("kpi_shift", "open")]},
            ],
            [],
            "NOx rose to 72.3 mg/m³, mostly with Air temperature [b] + 2 more findings (1 new)",
        ),
        (
            [{"findings": ["instrument"], "performance": make_performance(72.3)}],
            [],
            "Worse than usual: a (72.3 mg/m³, usually 66.4); Steam injection has been frozen for 4 days [a]",
        ),
        (
            [{}, {"performance": make_performance(60.2)}],
            [],
            "Better than usual: b (60.2 mg/m³, usually 66.4)",
        ),
        (
            [{"status": "weak_model", "performance": make_performance(72.3)}],
            [],
            "Worse than usual: a (72.3 mg/m³, usually 66.4); no new findings",
        ),
        ([{}], FAILED, "Run failed: steam"),
        ([{"status": "no_data"}], [], "No data: a; no new findings"),
        ([{"status": "weak_model"}], [], "No ranking: a; no new findings"),
        ([{"status": "no_baseline"}], [], "No baseline: a; no new findings"),
        ([{"baseline": UNFAMILIAR}], [], "New conditions: a; no new findings"),
        ([{"status": "drift"}], [], "Ranking unsettled: a; no new findings"),
        ([{}, {"status": "weak_model"}], [], "No ranking: b; no new findings"),
        ([{"findings": [make_finding(acknowledged=True)]}], [], "Acknowledged: a; no new findings"),
        ([{"findings": [make_finding(state="resolved")]}], [], "All is well: a"),
    ],
)
def test_subjects(results, failures, subject):
    made = [make_result(kpi, **changes) for kpi, changes in zip("abc", results, strict=False)]
    assert render_digest(made, failures, new_in(made)).subject == subject


def new_in(results):
    return {found.id for result in results for found in result.findings if found.state == "new"}


def both_parts(digest):
    return digest.text, Page(digest.html).text


def test_both_parts_open_with_the_kpi_and_go_on_to_the_findings_the_leaders_and_the_trials():
    result = report_cases.worse()[0]
    said = [
        "NOx averaged 72.3 mg/m³ on 28 Mar 2026",
        "Last 28 days, 63.3 to 72.8",
        result.difference.lines[0].sentence,
        "Tags that moved most",
        "Steam injection was off for 66 h",
        result.findings[0].message,
        "plantrank acknowledge 4c41f7",
        "What moves with NOx",
        "acts about 2 h later",
        "only follows NOx",
        result.trials[0].command,
        "Trust: moderate.",
    ]
    for text in both_parts(render_digest([result])):
        assert sorted(said, key=text.index) == said


def test_kpis_come_worst_first():
    results = [
        make_result("k-well"),
        make_result("k-weak", status="weak_model"),
        make_result("k-drift", findings=["ranking_drift"]),
        make_result("k-empty", status="no_data"),
        make_result("k-shift", findings=["kpi_shift"]),
    ]
    order = ["k-shift", "k-drift", "refused the connection", "k-empty", "k-weak", "k-well"]
    for text in both_parts(render_digest(results, FAILED)):
        assert sorted(order, key=text.index) == order


def test_a_kpi_whose_data_has_stopped_is_neither_well_nor_failed():
    stale = [Trouble("nox", "Nothing has come since 3 Mar", Standing.NO_DATA)]
    digest = render_digest([make_result()], stale)
    assert digest.subject == "No data: nox; no new findings"
    for text in both_parts(digest):
        assert "No data. Nothing has come since 3 Mar." in text
        assert "All is well" not in text
    assert render_digest([make_result(findings=["kpi_shift"])], stale).subject.endswith("; no data for nox")


def test_a_weak_model_gives_its_reason_and_names_no_tag():
    result = make_result(status="weak_model")
    for text in both_parts(render_digest([result])):
        assert result.reason in text
        assert 'interval = "1h"' in text
        assert "Air temperature" not in text and "Trust" not in text


def test_long_kpi_names_stay_distinct():
    names = [
        f"Calcination area of the north site, line {line}, specific energy of the kiln" for line in (1, 2)
    ]
    subject = render_digest([make_result(name) for name in names]).subject
    assert "line 1" in subject and "line 2" in subject


def test_a_catch_up_shows_the_latest_window_and_what_was_raised_in_between():
    windows = [
        make_result(end=END, findings=[make_finding("kpi_shift", "open")]),
        make_result(end=END - DAY, findings=["kpi_shift", make_finding("instrument", "resolved")]),
        make_result(end=END - 2 * DAY, findings=["instrument"]),
    ]
    for text in both_parts(render_digest(windows, news=new_in(windows))):
        assert text.count("What moves with") == 1
        assert "1 Mar to 28 Mar 2026" in text
        assert "Raised 27 Mar 2026 and now over: Steam injection" in text
        assert "New. To acknowledge: plantrank acknowledge 2c41f7" in text
    assert (
        render_digest([windows[2], make_result()], news=new_in(windows)).subject
        == "All is well: nox; 1 finding came and went"
    )


def test_the_html_keeps_to_what_outlook_and_gmail_draw():
    page = Page(render_digest([case()[0] for case in (report_cases.hostile, report_cases.calm)], FAILED).html)
    allowed = "html head meta title body table tr td th p b br span code"
    assert page.tags <= set(allowed.split())
    assert not page.attributes("class")
    assert not any(word in style for style in page.attributes("style") for word in ("flex", "grid", "var("))


@pytest.mark.parametrize("n_kpis", [100, 1000])
def test_many_troubled_kpis_stay_under_80_kb(n_kpis):
    result = make_result(findings=KINDS * 4, names=["소성로 출구 온도 <&> " * 9 + str(i) for i in range(8)])
    names = [f"소성로 {i} 에너지" for i in range(n_kpis)]
    digest = render_digest([result.model_copy(update={"kpi": name}) for name in names])
    text = Page(digest.html).text
    assert len(digest.html.encode()) < 80_000
    assert "What moves with" in text
    assert all(name in digest.text for name in names)
    n_missing = sum(name not in text for name in names)
    assert n_missing == 0 if n_kpis == 100 else f"{n_missing} more KPIs did not fit" in text


@pytest.mark.parametrize("name", [*HOSTILE_NAMES[:-1], "=?utf-8?q?a=0ABcc:_b?="])
def test_hostile_names_stay_text(name):
    digest = render_digest([make_result(findings=["ranking_drift"], names=[name])], [Trouble("k", name)])
    message = EmailMessage()
    message["Subject"] = digest.subject
    received = message_from_bytes(message.as_bytes(), policy=policy.default)
    assert received.keys() == ["Subject"]
    assert received["Subject"].strip().startswith(plain(name).replace("=?", "= ?"))
    assert all(text.count(plain(name)) >= 3 for text in both_parts(digest))
