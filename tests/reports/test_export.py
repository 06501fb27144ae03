import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantrank.store.files import replacing
from plantrank_reports.export import COLUMNS, write_history
from plantrank_reports.spreadsheet import safe_cell
from tests.support.results import DAY, END, HOSTILE_NAMES, make_result


def exported(results, path):
    write_history(iter(results), path, parquet=path.suffix == ".parquet")
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, parse_dates=["start", "end"])


@pytest.mark.parametrize("name", ["history.csv", "history.parquet"])
def test_every_window_is_there_and_only_sound_ones_have_ranks(name, tmp_path):
    result = make_result(findings=["kpi_shift"])
    others = [
        make_result(end=END + DAY, status="weak_model"),
        make_result(end=END + 2 * DAY, status="no_data"),
    ]
    table = exported([result, *others], tmp_path / name)
    assert table.groupby("ranking_status")["rank"].agg(["size", "count"]).T.to_dict("list") == {
        "stable": [16, 16],
        "weak_model": [16, 0],
        "no_data": [1, 0],
    }
    first = table[(table.end == END) & (table.measure == "asvim")]
    assert dict(zip(first.player, first.value, strict=True)) == pytest.approx(
        {player: score.value for player, score in result.measures["asvim"].items()}, rel=1e-12
    )
    assert list(first.iloc[0][["label", "findings"]]) == ["Air temperature", "kpi_shift"]
    added = ["driver", "delay_rows", "accounts_for", "kpi_mean", "kpi_usual", "kpi_high"]
    assert list(first.iloc[0][added]) == pytest.approx([True, 8, 0.4, 66.9, 66.4, 69.8])


@pytest.mark.parametrize("name", ["history.csv", "history.parquet"])
def test_an_empty_history_still_has_its_columns(name, tmp_path):
    assert list(exported([], tmp_path / name)) == list(COLUMNS)


def test_names_survive_and_only_csv_guards_against_formulas(tmp_path):
    results = [make_result(names=HOSTILE_NAMES)]
    assert list(exported(results, tmp_path / "a.parquet").player[:7]) == HOSTILE_NAMES
    guarded = [f"'{name}" if name.startswith("=") else name for name in HOSTILE_NAMES]
    assert list(exported(results, tmp_path / "a.csv").player[:7]) == guarded
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbfkpi,")


def test_a_failed_export_leaves_the_old_file(tmp_path):
    def failing():
        yield make_result()
        raise OSError("the store went away")

    path = tmp_path / "history.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="went away"), replacing(path) as draft:
        write_history(failing(), draft, parquet=False)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r1", "＝1", "-inf"])
def test_formulas_become_text(text):
    assert safe_cell(text) == f"'{text}"


@given(
    st.floats(allow_nan=False, allow_infinity=False).map(repr) | st.sampled_from(["FT-101", "+5", "a=b", ""])
)
def test_numbers_and_ordinary_names_are_untouched(text):
    assert safe_cell(text) == text
