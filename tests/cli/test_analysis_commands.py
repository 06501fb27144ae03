import json
import subprocess
import sys

import pytest

from plantrank.demo.furnace import CHANGED_DRIVER, CUT_FEED, FROZEN_SENSOR
from tests.support.plants import day, simulate_plant

CONFIG = """
[sources.drop]
type = "files"
path = "plant.csv"

[kpis.output]
target = "kpi"
measures = ["asvim"]
"""


@pytest.fixture
def folder(tmp_path):
    frame = simulate_plant(3, 0.8, 26, change="new", change_day=18).frame
    frame.loc[day(18) :, "kpi"] += 4
    frame.to_csv(tmp_path / "plant.csv")
    (tmp_path / "plant.toml").write_text(CONFIG)
    return tmp_path


def test_analyze_prints_one_json_line_and_writes_the_report(cli, folder):
    finished = cli(
        "analyze", folder / "plant.csv", "--target", "KPI", "--exclude", "tag2", "--exclude", "set*",
        "--measures", "asvim, ivim", "--group", "both=tag0,tag1",
        "--report", folder / "out" / "report.html", "--json",
    )  # fmt: skip
    (result,) = map(json.loads, finished.out.splitlines())
    assert (finished.status, result["start"], result["end"]) == (
        0,
        "2021-01-04T00:00:00Z",
        "2021-01-30T00:00:00Z",
    )
    assert [next(iter(scores)) for scores in result["measures"].values()] == ["both", "both"]
    assert not {"tag2", "setpoint"} & set(result["tags"])
    assert "both" in (folder / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--exclude", "tag77"], "'tag7"),
        (["--measures", "asvm"], "'asvim'"),
        (["--group", "tag0"], "NAME=TAG,TAG"),
        (["--report", "plant.csv"], ".html"),
        (["--timezone", "Berlin"], "Europe/Berlin"),
    ],
)
def test_a_wrong_call_is_status_2(cli, folder, options, said):
    finished = cli("analyze", folder / "plant.csv", "--target", "kpi", *options)
    assert (finished.status, finished.out) == (2, "")
    assert said in finished.err


def test_compare_explains_the_level_and_the_ranking_and_stores_nothing(cli, folder):
    periods = ["--before", "2021-01-04", "2021-01-22", "--after", "2021-01-22", "2021-01-30"]
    finished = cli(
        "compare", "-c", folder / "plant.toml", *periods, "--json", "--report", folder / "compared.html"
    )
    before, after = map(json.loads, finished.out.splitlines())
    assert [(finding["kind"], finding["tags"]) for finding in after["findings"]] == [
        ("kpi_shift", ["kpi"]),
        ("ranking_drift", ["tag4"]),
    ]
    assert after["baseline"]["scores"]["tag0"]["value"] == pytest.approx(
        before["measures"]["asvim"]["tag0"]["value"]
    )
    difference = after["difference"]
    parts = sum(difference["by_player"].values()) + difference["other"] + difference["unexplained"]
    assert parts == pytest.approx(after["target_mean"] - before["target_mean"])
    assert difference["unexplained"] == pytest.approx(4, abs=0.5)
    assert "tag4" in (folder / "compared.html").read_text(encoding="utf-8")
    assert not (folder / "state" / "reports").exists()


def test_compare_refuses_a_period_with_no_data(cli, folder):
    finished = cli(
        "compare",
        "-c",
        folder / "plant.toml",
        "--before",
        "2019-01-01",
        "2019-02-01",
        "--after",
        "2021-01-22",
        "2021-01-30",
    )
    assert finished.status == 1
    assert "the first period cannot be compared" in finished.err


def test_compare_refuses_a_zone_that_the_config_would_overrule(cli, folder):
    periods = ["--before", "2021-01-04", "2021-01-22", "--after", "2021-01-22", "2021-01-30"]
    finished = cli("compare", "-c", folder / "plant.toml", *periods, "--timezone", "Asia/Tokyo")
    assert finished.status == 2 and "either a config, or files" in finished.err


def test_the_demo_names_the_cut_first_then_the_new_driver_and_the_sensor(cli, tmp_path):
    finished = cli("demo", tmp_path)
    assert finished.status == 0
    assert "now moves with Overburnt lime." in finished.out
    assert (tmp_path / finished.out.splitlines()[-1].removeprefix("Report: ")).is_file()
    result = json.loads(cli("run", "-c", tmp_path / "plant.toml", "--json").out)
    assert [(finding["kind"], finding["tags"]) for finding in result["findings"]] == [
        ("kpi_change", [CUT_FEED]),
        ("ranking_drift", [CHANGED_DRIVER]),
        ("instrument", [FROZEN_SENSOR]),
    ]
    assert len(result["stops"]) == 1


def test_the_demo_leaves_a_users_config_alone(cli, folder):
    finished = cli("demo", folder)
    assert (finished.status, (folder / "plant.toml").read_text()) == (2, CONFIG)
    assert "another folder" in finished.err


def test_help_loads_no_heavy_library():
    program = (
        "import sys, plantrank.cli.app; print(sorted({'numpy', 'pydantic', 'sqlalchemy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_compare_counts_each_of_a_few_lab_results_once(cli, tmp_path):
    days, values = [0, 1, 4, 6, 11, 13, 14, 18, 21, 23], [5.0, 5.2, 4.7, 5.1, 5.6, 6.1, 6.4, 5.7, 6.0, 6.9]
    rows = (
        f"2021-03-{1 + day:02},{value},{day % 3 + value}\n" for day, value in zip(days, values, strict=True)
    )
    (tmp_path / "lab.csv").write_text("date,kpi,feed\n" + "".join(rows))
    periods = ["--before", "2021-03-01", "2021-03-13", "--after", "2021-03-13", "2021-03-25"]
    finished = cli("compare", tmp_path / "lab.csv", "--target", "kpi", *periods, "--json")
    difference = json.loads(finished.out.splitlines()[1])["difference"]
    assert (difference["before"], difference["after"]) == pytest.approx((5.12, 6.22))
