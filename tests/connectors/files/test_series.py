"""Nothing is merged, replaced or dropped silently: what tells series apart, and what marks a row as bad."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.reader import read_files
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.samples import TagInfo
from tests.support.files import by_tag, read, times, values, write


def at(hour, minute=0):
    return datetime(2025, 6, 20) + timedelta(hours=hour, minutes=minute)


def table(names, *rows, minute=0):
    return f"Time,{names}\n" + "".join(f"{at(hour, minute)},{row}\n" for hour, row in enumerate(rows))


def good(data):
    """The good values of each tag."""
    found = by_tag(data.samples.filter(data.samples["good"]))
    return {tag: list(series.values()) for tag, series in found.items()}


def read_named(folder, files, **options):
    return read_files(
        [write(folder, *file) for file in files.items()], ZoneInfo("UTC"), FileFormat(**options)
    )


@pytest.mark.parametrize("minute", [0, 5])
@pytest.mark.parametrize(("column", "tags"), [("Value", ["P_1", "P_2"]), ("Amps", ["P_1 Amps", "P_2 Amps"])])
def test_files_that_measure_different_things_are_named_apart(tmp_path, column, tags, minute):
    files = {
        "P_1_june.csv": table(column, *range(9)),
        "P_2_june.csv": table(column, *range(50, 59), minute=minute),
    }
    with pytest.raises(SourceError, match=r"P_2_june\.csv: .* of .*P_1_june\.csv.*`file_tag`"):
        read_named(tmp_path, files)
    for pattern in ("{tag}_*", "{tag}_june.csv"):
        found = good(read_named(tmp_path, files, file_tag=pattern))
        assert found == {tags[0]: list(range(9)), tags[1]: list(range(50, 59))}
    assert values(read_named(tmp_path, files, file_tag=""), column)[-1] == 58
    with pytest.raises(SourceError, match="does not fit file_tag"):
        read_named(tmp_path, files, file_tag="{tag}-*")


def test_a_correction_of_a_few_values_and_a_rolling_export_are_no_rivals(tmp_path):
    first = table("x", *range(8))
    assert values(read(tmp_path, first, first.replace(",3\n", ",9\n")), "x")[3] == 9
    rolled = "Time,x\n" + "".join(f"{at(hour)},50\n" for hour in range(2, 10))
    assert values(read(tmp_path, first, rolled), "x") == [0, 1] + [50] * 8


def test_blocks_of_one_period_in_one_file_are_refused(tmp_path):
    blocks = [
        "Point,Inlet\n",
        table("Value", *range(6)),
        "Point,Drain\n",
        table("Value", *range(6), minute=7),
    ]
    with pytest.raises(SourceError, match=r"line 10: a second block.*`file_tag`"):
        read(tmp_path, "".join(blocks))


def pumps(minutes_apart, label="Pump"):
    rows = (
        f"{at(hour, minutes_apart * pump)},{tag},P{pump},{100 * pump + hour}\n"
        for hour in range(6)
        for pump in (1, 2)
        for tag in ("amps", "head")
    )
    return f"Time,Tag,{label},Value\n" + "".join(rows)


@pytest.mark.parametrize("options", [{}, {"tag_column": ["Tag", "Pump"]}, {"tag_column": "tag,pump"}])
def test_a_tag_comes_from_several_columns(tmp_path, options):
    found = good(read(tmp_path, pumps(0), **options))
    assert sorted(found) == ["amps P1", "amps P2", "head P1", "head P2"]
    assert found["head P2"] == list(range(200, 206))


@pytest.mark.parametrize("label", ["Pump", "Unit"])
def test_machines_on_their_own_clocks_are_not_mixed(tmp_path, label):
    with pytest.raises(SourceError, match=f"'{label}' tells apart.*`tag_column`"):
        read(tmp_path, pumps(10, label))
    assert good(read(tmp_path, pumps(10, label), tag_column=f"Tag,{label}"))["amps P1"] == list(
        range(100, 106)
    )


def test_a_column_that_tells_nothing_apart_is_only_noted(tmp_path):
    data = read(tmp_path, table("Tag,Value,Analyst", *(f"ash,{n % 5},{'AB'[n % 2]}" for n in range(30))))
    assert list(good(data)) == ["ash"] and "'Analyst'" in data.notes[0]


def test_stacked_machines_with_a_column_for_each_measurement(tmp_path):
    rows = "".join(f"{at(hour)},M{n},{n},{10 * n}\n" for hour in range(2) for n in (1, 2))
    assert good(read(tmp_path, "Time,Mill,rpm,load\n" + rows, tag_column="Mill")) == {
        f"M{n} {name}": [size * n] * 2 for n in (1, 2) for name, size in (("rpm", 1), ("load", 10))
    }


def test_a_tag_is_known_by_its_name_rather_than_its_number(tmp_path):
    assert good(read(tmp_path, table("TagID,Tag Name,Value", "12,Steam,1"))) == {"Steam": [1]}


@pytest.mark.parametrize(
    ("names", "fine", "faulty", "options", "b"),
    [
        ("a,b,Quality", "1,2,Good", "0,0,Bad", {}, [2]),
        ("a,b,Qualität", "1,2,Gut", "0,0,Schlecht", {}, [2]),
        ("a,Qualité a,b", "1,Bonne,2", "0,Incertaine,3", {}, [2, 3]),
        ("a,b,Calidad", "1,2,192", "0,0,0", {}, [2]),
        ("Status,a,b", "192,1,2", "0,0,0", {}, [2]),
        ("a,b,OPC Quality", "1,2,0", "0,0,1", {"good_quality": [0]}, [2]),
        ("a,a_quality,b,b_quality", "1,Good,2,Good", "0,Comm Bad,3,Good", {"good_quality": ["Good"]}, [2, 3]),
        ("a,b,Status a,Status b", "1,2,Good,Good", "0,3,Bad,Good", {}, [2, 3]),
        ("a,b,a.Q", "1,2,y", "0,3,n", {"quality_column": "a.Q", "good_quality": ["y"]}, [2, 3]),
        ("a,Quality,b,Quality", "1,192,2,192", "0,24,3,192", {}, [2, 3]),
        ("a,Quality,b,Quality", "1,192,2,192", "0,24,3,192", {"good_quality": "opc_da"}, [2, 3]),
        ("a,b,Status", "1,2,Good", "0,0,I/O Timeout", {}, [2]),
        ("a,b,StatusCode", "1,2,0x00000000", "0,0,0x80310000", {}, [2]),
        ("a,a StatusCode,b", "1,0,2", "0,2147483648,3", {}, [2, 3]),
        ("a,a_QC,b,b Flag", "1,Good,2,Good", "0,Bad,3,Good", {}, [2, 3]),
        ("a,a Valid,b", "1,True,2", "0,False,3", {}, [2, 3]),
        ("Quality,a,Quality,b", "Good,1,Good,2", "Bad,0,Good,3", {}, [2, 3]),
        ("Millitm,Marker,a,Sts_00,b,Sts_01", "40,B,1, ,2, ", "41, ,0,U,3, ", {}, [2, 3]),
    ],
)
def test_quality_counts_for_its_row_or_its_own_tag(tmp_path, names, fine, faulty, options, b):
    data = read(tmp_path, table(names, fine, faulty), **options)
    assert good(data) == {"a": [1], "b": b} and [tag.name for tag in data.tags] == ["a", "b"]


@pytest.mark.parametrize(
    ("names", "rows", "options"),
    [
        ("Fan,Fan Status", ["1,Running", "0,Stopped"], {}),
        ("Fan,Status", ["1,OK", "0,OK"], {}),
        ("Fan,Status", ["1,OK", "0,Unit Down"], {}),
        ("Fan,Fan State", ["1,192", "0,0"], {}),
        ("Speed,Good", ["1,True", "0,False"], {}),
        ("Speed,Quality", ["1,Good", "0,Fair"], {}),
        ("Steam,Steam Quality", ["1,0.97", "0,0.95"], {}),
        ("Speed,Product Quality", ["1,Good", "0,Bad"], {}),
        ("Tempo,Produktqualität", ["1,Gut", "0,Schlecht"], {}),
        ("Tempo,Qualität", ["1,Gut", "0,Mittel"], {}),
        ("Vitesse,Qualité", ["1,0.97", "0,0.95"], {}),
        ("Speed,Quality", ["1,Good", "0,Bad"], {"quality_column": ""}),
    ],
)
def test_a_measurement_may_be_called_quality_or_status(tmp_path, names, rows, options):
    found = good(read(tmp_path, table(names, *rows), **options))
    assert list(found) == names.split(",") and all(len(series) == 2 for series in found.values())


@pytest.mark.parametrize("value", ["FT1 (t/h)", "FT1 [t/h]", "FT1.PV", "FT1.Value", "FT1.PV (t/h)"])
def test_a_quality_column_finds_its_tag_under_a_longer_name(tmp_path, value):
    content = table(f"{value},FT1.Quality,FT10", "1,Good,2", "0,Bad,3")
    assert good(read(tmp_path, content)) == {value: [1], "FT10": [2, 3]}


@pytest.mark.parametrize(
    ("name", "fine", "faulty"),
    [
        ("Good", True, False),
        ("State", "Good", "Bad"),
        ("QualityDetail", 192, 24),
        ("dataintegrity", 192, 0),
        ("Kwaliteit", "Goed", "Slecht"),
    ],
)
def test_a_long_files_quality_is_also_told_by_its_codes(tmp_path, name, fine, faulty):
    content = table(f"Tag,Value,{name}", f"a,1,{fine}", f"a,0,{faulty}")
    assert good(read(tmp_path, content)) == {"a": [1]}
    assert good(read(tmp_path, content, quality_column="")) == {"a": [1, 0]}


def test_thousands_written_as_k_are_not_mixed_with_plain_numbers(tmp_path):
    data = read(tmp_path, table("x,y", "1.2 K,1", "950,1", ",1", "1.1 K,1"))
    assert [value for value in values(data, "x") if value > 0] == [1.2, 1.1]
    assert "line 3: 'x' is not in K" in data.notes[0]


def test_prefixed_names_have_their_roles(tmp_path):
    assert good(read(tmp_path, table("PointName,PointVal,PointQuality", "a,1,Good", "a,0,Bad"))) == {"a": [1]}


def test_a_column_of_flags_names_no_tag(tmp_path):
    content = table("Log Flags,Status,Value", "{start},{ok},1", "{ },{fault},0")
    assert good(read(tmp_path, content, good_quality=["{ok}"])) == {"Value": [1]}


@pytest.mark.parametrize(
    ("cells", "numbers", "unit"),
    [
        (["7.5 m³/h", "Bad", "'-1.5", "8 m³/h"], [7.5, "Bad", -1.5, 8], "m³/h"),
        (["21,5°C", "-3°C", "1,125°C"], [21.5, -3, 1.125], "°C"),
        (["950 W", "980 W", "1.25 kW"], [950, 980, 1250], "W"),
        (["304L", "316L", "304L"], ["304L", "316L", "304L"], None),
        (["7 A", "7 B", "8 A"], ["7 A", "7 B", "8 A"], None),
    ],
)
def test_a_number_with_a_unit_is_a_number(tmp_path, cells, numbers, unit):
    data = read(tmp_path, table("x", *(f'"{cell}"' for cell in cells)))
    assert (values(data, "x"), data.tags) == (numbers, (TagInfo("x", unit),))


def test_each_tag_keeps_one_unit_over_rows_and_files(tmp_path):
    first = table("Tag,Value", "p,950 W", "t,20 °C", "t,21 °C", "t,70 °F")
    data = read(tmp_path, first, f"Time,Tag,Value\n{at(9)},p,1.5 kW\n")
    assert values(data, "p") == [950, 1500] and values(data, "t")[2] != 70
    assert "line 5: 't' is not in °C" in data.notes[0]


@pytest.mark.parametrize(
    ("header", "tags"),
    [
        ("At,Wind,Wind,Wind\n,,Gust,Lull\n", ["Wind", "Wind Gust", "Wind Lull"]),
        ("Date,Coal,Air,\n,Belt,North,South\n", ["Coal", "Air North", "Air South"]),
        ("Channel,1,2,3\nUnit,V,V,kPa\nMode,DC,DC,DC\nData\n", ["1", "2", "3"]),
        ("CH,01,01,02\nUnit,V,V,V\nKind,Low,High,Low\n", ["01 Low", "01 High", "02"]),
    ],
)
def test_names_come_from_the_header_rows_that_tell_columns_apart(tmp_path, header, tags):
    assert good(read(tmp_path, f"{header}{at(0)},5,6,7\n")) == dict(zip(tags, ([5], [6], [7]), strict=True))


def test_a_frame_saved_with_its_index_and_one_tag(tmp_path):
    assert good(read(tmp_path, f",time,x\n0,{at(0)},5\n1,{at(1)},6\n")) == {"x": [5, 6]}


def test_times_that_count_from_the_start_are_refused_with_advice_that_works(tmp_path):
    content = "Date,2025/06/20,2025/06/20\nTime,09:00:00,09:00:00\nX,a,Comment\n"
    content += "".join(f"{n}.5,{n}\n" for n in range(9))
    with pytest.raises(SourceError, match=r"3 column names.*set `columns`"):
        read(tmp_path, content)
    with pytest.raises(SourceError, match="read without `time_column`"):
        read(tmp_path, content, columns=["X", "a"], time_column="X")
    assert read(tmp_path, content, columns=["X", "a"]).rows["a"].tolist() == list(range(9))


@pytest.mark.parametrize(
    ("names", "cells", "options"),
    [
        ("Date,Hour", "2025-06-20,17", {}),
        ("Day,HE,Min", "20/06/2025,17,0", {"time_column": "Day,HE,Min"}),
        ("Y,M,D,Clock", "2025,6,20,17:00", {"time_column": ["Y", "M", "D", "Clock"]}),
        ("Date,Time,AM/PM", "2025-06-20,5:00,PM", {}),
        ("Date,Time,UTC offset", "2025-06-20,12:00:00,-05:00", {}),
        ("Timestamp,tz", "2025-06-20 19:00,+0200", {"time_column": "Timestamp"}),
        ("Timestamp,Time zone", "2025-06-20 17:00,Etc/UTC", {"zone": "Etc/UTC"}),
        ("Date,Time", "2025-06-20,17:00", {"time_column": "Time"}),
        ("Time", "Fri Jun 20 2025 22:30:00 GMT+0530 (India Standard Time)", {}),
    ],
)
def test_a_time_comes_from_several_columns(tmp_path, names, cells, options):
    data = read(tmp_path, f"{names},x\n{cells},1\n", **options)
    assert by_tag(data.samples) == {"x": {str(at(17)): 1}}


def test_milliseconds_tell_rows_of_one_second_apart(tmp_path):
    data = read(tmp_path, f"Time,Millitm,x\n{at(0)},5,1\n{at(0)},505,2\n")
    assert times(data, "x") == [f"{at(0)}.005000", f"{at(0)}.505000"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Date,Time,x\n2025-06-20,05:00:00 du.,1\n", "'Time'.* is not a clock"),
        ("Time,x\n2025-06-20 05:00 PDT,1\n", "zone PDT.*`timezone`"),
        ("Time,Zone,x\n2025-06-20 05:00,Asia/Tokyo,1\n", "zone Asia/Tokyo.*`timezone`"),
    ],
)
def test_a_clock_or_zone_that_cannot_be_read_is_named(tmp_path, content, message):
    with pytest.raises(SourceError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("once", [True, False])
@pytest.mark.parametrize("last_clock", [24, 48])
def test_the_small_hours_of_a_shift_day_are_of_the_next_date(tmp_path, once, last_clock):
    hours = range(7, 55, 3)
    dates = ["" if once and hour % 24 != 7 else f"{at(hour - 7):%F}" for hour in hours]
    rows = (
        f"{date},{((hour - 7) % 24 + 7) % last_clock}:00,1\n" for date, hour in zip(dates, hours, strict=True)
    )
    assert times(read(tmp_path, "Date,Time,x\n" + "".join(rows)), "x") == [str(at(hour)) for hour in hours]


def test_a_late_row_keeps_its_date(tmp_path):
    rows = "".join(f"{at(hour)},1\n" for hour in [*range(10, 24), 4])
    assert times(read(tmp_path, "Time,x\n" + rows), "x")[0] == str(at(4))
