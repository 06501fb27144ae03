"""Real exports, byte for byte as they were published."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.reader import read_files
from plantrank_connectors.files.settings import FileFormat
from tests.support.needs import data_file


def read(*names, zone="UTC", **options):
    return read_files([data_file(name) for name in names], ZoneInfo(zone), FileFormat(**options))


def tag(data, name):
    frame = data.samples.to_pandas()
    return frame[frame["tag"] == name].set_index("time").sort_index()


@pytest.mark.parametrize("name", ["Steel_industry_data.csv", "semicolon.csv"])
def test_steel_is_a_perfect_grid(name):
    data = read(f"steel/{name}", zone="Asia/Seoul")
    usage = tag(data, "Usage_kWh")
    assert (
        usage.index == pd.date_range("2018-01-01 00:15", periods=35_040, freq="15min", tz="Asia/Seoul")
    ).all()
    assert (
        usage["value"].tolist()
        == pd.read_csv(data_file("steel/Steel_industry_data.csv"))["Usage_kWh"].tolist()
    )
    assert (len(data.samples), data.notes) == (350_400, ())


@pytest.mark.parametrize(
    ("name", "n_tags", "n_samples", "n_texts", "n_bad", "first", "last"),
    [
        ("wastewater/201301.txt", 48, 8640 * 48, 156_934, 0, "2013-01-01 00:05", "2013-01-31"),
        ("water_network/BATADAL_dataset03.csv", 44, 8761 * 44, 0, 0, "2014-01-06", "2015-01-06"),
        ("wind/T1.csv", 4, 50_530 * 4, 1, 0, "2018-01-01", "2018-12-31 23:50"),
        ("exports/wincc_long.csv", 47, 20_633, 0, 908, "2025-11-10 00:00:57", "2025-11-11 12:42:57"),
        ("exports/campbell_toa5.csv", 32, 188 * 32, 188, 0, "2016-01-09 15:30", "2016-01-10 23:50"),
        ("exports/trend_utf16.csv", 2, 12, 0, 0, "2017-10-25 07:20:51.913", "2017-10-25 07:20:57.413"),
    ],
)
def test_files_with_times(name, n_tags, n_samples, n_texts, n_bad, first, last):
    data = read(name)
    frame = data.samples.to_pandas()
    assert (len(data.tags), len(frame)) == (n_tags, n_samples)
    assert (frame["text"].count(), (~frame["good"]).sum()) == (n_texts, n_bad)
    assert [frame["time"].min(), frame["time"].max()] == [
        pd.Timestamp(end, tz="UTC") for end in (first, last)
    ]


def test_campbell_units():
    assert {tag.name: tag.unit for tag in read("exports/campbell_toa5.csv").tags}["P2m"] == "Millibars"


def test_twelve_years_of_clock_changes_leave_an_hourly_grid():
    data = read("exports/pi_datalink_side_by_side.csv", zone="America/Chicago")
    hours = tag(data, "EL_Solar_BusBarn_Total_KW").index
    assert len(hours) == 108_326 and (hours[1:] - hours[:-1] == pd.Timedelta("1h")).all()
    assert tag(data, "EL_Solar_BusBarn_KWH_Dtot")["value"].iloc[1] == 118.0105122


def test_a_headerless_export_needs_only_its_names():
    with pytest.raises(SourceError, match="`columns`"):
        read("exports/pi_datalink_headerless.csv")
    level = tag(read("exports/pi_datalink_headerless.csv", columns=["time", "level"]), "level")
    assert (level["value"].iloc[0], level["text"].count(), len(level)) == (43.25, 60, 46_414)
    assert f"{level.index[-1]:%F}" == "2013-12-05"


@pytest.mark.parametrize(
    ("name", "skipped"),
    [
        ("debutanizer/debutanizer_data.txt", 2),
        ("sulfur_recovery/SRU_data.txt", 1),
        *((f"tennessee_eastman/d{fault}_te.dat", 0) for fault in ("00", "01", "06", "13")),
    ],
)
def test_spaced_files_without_a_header(name, skipped):
    assert np.array_equal(read(name).rows, np.loadtxt(data_file(name), skiprows=skipped))


def test_five_years_of_the_turbine_join_despite_a_stray_space():
    rows = read(*(f"gas_turbine/gt_{year}.csv" for year in range(2011, 2016))).rows
    assert rows.shape == (36_733, 11) and rows.notna().all().all()


def test_the_power_plant_workbook():
    rows = read("power_plant/Folds5x2_pp.xlsx").rows
    assert rows.shape == (9568, 5)
    assert rows.iloc[0].to_dict() == {"AT": 14.96, "V": 41.76, "AP": 1024.07, "RH": 73.17, "PE": 463.26}
