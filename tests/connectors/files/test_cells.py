"""Numbers, text and broken rows."""

import math

import pytest

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats import text
from tests.support.files import by_tag, read, values


def table(*rows, names="x", separator=";"):
    lines = [f"2024-01-31 {n // 60:02}:{n % 60:02}{separator}{row}\n" for n, row in enumerate(rows)]
    return f"time{separator}{names}\n" + "".join(lines)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "Bad", "2,25"], [1.5, "Bad", 2.25]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "12.5"], [1234, 12.5]),
        (["1.234", "12,5"], [1234, 12.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1'234.5", "+3", ".5", "45 %", "１２"], [1234.5, 3, 0.5, 45, 12]),
        (
            ["1417.5 1932394557", "1.2.3", "0x1F", "10²", "<0.1"],
            ["1417.5 1932394557", "1.2.3", "0x1F", "10²", "<0.1"],
        ),
        (["1", "", " ", "NA"], [1, "NA"]),
    ],
)
def test_cells(tmp_path, cells, expected):
    assert values(read(tmp_path, table("1", *cells)), "x")[1:] == expected


def test_spellings_of_not_a_number_are_not_states(tmp_path):
    found = values(read(tmp_path, table("1.5", "NaN", "-nan", "1.#QNAN", "-inf", "1.#INF")), "x")
    assert all(map(math.isnan, found[1:4])) and found[4:] == [-math.inf, math.inf]


def test_an_ambiguous_number_is_settled_by_the_file_the_source_or_the_setting(tmp_path):
    alone = table("1,234", "12,345")
    with pytest.raises(SourceError, match='line 2: the number 1,234 is ambiguous; set `decimal` to ","'):
        read(tmp_path, alone)
    assert values(read(tmp_path, alone, decimal="."), "x") == [1234, 12345]
    assert values(read(tmp_path, alone, table("0,5", names="y")), "x") == [1.234, 12.345]
    assert values(read(tmp_path, table("1,234;0.5", names="x;y")), "x") == [1234]
    assert values(read(tmp_path, table("1.234", separator=",")), "x") == [1.234]


def test_one_slip_of_the_hand_does_not_multiply_a_column(tmp_path):
    rows = ["12.345,0.5"] * 30 + ['"12,5",0.5']
    assert values(read(tmp_path, table(*rows, names="x,y", separator=",")), "x") == [12.345] * 30 + [12.5]


def test_blocks_of_a_large_file_agree(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 500)
    cells = ["1.234"] * 100 + ["Bad", "7;"] + ["2,5"] * 100 + ["1.234"]
    assert values(read(tmp_path, table(*cells)), "x") == [1234] * 100 + ["Bad", 7] + [2.5] * 100 + [1234]


def test_rows_whose_cells_may_have_shifted_are_left_out_by_line(tmp_path):
    data = read(tmp_path, table("1,2", "1,234.5,2", "3", "4,5", "6,7", names="x,y", separator=","))
    assert (values(data, "x"), values(data, "y")) == ([1, 4, 6], [2, 5, 7])
    assert "line 3: more cells" in data.notes[0] and "line 4: cut short" in data.notes[1]


def test_a_program_that_leaves_out_empty_last_cells_loses_nothing(tmp_path):
    data = read(tmp_path, table(*["1;2", "3;4", "5"] * 6, names="x;y"))
    assert (values(data, "x"), values(data, "y"), data.notes) == ([1, 3, 5] * 6, [2, 4] * 6, ())


def test_unquoted_decimal_commas_between_commas_are_refused(tmp_path):
    with pytest.raises(SourceError, match="`separator`"):
        read(tmp_path, table("1,5,2,5", "1,6,2,7", names="x,y", separator=","))


@pytest.mark.parametrize("row", ['"Run;1', '1;"Run'])
def test_an_open_quote_does_not_swallow_rows(tmp_path, row):
    with pytest.raises(SourceError, match="line 5: a quotation mark"):
        read(tmp_path, table(*["1;2"] * 3, row, "1;2", "1;2", names="x;y"))


def test_a_stray_quote_does_not_join_the_time_to_a_quoted_number(tmp_path):
    rows = '2024-01-31 00:00:00,"1,5",2\n"2024-01-31 00:01:00,"7,5",3\n'
    found = by_tag(read(tmp_path, "time,x,y\n" + rows).samples)
    assert found["x"] == {"2024-01-31 00:00:00": 1.5, "2024-01-31 00:01:00": 7.5}


def test_of_two_rows_for_one_time_the_later_counts(tmp_path):
    data = read(tmp_path, table("1", "2") + "2024-01-31 00:00;5\n", "time;x\n2024-01-31 00:01;6\n")
    assert by_tag(data.samples) == {"x": {"2024-01-31 00:00:00": 5, "2024-01-31 00:01:00": 6}}
    assert "the later row counts" in data.notes[0]
