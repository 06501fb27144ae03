"""The pages, `status`, the metrics and the mail all show the store as it is now."""

from urllib.parse import unquote

import pytest

from plantrank.publish.status import scrape
from plantrank.runs import runner
from plantrank.store.store import open_store
from tests.support.markup import Page
from tests.support.small_site import KPI, Site, day, text_of

TODAY = 40
DAILY, ALERTS = "process@plant.example", "manager@plant.example"


@pytest.fixture
def site(tmp_path, smtp_server, clock):
    clock.move_to(day(TODAY + 0.25))
    return Site(tmp_path, days=TODAY, email=smtp_server.settings(alerts_to=[ALERTS]))


def page(site, name="index.html"):
    return Page((site.folder / "state" / "reports" / name).read_text(encoding="utf-8"))


def views(site, cli):
    """The index, the latest report, `status` and the metrics."""
    latest = max(site.folder.glob("state/reports/energy/*.html"))
    with open_store(site.config) as store:
        metrics = scrape(site.config, store)
    return [page(site).text, page(site, latest).text, cli("status", "-c", site.path).out, metrics]


def all_say(label, texts):
    return all(label in text and (label == "All is well" or "All is well" not in text) for text in texts)


def test_a_stale_or_failed_kpi_is_nowhere_called_well(site, cli, clock, smtp_server):
    printed = cli("run", "-c", site.path).out
    assert all_say("All is well", [*views(site, cli), printed, smtp_server.messages[-1]["Subject"]])
    assert "as of 10 Feb 2024 06:00 (UTC)" in page(site).text

    clock.move_to(day(TODAY + 1.25))
    for at in ([], ["--at", "2024-02-10"], ["--at", "2024-02-01"]):
        assert "All is well" not in cli("run", "-c", site.path, *at).out
        assert all_say("No data", [*views(site, cli), smtp_server.messages[-1]["Subject"]])
    assert len(smtp_server.messages_to(ALERTS)) == 1

    site.sql("ALTER TABLE history RENAME TO gone")
    clock.move_to(day(TODAY + 2.25))
    cli("run", "-c", site.path)
    assert all_say("Run failed", [*views(site, cli), smtp_server.messages[-1]["Subject"]])

    site.sql("ALTER TABLE gone RENAME TO history")
    site.record(TODAY, TODAY + 2)
    cli("run", "-c", site.path)
    assert all_say("All is well", views(site, cli))


def test_a_kpi_that_is_no_longer_run_goes_out_of_date(site, cli, clock):
    runner.run(site.config)
    for days, label in ((1.9, "All is well"), (2.5, "Out of date")):
        clock.move_to(day(TODAY + days))
        assert all_say(label, views(site, cli)[2:])


def test_the_index_lists_a_kpi_that_never_succeeded(site):
    site.configure(kpis={"typo": KPI | {"target": "enrgy"}, "later": KPI})
    runner.run(site.config, kpis=["typo"])
    said = ["Run failed typo", "enrgy", "No result yet later"]
    assert sorted(said, key=page(site).text.index) == said


@pytest.mark.parametrize("decision", ["acknowledge", "rebaseline"])
def test_a_decision_shows_at_once(site, cli, decision):
    site.set("air = 21.5" if decision == "acknowledge" else "energy = energy + 60", TODAY - 8, TODAY)
    runner.backfill(site.config, day(TODAY - 8), day(TODAY))
    assert all_say("Needs a look", views(site, cli))
    ids = [found.id for found in site.stored()[-1].active_findings]
    for arguments in [[one] for one in ids] if decision == "acknowledge" else [[]]:
        assert cli(decision, *arguments, "-c", site.path).status == 0
    assert all_say("Acknowledged", views(site, cli))
    assert "Needs a look" not in "".join(
        [*views(site, cli), page(site, "energy/2024-02-09T000000Z.html").text]
    )


def test_rebaseline_says_that_the_next_run_has_no_baseline(site, cli):
    assert runner.run(site.config, day(TODAY - 1)).results[0].baseline
    assert "until it holds four weeks" in cli("rebaseline", "-c", site.path).out
    assert runner.run(site.config).results[0].ranking_status == "no_baseline"


def test_every_stored_window_has_a_report_that_links_to_its_neighbours(site, smtp_server):
    runner.backfill(site.config, day(TODAY - 1), day(TODAY))
    runner.backfill(site.config, day(10), day(11))
    names = [f"2024-{date}T000000Z.html" for date in ("01-11", "01-12", "02-09", "02-10")]
    assert {unquote(href) for href in page(site).attributes("href")[1:]} == {f"energy/{one}" for one in names}
    for at, name in enumerate(names):
        links = page(site, f"energy/{name}").attributes("href")[1:]
        assert links == ["../index.html", *names[max(at - 1, 0) : at], *names[at + 1 : at + 2]]
    assert smtp_server.received == []
    (site.folder / "state" / "reports" / "energy" / names[1]).unlink()
    runner.run(site.config)
    assert page(site, f"energy/{names[1]}").text


def test_a_report_that_retention_removed_is_written_on_request(site, cli, smtp_server):
    site.configure(retention="5d")
    runner.backfill(site.config, day(TODAY - 7), day(TODAY - 6))
    runner.backfill(site.config, day(TODAY), day(TODAY))
    assert len(list(site.folder.glob("state/reports/energy/*"))) == 1
    printed = cli("report", "-c", site.path, "--at", "2024-02-03").out
    assert "30 Jan to 2 Feb 2024" in page(site, printed.removeprefix("Report: ").strip()).text
    assert cli("report", "-c", site.path, "--at", "2024-01-03").status == 1
    assert smtp_server.received == []


def test_a_mail_about_an_old_window_says_so_and_alerts_nobody(site, smtp_server):
    site.set("air = 21.5", 20, 26)
    runner.run(site.config)
    for number in (25, 35):
        runner.run(site.config, day(number))
    today, faulty, quiet = smtp_server.messages_to(DAILY)
    assert (
        faulty["Subject"].strip().startswith("Old window, 22 Jan to 25 Jan 2024 (UTC): ")
        and "air" in faulty["Subject"]
    )
    assert quiet["Subject"].strip() == "Old window, 1 Feb to 4 Feb 2024 (UTC): energy; no new findings"
    assert "Old" not in today["Subject"] and "All is well" not in quiet["Subject"] + text_of(quiet)
    assert smtp_server.messages_to(ALERTS) == []


def test_check_tries_each_recipient(site, cli, smtp_server):
    smtp_server.refuse = {ALERTS: "550 5.7.64 Relay access denied", DAILY: "451 greylisted"}
    checked = cli("check", "-c", site.path)
    assert (checked.status, smtp_server.received) == (1, [])
    assert f"FAILED  mail to {ALERTS}: the server answered 550 5.7.64" in checked.out
    assert f"warning mail to {DAILY}" in checked.out
