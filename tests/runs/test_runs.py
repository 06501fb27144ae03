"""`run`, `backfill` and the commands around them, through the real pipeline."""

import csv
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import timedelta

import pytest

from plantrank.publish.report_files import folder_name
from plantrank.runs import runner
from plantrank.store.state import place_compile_cache, working_store
from plantrank.store.store import Store, open_store
from tests.support.needs import free_port
from tests.support.small_site import KPI, Site, day, text_of

DAILY, ALERTS = "process@plant.example", "manager@plant.example"


@pytest.fixture
def site(tmp_path, smtp_server):
    return Site(tmp_path / "site", email=smtp_server.settings(alerts_to=[ALERTS]))


def dump(site, *tables):
    with closing(sqlite3.connect(site.folder / "state" / "plantrank.db")) as connection:
        return [connection.execute(f"SELECT * FROM plantrank_{table}").fetchall() for table in tables]


def numbers(results):
    return [(result.end, result.rows, result.measures, result.findings) for result in results]


def test_a_run_stores_reports_and_mails_once(site, smtp_server, cli):
    first = cli("run", "-c", site.path, "--at", "2024-01-09")
    again = cli("run", "-c", site.path, "--at", "2024-01-09", "--json")
    (result,) = site.stored()
    report = site.folder / "state" / "reports" / "energy" / "2024-01-09T000000Z.html"
    assert (first.status, first.err, again.status) == (0, "", 0)
    assert f"Report: {report}\n" in first.out
    assert json.loads(again.out) == result.to_dict()
    assert (result.rows, next(iter(result.measures["asvim"]))) == (96, "feed")
    assert f"energy/{report.name}" in (report.parent.parent / "index.html").read_text("utf-8")
    ((recipient, message),) = smtp_server.received
    (attached,) = message.iter_attachments()
    assert recipient == DAILY
    assert attached.get_content().splitlines() == report.read_text("utf-8").splitlines()


def test_without_a_time_it_takes_the_latest_step_in_the_plants_zone(tmp_path, clock):
    site = Site(tmp_path, timezone="Asia/Seoul")
    clock.move_to(day(8.5))
    (result,) = runner.run(site.config).results
    assert result.end == day(8) - timedelta(hours=9)
    assert dump(site, "notices", "outbox") == [[], []]


def test_a_postgresql_store_gives_the_same_result_and_mail(site, smtp_server, postgresql_url, tmp_path):
    site.configure(store={"url": postgresql_url})
    report = runner.run(site.config, day(4))
    assert (report.problems, len(smtp_server.received)) == ([], 1)
    assert report.results == runner.run(Site(tmp_path / "sqlite").config, day(4)).results != []
    assert not (site.folder / "state" / "plantrank.db").exists()


def unknown_target(site):
    site.configure(kpis={"energy": KPI | {"target": "enrgy"}})


def missing_file(site):
    site.configure(sources={"drops": {"type": "files", "path": "nowhere.csv"}})


def unreachable_database(site):
    url = f"postgresql://reader@127.0.0.1:{free_port()}/plant"
    source = {"type": "sql", "url": url, "table": "history", "time_column": "ts", "timeout": "1s"}
    site.configure(sources={"historian": source})


def constant_target(site):
    site.record(12, 20)
    site.set("energy = 150", 12)


@pytest.mark.parametrize(
    ("spoil", "at", "cause"),
    [
        (unknown_target, "2024-01-10", "enrgy"),
        (missing_file, "2024-01-10", "nowhere.csv"),
        (unreachable_database, "2024-01-10", "historian"),
        (constant_target, "2024-01-20", "energy"),
        (lambda site: None, "2023-06-01", "no usable value"),
        (lambda site: None, "2024-06-01", "the source has samples for 1 Jan 2024"),
        (lambda site: None, "2150-01-01", "in the future"),
    ],
)
def test_a_failure_is_one_message_and_one_record(site, smtp_server, cli, spoil, at, cause):
    runner.run(site.config, day(4))
    before = dump(site, "windows", "findings")
    spoil(site)
    for _ in range(2):
        failed = cli("run", "-c", site.path, "--at", at, "--json")
        assert (failed.status, failed.out) == (2 if spoil is unknown_target else 1, "")
        assert failed.err.count("\n") == 1 and cause in failed.err
    assert dump(site, "windows", "findings") == before
    assert cause in cli("status", "-c", site.path).out
    (notice,) = smtp_server.messages_to(ALERTS)
    assert cause in " ".join(text_of(notice).split())


def test_a_stopped_plant_is_a_result_and_no_failure(site):
    site.configure(kpis={"energy": KPI | {"running": {"tag": "feed", "above": 5}}})
    site.set("feed = 0, energy = 0", 5)
    report = runner.run(site.config, day(11))
    assert (report.failures, report.results[0].ranking_status) == ([], "no_data")


def test_one_bad_kpi_stops_no_other_and_each_reader_gets_one_digest(site, smtp_server, clock):
    clock.move_to(day(4.25))
    own = {"target": "feed", "to": ["feed@plant.example", DAILY], "alerts_to": []}
    site.configure(kpis={"bad": KPI | {"target": "nothing"}, "energy": KPI, "../Feed": KPI | own})
    report = runner.run(site.config, day(4))
    assert [failure.kpi for failure in report.failures] == ["bad"]
    assert all(path.parents[1].name == "reports" and path.exists() for path in report.reports.values())
    attached = {to: len(list(message.iter_attachments())) for to, message in smtp_server.received}
    assert attached == {DAILY: 2, "feed@plant.example": 1, ALERTS: 0}
    assert len(smtp_server.received) == 3


def test_report_folders_differ_even_where_letter_case_does_not():
    names = ["nox", "NOx", "NOX", "a/b", "a b", "a-b", "con", "..", "온도"]
    folders = [folder_name(name) for name in names]
    assert len({folder.casefold() for folder in folders}) == len(names)
    assert not any(set(folder) & set("./\\ ") or folder == "con" for folder in folders)


def test_a_backfill_sends_nothing_resumes_and_equals_daily_runs(site, smtp_server, cli, tmp_path):
    daily = Site(tmp_path / "daily")
    for one in (site, daily):
        one.set("air = 21.5", 6)
    for number in range(6, 10):
        runner.run(daily.config, day(number))

    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runner.backfill(site.config, day(6), day(9), progress=interrupt)
    progress = []
    runner.backfill(site.config, day(6), day(9), progress=lambda *counts: progress.append(counts))
    assert progress == [(0, 2), (1, 2), (2, 2)]
    printed = cli("backfill", "-c", site.path, "--from", "2024-01-07", "--to", "2024-01-10", "--json").out
    assert [json.loads(line) for line in printed.splitlines()] == [one.to_dict() for one in daily.stored()]
    assert smtp_server.received == []
    runner.run(site.config, day(10))
    (alert,) = smtp_server.messages_to(ALERTS)
    assert "air" in alert["Subject"]


def test_a_gap_in_a_backfill_blocks_no_later_window(site):
    site.configure(kpis={"energy": KPI | {"step": "4d"}})
    site.sql("DELETE FROM history WHERE ts >= '2024-01-04' AND ts < '2024-01-09'")
    report = runner.backfill(site.config, day(4), day(12))
    assert [result.ranking_status == "no_data" for result in report.results] == [False, True, False]


def test_a_backfill_of_the_wrong_year_stores_nothing(site, cli):
    failed = cli("backfill", "-c", site.path, "--from", "2014-01-07", "--to", "2014-01-10")
    assert (failed.status, site.stored()) == (1, [])
    assert "1 Jan 2024" in failed.err
    assert cli("backfill", "-c", site.path, "--from", "2024-01-07", "--to", "2024-01-01").status == 2


def test_late_samples_are_recomputed_and_what_they_uncover_is_told_once(site, smtp_server, tmp_path):
    for number in (8, 9):
        runner.run(site.config, day(number))
    undisturbed = Site(tmp_path / "undisturbed")
    for one in (site, undisturbed):
        one.set("air = 21.5", 6)
    with (site.folder / "state/reports/energy/2024-01-09T000000Z.html").open():  # Windows then keeps it
        runner.run(site.config, day(9), refresh=True)
    runner.run(site.config, day(10))
    assert numbers(site.stored()) == numbers(runner.backfill(undisturbed.config, day(8), day(10)).results)
    (alert,) = smtp_server.messages_to(ALERTS)
    assert "air" in alert["Subject"]
    assert len(smtp_server.messages_to(DAILY)) == 4
    assert "frozen" in (site.folder / "state/reports/energy/2024-01-09T000000Z.html").read_text("utf-8")


def test_a_kill_while_windows_are_judged_again_loses_no_report(site, monkeypatch):
    def save_and_die(*arguments, save=Store.save, **options):
        save(*arguments, **options)
        raise SystemExit

    for number in (8, 9):
        runner.run(site.config, day(number))
    site.set("air = 21.5", 6)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Store, "save", save_and_die)
        runner.run(site.config, day(9), refresh=True)
    runner.run(site.config, day(9))
    first, second = sorted((site.folder / "state/reports/energy").iterdir())
    assert (first.name, second.name) == ("2024-01-09T000000Z.html", "2024-01-10T000000Z.html")
    assert "frozen" in first.read_text("utf-8")


def test_new_settings_change_a_window_that_is_asked_for_again(site):
    runner.backfill(site.config, day(4), day(6))
    site.configure(kpis={"energy": KPI | {"exclude": ["damper"]}})
    runner.run(site.config, day(5))
    assert ["damper" in result.measures["asvim"] for result in site.stored()] == [True, False, True]


def test_a_stale_source_is_a_warning_that_is_told_once(site, smtp_server, cli):
    site.configure(kpis={"energy": KPI | {"window": "6d"}})
    for at in ("2024-01-14", "2024-01-15"):
        finished = cli("run", "-c", site.path, "--at", at)
        assert finished.status == 0
        assert "no sample since 12 Jan 2024 23:00" in finished.err
    stale = [one for one in smtp_server.messages_to(ALERTS) if "stale_after" in text_of(one)]
    assert len(stale) == 1
    assert "run failed" not in stale[0]["Subject"].lower()


def test_a_run_can_wait_for_its_source(site, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: site.record(12, 13))
    (result,) = runner.run(site.config, day(13), wait=timedelta(hours=1)).results
    assert result.rows == 96


def test_decisions_status_and_export_work_while_another_process_does(site, smtp_server, cli):
    site.set("air = 21.5", 6)
    (finding,) = runner.run(site.config, day(9)).results[0].findings
    with working_store(site.config):
        assert "another plantrank process" in cli("run", "-c", site.path).err
        assert f"Open {finding.id}" in cli("status", "-c", site.path).out
        assert cli("acknowledge", "nonsense", "-c", site.path).status == 2
        assert finding.headline in cli("acknowledge", finding.id, "-c", site.path).out
        status = json.loads(cli("status", "-c", site.path, "--json").out)
        assert "10 Jan 2024" in cli("rebaseline", "-c", site.path).out
        assert cli("export", site.folder / "history.xls", "-c", site.path).status == 2
        assert cli("export", site.folder / "history.csv", "-c", site.path).status == 0
    assert [found["acknowledged"] for found in status["kpis"]["energy"]["findings"]] == [True]
    with (site.folder / "history.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["player"] == "feed"
    (later,) = runner.run(site.config, day(10)).results
    assert later.baseline is None or later.baseline.start >= day(5)
    assert finding.headline[:-1] not in smtp_server.messages_to(DAILY)[-1]["Subject"]


def test_commands_that_only_look_leave_no_state(site, cli):
    assert "No result yet" in cli("status", "-c", site.path).out
    assert cli("rebaseline", "-c", site.path).status == 1
    assert not (site.folder / "state").exists()


def test_status_loads_nothing_heavy(site):
    runner.run(site.config, day(4))
    command = [sys.executable, "-X", "importtime", "-m", "plantrank", "status", "-c", site.path]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in finished.stderr.splitlines()}
    assert "sqlalchemy" in loaded
    assert not loaded & {"alembic", "numpy", "pandas", "pyarrow", "jinja2"}


def test_retention_removes_old_reports_but_no_result(site, clock):
    site.configure(retention="1d", metrics={"textfile": "plantrank.prom"})
    for number in (4, 7):
        clock.move_to(day(number + 0.25))
        runner.run(site.config, day(number))
    assert [path.name[:10] for path in (site.folder / "state/reports/energy").iterdir()] == ["2024-01-08"]
    assert len(site.stored()) == 2
    assert 'plantrank_rank{kpi="energy",measure="asvim",tag="feed"} 1' in (
        site.folder / "plantrank.prom"
    ).read_text("utf-8")


def test_undelivered_mail_fails_the_run_and_goes_out_with_the_next(site, smtp_server, cli):
    with smtp_server.stopped():
        failed = cli("run", "-c", site.path, "--at", "2024-01-05")
    assert (failed.status, len(site.stored())) == (1, 1)
    assert "1 digest waiting" in cli("status", "-c", site.path).out
    assert cli("run", "-c", site.path, "--at", "2024-01-05").status == 0
    assert len(smtp_server.received) == 1
    with open_store(site.config) as store:
        assert store.outbox.letters([DAILY]) == []


def test_compiled_code_goes_to_the_state_folder_only_where_the_package_is_read_only(site, monkeypatch):
    environment = {}
    monkeypatch.setattr("os.environ", environment)
    for writable, expected in ((True, None), (False, str(site.folder / "state" / "compiled"))):
        monkeypatch.setattr("plantrank.store.state.is_writable", lambda *_, answer=writable: answer)
        place_compile_cache(site.config)
        assert environment.get("NUMBA_CACHE_DIR") == expected


def test_a_source_that_falls_silent_is_no_failure_of_its_instruments(site):
    site.sql("DELETE FROM history WHERE ts >= '2024-01-12 14'")
    assert runner.run(site.config, day(12)).results[0].findings == []
    site.record(12.5, 14)
    assert runner.run(site.config, day(13)).results[0].findings == []
    site.set("air = NULL, energy = NULL", 13.2)
    (finding,) = runner.run(site.config, day(14)).results[0].findings
    assert sorted(finding.tags) == ["air", "energy"]


@pytest.mark.parametrize("order", [("all", "part"), ("part", "all")])
def test_an_outage_that_kpis_see_through_other_tags_is_one_finding(site, smtp_server, order):
    kpis = {"all": KPI, "part": KPI | {"exclude": ["air"]}}
    site.configure(kpis={name: kpis[name] for name in order})
    site.set("air = 21.5, feed = 50.5", 6)
    runner.run(site.config, day(9))
    (whole,), (part,) = (site.stored(kpi)[0].findings for kpi in kpis)
    assert (sorted(whole.tags), part.tags, part.id) == (["air", "feed"], ["feed"], whole.id)
    assert text_of(smtp_server.messages[0]).count("To acknowledge") == 1
