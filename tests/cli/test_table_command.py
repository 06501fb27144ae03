import csv
import io

import pandas as pd
import pytest

from tests.support.small_plant import STOP, small_plant, write_plant

MARCH = ("--from", "2021-03-15", "--to", "2021-03-30")


def file_of(tmp_path, text, name="data.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def frame_of(done):
    assert done.status == 0, done.err
    return pd.read_csv(io.StringIO(done.out), index_col="time")


def test_rows_are_time_weighted_and_in_utc(cli, tmp_path):
    file = file_of(tmp_path, "time,a\n2021-03-01 09:00,0\n2021-03-01 09:59,100\n2021-03-01 10:00,-5\n")
    done = cli("table", file, "--interval", "1h", "--timezone", "Asia/Seoul")
    assert done.out == f"time,a\n2021-03-01T00:00:00Z,{100 / 60}\n2021-03-01T01:00:00Z,-5\n"


def test_text_stays_text_and_numbers_stay_numbers(cli, tmp_path):
    text = 'time,=cmd(),온도\n2021-03-01 00:00,"@a,b",-1e-9\n'
    text += '2021-03-01 01:00,"x;=1",-2.5\n2021-03-01 02:00,-x,3\n'
    done = cli("table", file_of(tmp_path, text))
    header, *rows = csv.reader(io.StringIO(done.out))
    assert header == ["time", "'=cmd()", "온도"]
    assert [(row[1], float(row[2])) for row in rows] == [("'@a,b", -1e-9), ("x;=1", -2.5), ("'-x", 3)]
    assert '"x;=1"' in done.out


def test_file_options_settle_what_the_file_leaves_open(cli, tmp_path):
    file = file_of(
        tmp_path, "01/02/2021 00:00;a;1,5;192\n01/02/2021 01:00;a;7;0\n01/02/2021 02:00;a;2,5;192\n"
    )
    spelling = ["--columns", "time,tag,value,q", "--quality-column", "q", "--good-quality", "192"]
    assert cli("table", file, *spelling).status == 1
    frame = frame_of(cli("table", file, *spelling, "--date-order", "dmy"))
    assert frame.index[0] == "2021-02-01T00:00:00Z"
    assert frame["a"].fillna(-1).tolist() == [1.5, -1, 2.5]


def test_a_folder_and_files_with_no_times(cli, tmp_path):
    file_of(tmp_path, "a,b\n1,2\n3,4\n", "1.csv")
    file_of(tmp_path, "a,b\n5,6\n7,8\n", "2.csv")
    assert cli("table", tmp_path).out == "a,b\n1,2\n3,4\n5,6\n7,8\n"
    assert cli("table", tmp_path, "--interval", "1h").status == 2


def test_with_a_config_stops_and_faults_are_empty_and_listed(cli, tmp_path):
    plant = small_plant()
    plant.loc["2021-03-25":"2021-03-27", "Air"] = 41.0
    config = write_plant(tmp_path, plant)
    done = cli("table", "-c", config, "--kpi", "power", *MARCH)
    frame = frame_of(done).set_axis(plant["2021-03-15":"2021-03-29"].index)
    assert frame.columns[0] == "Power"
    assert list(frame.index[frame.isna().all(axis=1)]) == list(plant[STOP].index)
    assert frame["Air"]["2021-03-26"].isna().all() and frame["Feed"]["2021-03-26"].notna().all()
    assert (
        "48 rows left empty because the plant was stopped: 2021-03-20T00:00:00Z to 2021-03-21T23" in done.err
    )
    assert "Air is left empty where it was frozen" in done.err
    assert frame_of(cli("table", "-c", config, *MARCH, "--raw")).notna().all(axis=None)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 2, "give files, or --config"),
        (("plant.csv", "-c", "plant.toml"), 2, "give either files"),
        (("plant.csv", "--interval", "soon"), 2, "--interval: 'soon' is not a duration"),
        (("plant.csv", "--interval", "0s"), 2, "--interval"),
        (("plant.csv", "--interval", "0.01s"), 1, "too large"),
        (("plant.csv", "--timezone", "Seoul"), 2, "Asia/Seoul"),
        (("plant.csv", "--date-order", "dmyy"), 2, "'dmy'"),
        (("nothing.csv",), 1, "nothing.csv"),
        ((*MARCH, "--kpi", "powr"), 2, "'power'"),
        ((*MARCH, "--interval", "1h"), 2, "come from the config"),
        (("--from", "2021-03-15", "--to", "2021-03-01"), 2, "--from must be before --to"),
    ],
)
def test_wrong_calls(cli, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(write_plant(tmp_path).parent)
    done = cli("table", *arguments)
    assert (done.status, done.out) == (status, "")
    assert message in done.err
