import pytest

from plantrank_reports.digest import Trouble, render_digest
from plantrank_reports.index import IndexEntry, ReportLink, render_index
from plantrank_reports.page.navigation import Navigation
from plantrank_reports.page.notebook import NotebookResult
from plantrank_reports.page.report import render_comparison, render_report
from tests.support.browser import WIDTHS, chromium
from tests.support.needs import program
from tests.support.report_cases import CASES, compared, hostile, worse
from tests.support.results import DAY, END, HOSTILE_NAMES, make_result

OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
TOUCHING_LABELS = """() => [...document.querySelectorAll('.plot, .scale')].flatMap(chart => {
    const labels = [...chart.querySelectorAll('span')];
    return labels.flatMap((one, i) => labels.slice(i + 1).filter(other => {
        const a = one.getBoundingClientRect(), b = other.getBoundingClientRect();
        return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    }).map(other => [one.textContent, other.textContent]));
})"""


def crowded_email():
    results = [case()[0].model_copy(update={"kpi": name}) for name, case in CASES.items()]
    failures = [Trouble(f"{name}{i}", name) for name in HOSTILE_NAMES for i in range(14)]
    return render_digest(results, failures).html


def index():
    links = [ReportLink(END - i * DAY / 2, "#", "stable", i % 3) for i in range(90)]
    return render_index([IndexEntry(hostile()[0], links)], END, "UTC")


PAGES = {name: lambda case=case: render_report(*case()) for name, case in CASES.items()} | {
    "comparison": lambda: render_comparison(*compared()),
    "email": crowded_email,
    "index": index,
}


@pytest.fixture(scope="module")
def browser():
    with chromium(program("chromium")) as started:
        yield started


@pytest.fixture
def page(browser):
    # Without the pages' own security policy, so that a stray request would show.
    opened = browser.new_page(offline=True, bypass_csp=True)
    yield opened
    opened.close()


@pytest.mark.parametrize("name", PAGES)
def test_a_page_asks_for_nothing_and_fits_the_screen(name, page, tmp_path):
    path = tmp_path / "page.html"
    path.write_text(PAGES[name](), encoding="utf-8")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    for width in WIDTHS.values():
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate(OVERFLOW) == 0
        assert page.evaluate(TOUCHING_LABELS) == []
    assert requests == [path.as_uri()]
    assert page.evaluate("document.scripts.length + document.images.length") == 0


def test_the_first_screen_holds_the_kpi_the_findings_the_leaders_and_the_trials(page):
    page.set_viewport_size({"width": 1366, "height": 900})
    page.set_content(render_report(*worse(), Navigation("index.html")))
    for part in (".kpi", ".headlines", ".leader", ".trials"):
        assert page.locator(part).last.evaluate("part => part.getBoundingClientRect().bottom") <= 900


@pytest.mark.parametrize("html", [lambda: render_report(*worse(), Navigation("a", "b", "c")), index])
def test_links_are_large_enough_to_tap(html, page):
    page.set_viewport_size({"width": WIDTHS["phone"], "height": 700})
    page.set_content(html())
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    sides = "links => links.map(link => Math.min(link.offsetWidth, link.offsetHeight))"
    assert min(page.locator("a, summary").evaluate_all(sides)) >= 44


def test_a_result_shows_in_a_notebook_without_restyling_it(page):
    style = "cell => getComputedStyle(cell).font + getComputedStyle(document.body).margin"
    page.set_content("<h1>Notebook</h1><div></div>")
    before = page.locator("h1").evaluate(style)
    output = NotebookResult(**dict(make_result(names=HOSTILE_NAMES)))._repr_html_()
    page.locator("div").evaluate("(cell, output) => cell.innerHTML = output", output)
    assert page.frame_locator("iframe").locator(".leader b").first.inner_text() == HOSTILE_NAMES[0]
    assert page.locator("h1").evaluate(style) == before
