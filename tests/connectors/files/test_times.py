from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from plantrank_connectors.errors import SourceError
from tests.support.files import by_tag, read, times, values


def table(*stamps, name="time"):
    return f"{name};x\n" + "".join(f"{stamp};{n}\n" for n, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2024-01-31T18:30",
            "2024/1/31 18:30:00.0000000",
            "2024. 1. 31. 오후 6:30:00",
            "2024年1月31日 18:30",
        ),
        *(
            "31/01/2024 18:30",
            "31.01.2024, 18:30",
            "1/31/2024 6:30 PM",
            "1/31/24 6:30:00 p.m.",
            "31 01 2024 18:30",
        ),
        *("31-Jan-24 18:30:00", "31JAN2024:18:30:00", "31 janv. 2024 18h30", "Jan 31st, 2024 at 6:30pm"),
        *(
            "Wed Jan 31 18:30:00 2024",
            "Wednesday, 31 January 2024 18:30",
            "18:30 31/01/2024",
            "18:30:00 2024-01-31",
        ),
        *("20240131 18:30", "20240131T183000", "20240131183000", "202401311830", "2024-01-31-18.30.00"),
        *(
            "45322.77083",
            "45322,7708333333",
            "31.01.2024 18.30",
            " 2024-01-31  18:30 ",
            "2024-01-31_18-30-00",
        ),
        *("1706722200", "1706722200000", "1706722200000000", "1706722200000000000", "1.7067222e9"),
        *("2024-01-31T17:30:00Z", "2024-01-31 12:30-05:00", "31/01/2024 23:00 +0530", "2024-01-31 17:30 UTC"),
        *("31.01.2024 18:30 CET", "Wed, 31 Jan 2024 17:30:00 GMT", "2024-01-31 19:30:00+02"),
    ],
)
def test_spellings_of_one_time(tmp_path, cell):
    assert times(read(tmp_path, table(cell), zone="Europe/Berlin"), "x") == ["2024-01-31 17:30:00"]


@pytest.mark.parametrize("spelling", ["%d/%m/%y %H", "%d-%b-%Y %Hh", "%Y/%m/%dT%H"])
def test_a_date_with_the_hour_alone(tmp_path, spelling):
    hours = [datetime(2014, 1, 6, 20) + timedelta(hours=n) for n in range(60)]
    assert times(read(tmp_path, table(*(f"{hour:{spelling}}" for hour in hours))), "x") == list(
        map(str, hours)
    )


def test_spellings_mix_in_one_column(tmp_path):
    cells = [
        "2024-01-31",
        "2024-01-31 00:00:01",
        "2024-01-31 00:00:01.25",
        "31/01/2024 12:05 AM",
        "2024-01-31 24:00",
    ]
    assert times(read(tmp_path, table(*cells)), "x") == [
        "2024-01-31 00:00:00",
        "2024-01-31 00:00:01",
        "2024-01-31 00:00:01.250000",
        "2024-01-31 00:05:00",
        "2024-02-01 00:00:00",
    ]


@pytest.mark.parametrize(("name", "hour"), [("time_utc", 12), ("Date Time, GMT-05:00", 17), ("time", 3)])
def test_a_zone_in_the_column_name_counts(tmp_path, name, hour):
    data = read(tmp_path, table("2024-01-31 12:00", name=name), zone="Asia/Seoul")
    assert times(data, "x") == [f"2024-01-31 {hour:02}:00:00"]


def test_running_hours_are_not_spreadsheet_days(tmp_path):
    assert read(tmp_path, table(45001, 45002, name="Run time")).rows["Run time"].tolist() == [45001, 45002]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["01/02/2024 10:00", "13/02/2024 10:00"], "2024-02-01"),
        (["01/02/2024 10:00", "01/13/2024 10:00"], "2024-01-02"),
        (["01/02/2024 22:00", "01/02/2024 23:00", "02/02/2024 00:00", "02/02/2024 01:00"], "2024-02-01"),
        (["01/02/2024 22:00", "01/02/2024 23:00", "01/03/2024 00:00", "01/03/2024 01:00"], "2024-01-02"),
        (["01/10/2023", "01/11/2023", "01/12/2023", "01/01/2024", "01/02/2024"], "2023-10-01"),
        (["02/03/2024", "11/03/2024", "05/04/2024", "01/05/2024"], "2024-03-02"),
        (["24-03-15 22:00", "24-03-15 23:00", "24-03-16 00:00", "24-03-16 01:00"], "2024-03-15"),
        (["01.02.2024 10:00"], "2024-02-01"),
    ],
)
def test_the_file_settles_its_date_order(tmp_path, cells, first):
    assert times(read(tmp_path, table(*cells)), "x")[0].startswith(first)


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2024 10:00", "01/02/2024 11:00"],
        ["01/02/2024", "01/03/2024", "01/04/2024", "01/05/2024"],
        ["01/02/2024 10:00", "01/02/2024 10:05", "01/03/2024 10:00", "01/03/2024 10:05"],
    ],
)
def test_an_ambiguous_order_is_refused_until_it_is_set(tmp_path, cells):
    with pytest.raises(
        SourceError, match=r'line 2.*`date_order` to "dmy" for 2024-02-01 or "mdy" for 2024-01-02'
    ):
        read(tmp_path, table(*cells))
    assert times(read(tmp_path, table(*cells), date_order="mdy"), "x")[0].startswith("2024-01-02")


def test_orders_that_contradict_are_refused(tmp_path):
    with pytest.raises(SourceError, match="not all in one order"):
        read(tmp_path, table("13/01/2024", "01/14/2024"))
    with pytest.raises(SourceError, match="'13/01/2024' does not fit date_order"):
        read(tmp_path, table("13/01/2024"), date_order="mdy")


@pytest.mark.parametrize("options", [{}, {"date_order": "dmy"}])
def test_iso_dates_stay_as_they_are_beside_day_first_files(tmp_path, options):
    data = read(
        tmp_path, table("31/01/2026 08:00"), table("2026-02-01 08:00"), table("03/02/2026 08:00"), **options
    )
    assert [time[:10] for time in times(data, "x")] == ["2026-01-31", "2026-02-01", "2026-02-03"]


def test_an_unreadable_time_costs_its_row_only(tmp_path):
    data = read(tmp_path, table("2024-02-28 10:00", "2024-02-30 10:00", "2024-03-01 10:00"))
    assert values(data, "x") == [0, 2]
    assert "line 3: '2024-02-30 10:00'" in data.notes[0]


def test_an_unknown_spelling_is_not_taken_for_a_file_without_times(tmp_path):
    with pytest.raises(SourceError, match="'week 5' is not a date"):
        read(tmp_path, table("week 5", "week 6"))


DAY = [f"2024-01-31 {clock}" for clock in ("06:00", "12:00", "18:00", "00:00")]


def test_a_midnight_that_closes_its_date_is_24_00(tmp_path):
    assert by_tag(read(tmp_path, table(*DAY)).samples)["x"]["2024-02-01 00:00:00"] == 3


@pytest.mark.parametrize("by_time", [True, False])
def test_24_00_is_judged_for_each_tag(tmp_path, by_time):
    rows = [(n, f"{stamp},{tag},1\n") for tag in "ab" for n, stamp in enumerate(DAY)]
    data = read(tmp_path, "time,tag,value\n" + "".join(row for _, row in (sorted(rows) if by_time else rows)))
    assert times(data, "a")[-1] == times(data, "b")[-1] == "2024-02-01 00:00:00"


def test_newest_first_and_tag_by_tag_files_keep_their_midnights(tmp_path):
    forward = sorted(DAY)
    assert times(read(tmp_path, table(*forward[::-1])), "x")[0] == "2024-01-31 00:00:00"
    data = read(
        tmp_path, "time,tag,value\n" + "".join(f"{stamp},{tag},1\n" for tag in "ab" for stamp in forward)
    )
    assert times(data, "b")[0] == "2024-01-31 00:00:00"


@pytest.mark.parametrize("day", [datetime(2024, 3, 30, 20), datetime(2024, 10, 26, 20)])
@pytest.mark.parametrize("minutes", [15, 60])
@pytest.mark.parametrize("direction", [1, -1])
def test_clock_changes_lose_and_double_nothing(tmp_path, day, minutes, direction):
    utc = [day + timedelta(minutes=minutes * n) for n in range(40)]
    local = [
        f"{time.replace(tzinfo=UTC).astimezone(ZoneInfo('Europe/Berlin')):%d.%m.%Y %H:%M}" for time in utc
    ]
    rows = [f"{stamp},{tag},{n}\n" for n, stamp in enumerate(local) for tag in "ab"][::direction]
    found = by_tag(read(tmp_path, "time,tag,value\n" + "".join(rows), zone="Europe/Berlin").samples)
    assert found["a"] == found["b"] == {str(time): n for n, time in enumerate(utc)}


def test_a_clock_that_ignores_daylight_saving_is_reported(tmp_path):
    data = read(tmp_path, table(*(f"2024-03-31 0{hour}:00" for hour in range(5))), zone="Europe/Berlin")
    assert values(data, "x") == [0, 1, 3, 4]
    assert "line 4" in data.notes[0] and "`timezone`" in data.notes[0]
