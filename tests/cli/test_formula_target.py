"""--target takes a formula."""

import json
from pathlib import Path

import pytest

from plantrank.cli.file_options import clock_for, read_table
from tests.support.small_plant import small_plant

PLANT = small_plant().tail(150)[["Power", "Feed", "Air"]].rename(columns={"Feed": "Feed (t/h)"})
PER_TON = PLANT["Power"] / PLANT["Feed (t/h)"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PLANT.to_csv("plant.csv")


def target_of(text):
    table = read_table([Path("plant.csv")], text, clock_for("UTC"), None, {})
    return table.target, table.frame[table.target].tolist()


@pytest.mark.parametrize("has_times", [True, False])
def test_a_formula_is_worked_out_under_the_sources_own_spelling(has_times):
    PLANT.to_csv("plant.csv", index=has_times)
    assert target_of("power / `feed (T/H)`") == ("Power / `Feed (t/h)`", pytest.approx(PER_TON.tolist()))


def test_a_tags_exact_name_wins():
    PLANT.assign(**{"Power/Air": 7.0}).to_csv("plant.csv")
    assert set(target_of("Power/Air")[1]) == {7}
    assert target_of("Power / Air")[1] == pytest.approx((PLANT["Power"] / PLANT["Air"]).tolist())


def test_analyze_ranks_it_without_an_excluded_input(cli):
    done = cli(
        "analyze",
        "plant.csv",
        "--target",
        "Power / `Feed (t/h)`",
        "--exclude",
        "Power",
        "--json",
        "--measures",
        "asvim",
    )
    assert set(json.loads(done.out)["measures"]["asvim"]) == {"Air", "Feed (t/h)"}


@pytest.mark.parametrize(
    ("target", "ending"),
    [
        ("Feed (t)", "the nearest is 'Feed (t/h)'"),
        ("Air-1x", "the nearest is 'Air'"),
        ("Powr / Air", "As a formula: there is no tag 'Powr'; the nearest is 'Power'"),
        ("Power / Feed (t/h)", "in `backticks` if its name has spaces or signs"),
    ],
)
def test_a_misspelt_tag_and_a_wrong_formula_are_told_apart(cli, target, ending):
    done = cli("analyze", "plant.csv", "--target", target)
    assert done.status == 2 and done.err.strip().endswith(ending)
