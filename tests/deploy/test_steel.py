"""The main job on a real plant's year, through the command line, from a dropped file and from PostgreSQL."""

import csv
import json
import os
import shutil
from datetime import datetime, timedelta

import psycopg
import tomli_w

from plantrank.config.plant import load_config
from plantrank.store.store import open_store
from tests.support.mill import SOURCE
from tests.support.needs import data_file


def run_june(cli, folder, source, **tables):
    kpi = {"target": "Usage_kWh", "interval": "15min", "window": "28d"}
    config = {"timezone": "Asia/Seoul", "sources": {"steel": source}, "kpis": {"energy": kpi}} | tables
    folder.mkdir(exist_ok=True)
    (folder / "plant.toml").write_text(tomli_w.dumps(config), encoding="utf-8")
    finished = cli("run", "-c", folder / "plant.toml", "--at", "2018-07-01", "--json")
    assert (finished.status, finished.err) == (0, "")
    return json.loads(finished.out)


def load_as_rows(steel, url):
    (_, *tags), *records = csv.reader(steel.read_text(encoding="utf-8-sig").splitlines())
    with psycopg.connect(url.replace("+psycopg", "")) as connection:
        connection.execute("CREATE TABLE history (ts timestamp, tag text, val text)")
        with connection.cursor().copy("COPY history FROM STDIN") as copy:
            for stamp, *cells in records:
                # The file writes the midnight that ends a day under that day's date.
                time = datetime.strptime(stamp, "%d/%m/%Y %H:%M") + timedelta(days=stamp.endswith("00:00"))
                for tag, cell in zip(tags, cells, strict=True):
                    copy.write_row((time, tag, cell))


def test_steel_is_ranked_stored_reported_and_mailed_alike_from_both(
    tmp_path, cli, smtp_server, postgresql_url
):
    steel = data_file("steel/Steel_industry_data.csv")
    (drops := tmp_path / "drops").mkdir()
    os.utime(shutil.copy(steel, drops), (1e9, 1e9))  # a file that has just changed may still be growing
    result = run_june(cli, tmp_path, {"type": "files", "path": "drops"}, email=smtp_server.settings())
    assert result["rows"] == 2688
    assert [result["measures"][measure]["CO2(tCO2)"]["rank"] for measure in ("asvim", "fused")] == [1, 1]
    with open_store(load_config(tmp_path / "plant.toml")) as store:
        assert [stored.to_dict() for stored in store.results("energy")] == [result]
    (report,) = (tmp_path / "state/reports/energy").iterdir()
    (message,) = smtp_server.messages
    (attached,) = message.iter_attachments()
    assert "CO2(tCO2)" in attached.get_content()
    assert attached.get_content().splitlines() == report.read_text(encoding="utf-8").splitlines()

    load_as_rows(steel, postgresql_url)
    from_database = run_june(cli, tmp_path / "other", SOURCE | {"url": postgresql_url})
    assert from_database | {"notes": []} == result | {"notes": []}  # which tell how the file was read
