"""History is never lost or overwritten, whatever happens to the files, the names or the order of runs."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from plantrank.runs import runner
from tests.support.small_site import DROPS, KPI, DropSite, Site, day


def stored_rows(site):
    with closing(sqlite3.connect(site.folder / "state" / "plantrank.db")) as connection:
        return connection.execute(
            "SELECT document, memory FROM plantrank_windows ORDER BY window_end"
        ).fetchall()


@pytest.mark.parametrize("deleted", [range(11), range(7), range(3)])
def test_a_lost_cache_replaces_no_result(tmp_path, cli, deleted):
    site = DropSite(tmp_path, days=36)
    runner.backfill(site.config, day(7), day(9))
    runner.run(site.config, day(35))
    before = stored_rows(site)
    site.delete_drops(deleted)
    shutil.rmtree(site.folder / "state" / "cache")
    finished = cli("run", "-c", site.path, "--at", "2024-02-05")
    assert finished.status == 0
    site.configure(kpis={"energy": KPI | {"exclude": ["damper"]}})
    if len(deleted) > 3:
        assert "Kept 1 stored window" in cli("run", "-c", site.path, "--at", "2024-01-08").err
    assert runner.run(site.config, day(36)).failures == []
    after = [(one.rows, one.baseline) for one in site.stored()]
    assert [rows for rows, _ in after] == [96] * 5
    assert stored_rows(site)[3] == before[3]


def test_a_result_gives_way_to_one_from_as_many_samples(tmp_path):
    site = DropSite(
        tmp_path, days=36, kpis={"energy": KPI | {"baseline": {"from": "2023-06-01", "to": "2024-01-30"}}}
    )
    first = runner.run(site.config, day(36)).results[0]
    site.set("energy = energy + 1", 35)
    site.drop([35])
    report = runner.run(site.config, day(36))
    assert (report.warnings, report.results[0].target_mean) == ({}, pytest.approx(first.target_mean + 0.25))
    site.configure(kpis={"energy": KPI | {"window": "3d"}})
    assert runner.run(site.config, day(36)).results[0].rows == 72


@pytest.mark.parametrize("command", ["run", "status", "check", "serve"])
def test_an_emptied_store_is_not_taken_for_a_new_one(tmp_path, cli, monkeypatch, command):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("plantrank.serve.serving.start_logging", lambda _: None)
    site = Site(tmp_path, server={"listen": "127.0.0.1:0"})
    runner.run(site.config, day(4))
    file, log = (site.folder / "state" / name for name in ("plantrank.db", "plantrank.db-wal"))
    file.write_bytes(b"")
    log.write_bytes(b"what is left")
    finished = cli(command, "-c", site.path)
    assert finished.status == 1 and "plantrank.db is empty" in finished.out + finished.err
    assert (file.read_bytes(), log.read_bytes()) == (b"", b"what is left")
    file.unlink()
    assert runner.run(site.config, day(4)).failures == []


def test_a_store_whose_creation_was_cut_short_is_created(tmp_path, monkeypatch):
    def killed(*_):
        raise SystemExit

    site = Site(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("alembic.command.upgrade", killed)
        runner.run(site.config, day(4))
    assert len(runner.run(site.config, day(4)).results) == 1


def test_a_second_config_is_kept_out_of_the_state(tmp_path, cli):
    site = Site(tmp_path / "site")
    runner.run(site.config, day(4))
    before = stored_rows(site)
    shutil.copy(site.path, site.folder / "line2.toml")
    site.folder = shutil.move(site.folder, tmp_path / "moved")
    second = site.folder / "line2.toml"
    for command in ("run", "check", "status"):
        refused = cli(command, "-c", second)
        assert refused.status == 2 and 'state_dir = "state-line2"' in refused.err
    second.write_text('state_dir = "state-line2"\n' + second.read_text())
    assert cli("run", "-c", second, "--at", "2024-01-06").status == 0
    assert stored_rows(site) == before
    renamed = (site.folder / "plant.toml").rename(site.folder / "line1.toml")
    assert "ends 5 Jan 2024" in cli("status", "-c", renamed).out


def test_a_second_config_is_kept_out_of_a_postgresql_store(tmp_path, cli, postgresql_url):
    first, second = (Site(tmp_path / name, store={"url": postgresql_url}) for name in "ab")
    runner.run(first.config, day(4))
    assert "belongs to" in cli("run", "-c", second.path, "--at", "2024-01-06").err
    first.path.unlink()
    assert runner.run(second.config, day(5)).failures == []
    assert len(second.stored()) == 2


def test_a_renamed_kpi_keeps_its_history_and_its_finding(tmp_path, cli, smtp_server):
    site = Site(tmp_path, email=smtp_server.settings(to=[], alerts_to=["a@plant.example"]))
    site.set("air = 21.5", 6)
    (finding,) = runner.run(site.config, day(9)).results[0].findings
    site.configure(kpis={"power": KPI})
    assert 'renamed_from = "energy"' in cli("check", "-c", site.path).out
    stopped = cli("run", "-c", site.path, "--at", "2024-01-11")
    assert stopped.status == 2 and 'renamed_from = "energy"' in stopped.err
    smtp_server.received.clear()
    site.configure(kpis={"power": KPI | {"renamed_from": "energy"}})
    assert f"Open {finding.id}" in cli("status", "-c", site.path).out
    for number in (9, 10):
        assert runner.run(site.config, day(number)).failures == []
    assert [(one.kpi, len(one.active_findings)) for one in site.stored("power")] == [("power", 1)] * 2
    assert smtp_server.received == []
    assert [page.parent.name for page in site.folder.glob("state/reports/*/*.html")] == ["power"] * 2


def test_a_kpi_is_easily_removed_or_started_afresh(tmp_path):
    site = Site(tmp_path, kpis={"energy": KPI, "twin": KPI})
    runner.run(site.config, day(4))
    site.configure(kpis={"energy": KPI, "feed": KPI | {"target": "feed"}, "anew": KPI | {"renamed_from": ""}})
    assert runner.run(site.config, day(5)).failures == []
    assert [len(site.stored(kpi)) for kpi in ("energy", "twin", "anew")] == [2, 1, 1]
    site.configure(kpis={"anew": KPI | {"renamed_from": "twin"}})
    assert "results of its own" in runner.run(site.config, day(6)).failures[0].message


@pytest.mark.parametrize("deleted", [range(8), range(9)])
def test_a_renamed_source_keeps_its_samples(tmp_path, deleted):
    site = DropSite(tmp_path, days=9)
    runner.run(site.config, day(9))
    site.delete_drops(deleted)
    site.configure(sources={"exports": DROPS})
    for _ in range(2):
        assert 'renamed_from = "drops"' in runner.run(site.config, day(9)).failures[0].message
    site.configure(sources={"exports": DROPS | {"renamed_from": "drops"}})
    site.record(9, 10)
    site.drop([9])
    assert runner.run(site.config, day(10)).results[0].rows == 96


def test_a_source_with_other_tags_is_simply_new(tmp_path):
    site = DropSite(tmp_path, days=9)
    runner.run(site.config, day(9))
    for file in site.folder.glob("drops/*"):
        file.write_text(file.read_text().replace("feed,air,damper,energy", "a,b,c,d"))
    site.configure(sources={"kiln": DROPS}, kpis={"kiln": KPI | {"target": "d"}})
    assert runner.run(site.config, day(9)).failures == []


@pytest.mark.parametrize("live", [[40], [39, 40]])
def test_a_backfill_leaves_the_live_windows_as_they_are(tmp_path, live):
    site, undisturbed = Site(tmp_path / "site", days=42), Site(tmp_path / "undisturbed", days=42)
    for one in (site, undisturbed):
        for number in live:
            runner.run(one.config, day(number))
    before = stored_rows(site)
    runner.backfill(site.config, day(5), day(5))
    assert stored_rows(site)[1:] == before
    for one in (site, undisturbed):
        one.set("energy = energy + 1", 38, 39)
        runner.run(one.config, day(41))
    assert stored_rows(site)[1:] == stored_rows(undisturbed) != before


def test_a_backfill_from_older_drops_judges_no_live_window(tmp_path):
    site = DropSite(tmp_path, days=40)
    site.delete_drops(range(10))
    runner.run(site.config, day(40))
    before = stored_rows(site)
    site.drop(range(10))
    runner.backfill(site.config, day(5), day(5))
    assert stored_rows(site)[1:] == before


@pytest.mark.parametrize("lost", ["DELETE FROM history", "UPDATE history SET feed = NULL"])
def test_a_buffer_that_is_forwarded_days_later_is_taken_up(tmp_path, lost):
    site, undisturbed = Site(tmp_path / "site", days=22), Site(tmp_path / "undisturbed", days=22)
    for one in (site, undisturbed):
        one.configure(sources={"h": one.tables["sources"]["historian"] | {"overlap": "1d"}})
        one.configure(kpis={"energy": KPI | {"window": "7d"}})
    site.sql(f"{lost} WHERE ts >= '2024-01-14' AND ts < '2024-01-18'")
    assert runner.run(site.config, day(19)).results[0].tags["feed"].coverage < 0.5
    site.record(13, 17)
    runner.run(site.config, day(20))
    expected = runner.backfill(undisturbed.config, day(19), day(20)).results
    assert [(one.rows, one.measures) for one in site.stored()] == [
        (one.rows, one.measures) for one in expected
    ]


def test_a_formula_over_a_lab_tag_is_stale_only_after_a_week(tmp_path):
    tags = {"energy": {"kind": "lab"}, "specific": {"formula": "energy / 2"}}
    site = Site(tmp_path, tags=tags, kpis={"k": KPI | {"target": "specific", "window": "14d"}})
    assert runner.run(site.config, day(15)).warnings == {}
    assert "over 7d" in runner.run(site.config, day(20)).warnings["k"]
