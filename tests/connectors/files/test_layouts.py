import pytest

from plantrank.table.frames import table_from_frame
from plantrank_connectors.errors import SourceError
from plantrank_connectors.samples import TagInfo
from tests.support.files import by_tag, read, times, values

A, B = "2024-01-31 10:00:00", "2024-01-31 11:00:00"
TWO_TAGS = {"a": {A: 1, B: 3}, "b": {A: 2, B: 4}}


@pytest.mark.parametrize(
    "content",
    [
        f"ts,Messstelle,Messwert\n{A},a,1\n{A},b,2\n{B},a,3\n{B},b,4\n",
        f"id,TagName,DateTime,Value\n1,a,{A},1\n2,a,{B},3\n3,b,{A},2\n4,b,{B},4\n",
        f"a Time,a,b Time,b\n{A},1,{A},2\n{B},3,{B},4\n",
        f"a,,b,\n{A},1,{A},2\n{B},3,{B},4\n",
        f"a,,b,\nTime,Value,Time,Value\n{A},1,{A},2\n{B},3,{B},4\n",
        f",a,b\n,Lime feed,Coke feed\n{A},1,2\n{B},3,4\n",
        f"start,end,a,b\n{A},{B},1,2\n{B},2024-01-31 12:00,3,4\n",
        f"time,a,calibrated,b\n{A},1,2023-05-20,2\n{B},3,2023-05-20,4\n",
        f"time,a,b,a\n{A},1,2,1\n{B},3,4,3\n",
        f"Date        Time      a    b\n{A}   1    2\n{B}   3    4\n",
        f"Tag,a,b\nUnit,t/h,kW\nMin,0,0\nMax,9,9\n{A},1,2\n{B},3,4\n",
        f"time,a,b\n{A},1,2\n{B},3,4\nMin,1,2\nMax,3,4\n",
        f"#time,a,b\n{A},1,2\n{B},3,4\n",
    ],
)
def test_layouts_are_recognised(tmp_path, content):
    assert by_tag(read(tmp_path, content).samples) == TWO_TAGS


def test_columns_can_be_named_in_any_letter_case(tmp_path):
    content = f"When,K,Avg,Max\n{A},7,1,9\n{A},8,2,9\n"
    data = read(tmp_path, content, time_column="when", tag_column="k", value_column="AVG")
    assert by_tag(data.samples) == {"7": {A: 1}, "8": {A: 2}}
    with pytest.raises(SourceError, match="value_column = 'Avrg' is not a column; the nearest is 'Avg'"):
        read(tmp_path, content, tag_column="K", value_column="Avrg")


def test_tag_names_stay_text(tmp_path):
    names = ["NA", "null", "007", "None", "10-01-12", "10-01-13"]
    data = read(tmp_path, "time,tag,value\n" + "".join(f"{A},{name},1\n" for name in names))
    assert list(by_tag(data.samples)) == names
    assert list(by_tag(read(tmp_path, f"time,101,102\n{A},1,2\n").samples)) == ["101", "102"]


def test_letter_case_splits_tags_only_where_both_are_there_at_once(tmp_path):
    assert values(read(tmp_path, f"time,Flow\n{A},1\n", f"TIME,FLOW\n{B},2\n"), "Flow") == [1, 2]
    assert values(read(tmp_path, f"time,tag,value\n{A},Flow,1\n{B},FLOW,2\n"), "Flow") == [1, 2]
    assert list(by_tag(read(tmp_path, f"time,tag,value\n{A},t,1\n{A},T,2\n").samples)) == ["t", "T"]


def test_units_come_from_a_row_or_a_column(tmp_path):
    expected = (TagInfo("a", "t/h"), TagInfo("b", None))
    assert read(tmp_path, f"time,a,b\n,[t/h],-\n{A},1,2\n").tags == expected
    assert read(tmp_path, f"time,tag,value,unit\n{A},a,1,t/h\n{A},b,2,\n").tags == expected


def test_a_shared_name_takes_its_group_or_is_refused(tmp_path):
    rows = f"time,Flow,Temp,Flow,Temp\n{A},1,2,3,4\n"
    assert values(read(tmp_path, ",Line 1,,Line 2,\n" + rows), "Line 2 Temp") == [4]
    with pytest.raises(SourceError, match="columns 2 and 4 are both named 'Flow'; set `columns`"):
        read(tmp_path, rows)


def test_a_file_without_a_header_needs_its_columns_named(tmp_path):
    content = f"{A},1,9,2\n{B},3,9,4\n"
    with pytest.raises(SourceError, match="`columns`"):
        read(tmp_path, content)
    assert by_tag(read(tmp_path, content, columns=["time", "a", "", "b"]).samples) == TWO_TAGS
    with pytest.raises(SourceError, match="has 2 names, but the file has 4 columns"):
        read(tmp_path, content, columns=["time", "a"])


def test_machines_stacked_in_one_file_are_not_mixed_up(tmp_path):
    rows = [
        f"2024-01-31 1{hour}:00,M{machine},{machine},{machine}\n" for hour in range(5) for machine in (1, 2)
    ]
    with pytest.raises(SourceError, match="share their tag and time"):
        read(tmp_path, "time,machine,speed,load\n" + "".join(rows))


def coded(*codes, name="quality"):
    return f"time,tag,value,{name}\n" + "".join(
        f"2024-01-31 1{n}:00,a,5,{code}\n" for n, code in enumerate(codes)
    )


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (coded("Good", "Bad", "GOOD"), {}),
        (coded(192, 0, 216), {}),
        (coded(1, 0, 1, name="Validity"), {}),
        (coded(0, 1, 0), {"good_quality": "pi"}),
        (coded("y", "n", "y", name="flag"), {"quality_column": "flag", "good_quality": ["y"]}),
    ],
)
def test_a_bad_row_is_kept_and_marked(tmp_path, content, options):
    assert read(tmp_path, content, **options).samples["good"].to_pylist() == [True, False, True]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (coded(0, 1), {}, "set `good_quality`"),
        (coded(0, 1), {"good_quality": [192]}, "rejects every row"),
        (coded(0, 1, name="flag"), {"good_quality": [0]}, "set `quality_column`"),
    ],
)
def test_quality_is_never_guessed(tmp_path, content, options, message):
    with pytest.raises(SourceError, match=message):
        read(tmp_path, content, **options)


def test_a_long_row_without_a_value_is_a_bad_sample(tmp_path):
    assert read(tmp_path, f"time,tag,value\n{A},a,1\n{B},a,\n").samples["good"].to_pylist() == [True, False]


def test_wincc_markers_are_no_tags_and_its_day_count_settles_the_date(tmp_path):
    data = read(
        tmp_path,
        '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"\n'
        '"T1";"03/02/2024 12:00:00";1,5;1;45325500000\n'
        '"$RT_OFF$";"03/02/2024 12:00:10";0;2;45325500115,7\n'
        '"$RT_COUNT$";3;;;\n',
    )
    assert (data.tags, times(data, "T1")) == ((TagInfo("T1"),), ["2024-02-03 12:00:00"])


def test_files_without_times_keep_their_row_order(tmp_path):
    rows = read(tmp_path, "x;mode\n3,5;Run\n\nBad;Run\n", "X ;mode\n1;Idle\n2;RUN\n4;Idle\n7;\n").rows
    frame = table_from_frame(rows, "x").frame
    assert frame["x"].fillna(-1).tolist() == [3.5, -1, 1, 2, 4]
    assert frame["mode"].tolist() == ["RUN", "RUN", "Idle", "RUN", "Idle"]


def test_files_with_and_without_times_do_not_mix(tmp_path):
    with pytest.raises(SourceError, match=r"export1\.csv has none"):
        read(tmp_path, f"time,a\n{A},1\n", "a,b\n1,2\n")


@pytest.mark.parametrize("second", [f"time,b,a\n{B},4,3\n", f"time,b\n{B},4\n"])
def test_joined_exports_with_other_columns_are_refused(tmp_path, second):
    with pytest.raises(SourceError, match="line 4: a second header"):
        read(tmp_path, f"time,a,b\n2024-01-31 09:00,1,2\n{A},1,2\n{second}")


def test_a_state_beside_a_column_named_value_is_no_tag(tmp_path):
    assert list(by_tag(read(tmp_path, f"time,Value,Mode\n{A},1,Run\n{B},2,Idle\n").samples)) == [
        "Value",
        "Mode",
    ]
