"""What a release stored opens whole in every later one. Each release adds its state, and none is removed."""

import gzip
import json
import shutil

import psycopg
import pytest

from plantrank.config.plant import load_config
from plantrank.store.store import open_store
from tests.support import released_plant as plant

SHIFT, DRIFT = "971dcce1", "a98012c3"
STORED = [plant.date(day) for day in range(plant.FIRST_WINDOW, plant.LAST_WINDOW + 1)]


@pytest.fixture(params=["sqlite", "postgresql"])
def config_path(request, tmp_path, smtp_server):
    released, url = plant.RELEASED / "1", None
    shutil.unpack_archive(released / f"{request.param}.zip", tmp_path)
    if request.param == "postgresql":
        url = request.getfixturevalue("postgresql_url")
        with psycopg.connect(url.replace("+psycopg", "")) as connection:
            connection.execute(gzip.decompress((released / "postgresql.sql.gz").read_bytes()))
    return plant.write_config(tmp_path, smtp_server.settings(), url)


def stored(config_path, kpi):
    with open_store(load_config(config_path)) as store:
        return list(store.results(kpi))


def test_results_findings_and_waiting_mail_are_all_there(config_path, cli):
    status = json.loads(cli("status", "-c", config_path, "--json").out)
    found = {
        kpi: [(f["id"], f["acknowledged"]) for f in of["findings"]] for kpi, of in status["kpis"].items()
    }
    assert found == {"energy": [(SHIFT, True)], "output": [(DRIFT, False)]}
    assert status["outbox"]["waiting"] == 1
    for kpi in found:
        results = stored(config_path, kpi)
        assert [f"{result.end:%Y-%m-%d}" for result in results] == STORED
        assert {result.rows for result in results} == {168}
        assert results[0].measures["asvim"]["feed"].rank == 1
        assert results[0].effects["feed"].high_y > results[0].effects["feed"].low_y
    assert stored(config_path, "output")[-1].findings[0].moves[0].player == "lime"


def test_the_samples_of_deleted_drops_are_all_there(config_path, cli, tmp_path):
    (tmp_path / "drops").mkdir()
    days = range(plant.LAST_WINDOW)
    span = ("--from", plant.date(0), "--to", plant.date(plant.LAST_WINDOW))
    kept = cli("table", "-c", config_path, "--kpi", "energy", "--raw", *span).out
    for day in days:
        plant.write_drop(tmp_path, day)
    shutil.rmtree(tmp_path / "state" / "cache")
    assert len(kept.splitlines()) == 1 + 24 * len(days)
    assert kept == cli("table", "-c", config_path, "--kpi", "energy", "--raw", *span).out


def test_the_next_window_carries_on_and_the_waiting_mail_goes_out(config_path, cli, tmp_path, smtp_server):
    plant.write_drop(tmp_path, plant.LAST_WINDOW)
    finished = cli("run", "-c", config_path, "--at", plant.date(plant.LAST_WINDOW + 1))
    assert finished.status == 0, finished.err
    energy, output = stored(config_path, "energy"), stored(config_path, "output")
    assert len(energy) == len(output) == len(STORED) + 1
    assert [(f.id, f.state, f.acknowledged) for f in energy[-1].findings] == [(SHIFT, "open", True)]
    assert [(f.id, f.state, f.acknowledged) for f in output[-1].findings] == [(DRIFT, "open", False)]
    waited, fresh = smtp_server.messages_to(plant.READER)
    assert "output now moves more with lime" in waited.get_body(["plain"]).get_content()
    assert "New." not in fresh.get_body(["plain"]).get_content()
    assert DRIFT in fresh.get_body(["plain"]).get_content()
