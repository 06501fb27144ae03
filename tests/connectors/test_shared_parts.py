"""What several connectors share: quality schemes, secrets, wall-clock times and cells."""

import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantrank_connectors.cells import split_cells
from plantrank_connectors.database_urls import database_url
from plantrank_connectors.errors import SourceError
from plantrank_connectors.quality import QualitySettings, judge_quality
from plantrank_connectors.secrets import scrub
from plantrank_connectors.wall_clock import wall_to_utc
from tests.support.sources import every, utc


@pytest.mark.parametrize(
    ("scheme", "good", "bad"),
    [
        ("opc_da", [192, 216, "0xC0", "Good"], [0, 64, 24, None]),
        (
            "opc_ua",
            [0, 0x00960000, "Good"],
            [0x40000000, 0x80D70000, -(2**31), 0x00A50000, "GoodNoData", None],
        ),
        ("aveva", [0, 133], [1, 16, 192]),
        ("factorytalk", ["", " ", None], ["E", "S"]),
        ("ip21", [0, 4], [1, 2, 6]),
        ("proficy", ["Good NonSpecific", 100.0], ["Bad OffLine", 50.5, 0]),
        ("wincc", [1, "1,0", True], [0, "nan"]),
        ((192, "OK"), ["192.0", " ok"], [0, "", None]),
    ],
)
def test_quality_schemes(scheme, good, bad):
    codes = pa.array([None if code is None else str(code) for code in good + bad])
    assert judge_quality(codes, scheme).to_pylist() == [True] * len(good) + [False] * len(bad)


def test_a_misspelt_scheme_is_refused():
    with pytest.raises(ValueError, match="nearest valid one is 'opc_da'"):
        QualitySettings(quality_column="q", good_quality="opcda")


@given(st.text(st.characters(min_codepoint=33, max_codepoint=0x17F, exclude_characters="*"), min_size=4))
def test_any_password_reaches_the_driver_and_no_message(password):
    url = database_url("postgresql://reader@db/plant", password, Path())
    assert (url.password, url.host, url.drivername) == (password, "db", "postgresql+psycopg")
    assert password not in scrub(f"{password} {password!r} {password}", password)


def test_a_raw_at_sign_stays_in_the_password():
    url = database_url("mysql://me@corp:p@ss@db:3307/plant", None, Path())
    assert (url.username, url.password, url.host, url.port) == ("me@corp", "p@ss", "db", 3307)


def test_a_password_joins_an_odbc_string():
    url = database_url("mssql+pyodbc:///?odbc_connect=DSN%3Dplant", "a;b}", Path())
    assert url.query["odbc_connect"] == "DSN=plant;PWD={a;b}}}"


CHANGES = [
    ("Europe/Berlin", utc(2024, 3, 31, 1)),
    ("Europe/Berlin", utc(2024, 10, 27, 1)),
    ("America/Chicago", utc(2023, 11, 5, 7)),
    ("Australia/Lord_Howe", utc(2024, 4, 6, 15)),  # by half an hour
    ("America/Havana", utc(2024, 11, 3, 5)),  # at midnight
]


def bare(times, zone):
    return np.array([time.astimezone(zone).replace(tzinfo=None) for time in times], "datetime64[us]")


@given(st.sampled_from(CHANGES), st.sampled_from([1, 7, 10, 15, 30]), st.booleans(), st.integers(1, 3))
def test_clock_changes_lose_and_double_nothing(change, step, newest_first, tags):
    zone, times = ZoneInfo(change[0]), every(step, change[1] - timedelta(hours=4), 480 // step)
    times = [time for time in (times[::-1] if newest_first else times) for _ in range(tags)]
    series = np.arange(len(times)) % tags
    assert (wall_to_utc(bare(times, zone), zone, series) == bare(times, ZoneInfo("UTC"))).all()


@pytest.mark.parametrize("step", [15, 60])
def test_a_repeated_hour_sorted_by_the_wall_clock(step):
    zone, times = ZoneInfo("Europe/Berlin"), every(step, utc(2024, 10, 26, 22), 300 // step)
    order = np.argsort(bare(times, zone), kind="stable")
    assert (wall_to_utc(bare(times, zone)[order], zone) == bare(times, ZoneInfo("UTC"))[order]).all()


def test_a_single_row_in_the_repeated_hour_counts_only_if_none_is_near():
    def middle(*hours):
        wall = np.datetime64("2024-10-27") + np.array(hours, "timedelta64[h]")
        return str(wall_to_utc(wall, ZoneInfo("Europe/Berlin"))[1])[:16]

    assert (middle(1, 2, 3), middle(-6, 2, 10)) == ("NaT", "2024-10-27T01:00")


def test_a_clock_put_forward_late_is_followed_but_one_never_put_forward_is_not():
    def read(*stamps):
        wall = np.array([f"2024-03-31T{stamp}" for stamp in stamps], "datetime64[us]")
        return [str(time)[11:16] for time in wall_to_utc(wall, ZoneInfo("Europe/Berlin"))]

    assert read("01:45", "02:00", "03:15") == ["00:45", "01:00", "01:15"]
    assert read("01:00", "02:00", "03:00") == ["00:00", "", "01:00"]


def cells(given, decimal):
    return [row["text"] or row["value"] for row in split_cells(given, decimal).to_pylist()]


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_a_number_stored_as_text_keeps_every_bit(numbers):
    assert cells([*map(repr, numbers), "Running", 2.5, None], None) == [*numbers, "Running", 2.5, None]


def test_decimal_commas():
    assert cells(["1,5", " +2 ", "0,125", "Bad", "1,234.5", "a,b", ""], None) == [
        1.5,
        2,
        0.125,
        "Bad",
        1234.5,
        "a,b",
        None,
    ]
    assert cells(["1,234", "1.234", "1.234,5"], ",") == [1.234, 1234, 1234.5]
    assert cells(["1,234", "1.234"], ".") == [1234, 1.234]
    with pytest.raises(SourceError, match="'1,234' can be read two ways; set decimal"):
        cells(["1,234"], None)


def test_settings_load_nothing_heavy():
    imports = "; ".join(
        f"import plantrank_connectors.{kind}.settings"
        for kind in ("sql", "ignition", "pi", "opcua", "influxdb")
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{imports}; import sys; print(*sys.modules)"], text=True
    )
    assert {"numpy", "pyarrow", "sqlalchemy", "httpx", "asyncua", "oauthlib", "tenacity"}.isdisjoint(
        loaded.split()
    )
