import re
import shlex
import tomllib

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from plantrank.setup.draft.source import _public
from plantrank_connectors.database_urls import database_url
from tests.support.databases import execute
from tests.support.needs import data_file
from tests.support.pi_web_api import PiWebApi, Point, serve_pi, timed_value
from tests.support.small_plant import small_plant
from tests.support.sources import load_ignition


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_plant().to_csv("plant.csv")


def drafted(done):
    assert done.status == 0, done.err
    return tomllib.loads(done.out)


def load(url, folder, **tables):
    engine = sa.create_engine(database_url(url, None, folder))
    for name, rows in tables.items():
        rows.to_sql(name, engine, index=False)
    engine.dispose()


def long_rows(quality):
    rows = small_plant().tail(120).rename_axis(columns="TagName").stack().rename("Val").reset_index()
    return rows.assign(Quality=np.where(np.arange(len(rows)) % 101, quality[0], quality[1]))


def test_suggestions(cli):
    done = cli("init", "plant.csv", "--target", "power")
    draft = drafted(done)
    kpi = draft["kpis"]["power"]
    assert (kpi["target"], kpi["interval"], kpi["window"]) == ("Power", "1h", "28d")
    assert list(kpi["groups"].values()) == [["Belt", "Feed"]]
    assert draft["tags"] == {"Meter": {"kind": "counter"}, "Wind direction": {"kind": "angle"}}
    every_line_on = tomllib.loads(re.sub(r"^# (?=\[|\w+ = )", "", done.out, flags=re.MULTILINE))
    assert every_line_on["tags"]["Moisture"] == {"kind": "lab"}
    assert every_line_on["kpis"]["power"]["exclude"] == ["CO2"]
    running = every_line_on["kpis"]["power"]["running"]
    assert (small_plant()[running["tag"]] <= running["above"]).sum() == 48


def test_the_drafts_own_commands_pass_from_another_folder(cli, tmp_path):
    small_plant()[["Power", "Feed", "Air"]].head(150).to_csv("plant.csv")
    (tmp_path / "my site").mkdir()
    done = cli("init", "plant.csv", "--target", "Power", "-o", "my site/plant.toml")
    config = tmp_path / "my site" / "plant.toml"
    assert sorted(path.name for path in config.parent.iterdir()) == ["plant.toml"]
    config.write_text(config.read_text().replace("schedule =", 'measures = ["asvim"]\nschedule ='))
    commands = re.findall(r"^  plantrank (.*)", done.err, re.MULTILINE)
    assert [cli(*shlex.split(command)).status for command in commands] == [0, 0]


def test_a_lab_target_gets_a_window_with_enough_results(cli):
    index = pd.date_range("2021-01-01", periods=24 * 200, freq="1h", name="time")
    noise = np.random.default_rng(0).normal(50, 5, (2, len(index)))
    pd.DataFrame({"Feed": noise[0], "Assay": np.repeat(noise[1][::24], 24)}, index).to_csv("lab.csv")
    draft = drafted(cli("init", "lab.csv", "--target", "Assay"))
    assert draft["tags"]["Assay"] == {"kind": "lab"}
    assert (draft["kpis"]["assay"]["interval"], draft["kpis"]["assay"]["window"]) == ("1h", "154d")


def checked_draft(cli, tmp_path, *arguments):
    done = cli("init", *arguments, "-o", "plant.toml")
    assert done.status == 0, done.err
    checked = cli("check")
    assert checked.status == 0, checked.out
    draft = tomllib.loads((tmp_path / "plant.toml").read_text(encoding="utf-8"))
    return next(iter(draft["kpis"].values())), draft.get("tags"), done.err + checked.out


def random_plant(index):
    return pd.DataFrame(
        np.random.default_rng(0).normal(50, 5, (len(index), 3)),
        index.rename("time"),
        ["Assay", "Feed", "Air"],
    )


def test_a_log_sheet_of_irregular_days_counts_each_line_once(cli, tmp_path):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.cumsum([2, 3, 2, 5, 3] * 30), "D")
    random_plant(days).to_csv("sheet.csv")
    kpi, tags, said = checked_draft(cli, tmp_path, "sheet.csv", "--target", "Assay")
    assert (kpi["interval"], kpi["window"], kpi["stale_after"]) == ("1d", "364d", "9d")
    assert tags == {"Assay": {"max_hold": "1d"}} and "122 of 364 rows" in said


def test_a_fortnightly_lab_result_gets_years(cli, tmp_path):
    plant = random_plant(pd.date_range("2020-01-01", periods=3 * 760, freq="8h"))
    plant["Assay"] = plant["Assay"].iloc[::42]
    plant.ffill().to_csv("lab.csv")
    kpi, tags, _ = checked_draft(cli, tmp_path, "lab.csv", "--target", "Assay")
    assert (kpi["interval"], kpi["window"], tags) == ("8h", "728d", {"Assay": {"kind": "lab"}})


def test_a_target_that_has_lately_been_missing_gets_a_longer_window_and_a_note(cli, tmp_path):
    plant = random_plant(pd.date_range("2020-01-01", periods=24 * 70, freq="1h"))
    plant.assign(Assay=plant["Assay"].iloc[: 24 * 40]).to_csv("plant.csv")
    kpi, _, said = checked_draft(cli, tmp_path, "plant.csv", "--target", "Assay")
    assert kpi["window"] == "56d" and "longer than 28d" in said


def test_a_formula_is_drafted_as_a_tag_and_its_inputs_get_their_kinds(cli, tmp_path):
    kpi, tags, _ = checked_draft(
        cli, tmp_path, "plant.csv", "--target", "`meter` / moisture", "--tags", "Air"
    )
    assert (kpi["target"], kpi["tags"], kpi["interval"]) == ("`Meter` / Moisture", ["Air"], "1h")
    assert tags == {
        kpi["target"]: {"formula": kpi["target"], "label": "Meter / Moisture"},
        "Meter": {"kind": "counter"},
        "Moisture": {"kind": "lab"},
    }


def test_a_formulas_table_is_found_by_its_tags(cli, tmp_path):
    alarms = pd.DataFrame({"ts": [pd.Timestamp("2021-03-01")], "tag": ["Trip"], "value": [1.0]})
    load("sqlite:///plant.db", tmp_path, alarms=alarms, history=long_rows([192, 0]))
    assert checked_draft(cli, tmp_path, "plant.db", "--target", "Power/Feed")[0]["target"] == "Power/Feed"


@pytest.mark.parametrize("source", ["plant.csv", "plant.db"])
def test_a_target_may_be_called_quality(cli, tmp_path, source):
    plant = small_plant().tail(99)[["Feed", "Air"]]
    plant["Quality"] = np.where(plant["Feed"] > 95, "Good", "Bad")
    plant.to_csv("plant.csv")
    load("sqlite:///plant.db", tmp_path, parts=plant.reset_index())
    assert checked_draft(cli, tmp_path, source, "--target", "Quality")[0]["target"] == "Quality"


def test_the_distillation_towers_draft_passes_check(cli, tmp_path):
    path = data_file("distillation/distillation.csv")
    assert checked_draft(cli, tmp_path, path, "--target", "VapourPressure")[0]["interval"] == "1d"


def test_odd_names_stay_names(cli):
    names = {"Power": 'kW "net" \\ #1', "Meter": "a]\n[b", "Belt": "벨트.PV"}
    small_plant().rename(columns=names).to_csv("plant.csv")
    draft = drafted(cli("init", "plant.csv", "--target", names["Power"]))
    (kpi,) = draft["kpis"].values()
    assert kpi["target"] == names["Power"] and list(kpi["groups"].values()) == [["Feed", "벨트.PV"]]
    assert set(draft) == {"timezone", "state_dir", "sources", "kpis", "tags"}


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (small_plant().head(20), "only 20 usable values"),
        (small_plant().tail(99)[["Power"]], "No tag besides Power"),
        (small_plant().tail(99).assign(Power=1.0), "Power never changes"),
    ],
)
def test_data_that_no_run_could_rank_is_refused(cli, plant, message):
    plant.to_csv("plant.csv")
    done = cli("init", "plant.csv", "--target", "Power")
    assert (done.status, done.out) == (1, "") and message in done.err


def test_ignitions_tables_are_recognised(cli, tmp_path):
    plant = small_plant()[["Power", "Feed"]].tail(99).tz_localize("UTC")
    rows = [(n, time, float(value), 192) for n in (0, 1) for time, value in plant.iloc[:, n].items()]
    load_ignition(
        f"sqlite:///{tmp_path}/plant.db", [(0, "kiln/power", 1, None), (1, "kiln/feed", 1, None)], rows
    )
    draft = drafted(cli("init", "plant.db", "--target", "kiln/power"))
    assert draft["sources"]["historian"] == {"type": "ignition", "url": "sqlite:///plant.db"}


def test_a_mock_pi_server_with_a_login(cli, monkeypatch):
    plant = small_plant()[["Power", "Feed"]].tail(99).tz_localize("UTC")
    api = PiWebApi({tag: Point([timed_value(*item) for item in plant[tag].items()]) for tag in plant})
    api.require_login("reader", "hunter2")
    monkeypatch.setenv("PI_PASSWORD", "hunter2")
    with serve_pi(api):
        login = ("--username", "reader", "--password-env", "PI_PASSWORD")
        assert cli("init", api.url, "--target", "Power", *login, "-o", "plant.toml").status == 0
        assert cli("check").status == 0


def test_it_never_overwrites(cli, tmp_path):
    before = (tmp_path / "plant.csv").read_bytes()
    done = cli("init", "plant.csv", "--target", "Power", "-o", "plant.csv")
    assert done.status == 2 and (tmp_path / "plant.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("plant.csv", "--target", "Powr"), 2, "the nearest is 'Power'"),
        (("plant.csv", "--target", "Power", "--tags", "X*"), 2, "--tags: the pattern 'X*' matches no tag"),
        (("nothing.csv", "--target", "Power"), 1, "nothing.csv"),
        (("untimed.csv", "--target", "Power"), 1, "plantrank analyze"),
        (("sqlite:///nothing.db", "--target", "Power"), 1, "nothing.db"),
    ],
)
def test_refusals_write_nothing(cli, tmp_path, arguments, status, message):
    small_plant().to_csv("untimed.csv", index=False)
    done = cli("init", *arguments, "-o", "plant.toml")
    assert done.status == status and message in done.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["plant.csv", "untimed.csv"]


def test_a_database_is_found_out_and_its_password_left_out(cli, tmp_path, postgresql_url, monkeypatch):
    alarms = pd.DataFrame({"ts": [pd.Timestamp("2021-03-01")], "tag": ["Feed"], "value": [1.0]})
    load(postgresql_url, tmp_path, alarms=alarms, history=long_rows([192, 0]))
    password = sa.make_url(postgresql_url).password or "hunter2"
    url = sa.make_url(postgresql_url).set(password=password).render_as_string(hide_password=False)
    done = cli("init", url, "--target", "Power", "-o", "plant.toml")
    text = (tmp_path / "plant.toml").read_text()
    source = tomllib.loads(text)["sources"]["historian"]
    assert sa.make_url(source.pop("url")).password is None and password not in text + done.err
    assert source == {
        "type": "sql",
        "password_env": "HISTORIAN_PASSWORD",
        "table": "history",
        "time_column": "time",
        "tag_column": "TagName",
        "value_column": "Val",
        "quality_column": "Quality",
        "good_quality": "opc_da",
    }
    monkeypatch.setenv("HISTORIAN_PASSWORD", password)
    assert cli("check").status == 0


def test_sqlite_files_and_a_tag_in_two_tables(cli, tmp_path):
    load("sqlite:///plant.db", tmp_path, wide=small_plant().reset_index(), long=long_rows([0, 1]))
    done = cli("init", "plant.db", "--target", "Power")
    assert done.status == 2 and "in each of the tables long and wide" in done.err
    wide = drafted(cli("init", "plant.db", "--target", "Power", "--table", "wide"))["sources"]["historian"]
    assert wide == {"type": "sql", "url": "sqlite:///plant.db", "table": "wide", "time_column": "time"}
    done = cli("init", "plant.db", "--target", "Power", "--table", "long")
    assert "good_quality = [0] " in done.out and "CHECK THIS" in done.out


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://reader:hunter2@db/plant",
        "postgresql://reader:hunter2@x@db/plant",
        "postgresql://reader@db/plant?password=hunter2&sslmode=require",
        "mssql+pyodbc:///?odbc_connect=UID%3Dreader%3BPWD%3D%7Ba%3Bhunter2%7D%3BDATABASE%3Dplant",
    ],
)
def test_a_password_is_taken_out_of_any_place_in_a_url(tmp_path, url):
    public = _public(url, tmp_path)
    assert "hunter2" not in public and "reader" in public and "plant" in public


def test_a_query_or_a_schema_is_given_with_set(cli, tmp_path, postgresql_url):
    load(postgresql_url, tmp_path, history=long_rows([192, 0]))
    execute(postgresql_url, "CREATE SCHEMA kiln", "ALTER TABLE history SET SCHEMA kiln")
    found = drafted(cli("init", postgresql_url, "--target", "Power", "--set", "schema=kiln"))
    assert found["sources"]["historian"]["table"] == "kiln.history"
    query = "query=SELECT * FROM kiln.history WHERE time >= :start AND time < :end"
    columns = ("--time-column", "time", "--tag-column", "TagName", "--value-column", "Val")
    kpi, _, _ = checked_draft(cli, tmp_path, postgresql_url, "--target", "Power", "--set", query, *columns)
    assert kpi["interval"] == "1h"
