"""One table, saved in many ways, gives the same samples."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats import unpacking as formats
from plantrank_connectors.files.reader import read_files
from tests.support.files import by_tag, read, times, write

TIMES = [datetime(2024, 3, 12, 21) + timedelta(hours=n) for n in range(6)]
COLUMNS = {
    "Flow": [6.24, 15.8, 18.375, 22.0, 0.5, 9.0],
    "Temp °C": [6.3, -5.2, 4.0, 1234.5, -0.25, 7.9],
    "Mode": ["Idle", "Idle", "Run", "Run", "Arrêt", "Run"],
}
EXPECTED = {tag: dict(zip(map(str, TIMES), cells, strict=True)) for tag, cells in COLUMNS.items()}
WIDE = [["time", *COLUMNS], *map(list, zip(TIMES, *COLUMNS.values(), strict=True))]
LONG = [
    ["time", "tag", "value"],
    *([t, tag, COLUMNS[tag][n]] for n, t in enumerate(TIMES) for tag in COLUMNS),
]
both_layouts = pytest.mark.parametrize("rows", [WIDE, LONG], ids=["wide", "long"])


def save(rows, number=str, date=str, **dialect):
    spell = {float: number, datetime: date, str: str}
    out = io.StringIO()
    writer = csv.writer(out, **{"lineterminator": "\n"} | dialect)
    writer.writerows([spell[type(cell)](cell) for cell in row] for row in rows)
    return out.getvalue()


def comma(number):
    return str(number).replace(".", ",")


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "plain": save,
    "windows": lambda rows: save(rows, lineterminator="\r\n").encode("utf-8-sig"),
    "old mac": lambda rows: save(rows, lineterminator="\r"),
    "western": lambda rows: save(rows).encode("cp1252"),
    "unicode text": lambda rows: save(rows, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "big endian": lambda rows: ("\ufeff" + save(rows)).encode("utf-16-be"),
    "decomposed accents": lambda rows: save(rows).replace("ê", "e\u0302"),
    "no last line end": lambda rows: save(rows).rstrip(),
    "bars": lambda rows: save(rows, delimiter="|"),
    "all quoted": lambda rows: save(rows, quoting=csv.QUOTE_ALL),
    "spaces after commas": lambda rows: save(rows).replace(",", ", "),
    "spaces before quotes": lambda rows: save(rows, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "decimal commas": lambda rows: save(rows, comma, delimiter=";"),
    "commas in dates": lambda rows: save(rows, european, "{:%b %d, %Y %H:%M}".format, delimiter=";"),
    "quoted decimal commas": lambda rows: save(rows, comma),
    "thousands commas": lambda rows: save(rows, "{:,}".format),
    "thousands points": lambda rows: save(rows, european, delimiter=";"),
    "thousands spaces": lambda rows: save(rows, lambda n: european(n).replace(".", "\xa0"), delimiter=";"),
    "exponents": lambda rows: save(rows, "{:E}".format),
    "typographic minus": lambda rows: save(rows, lambda n: str(n).replace("-", "−")),
    "brackets": lambda rows: save(rows, lambda n: f"({-n})" if n < 0 else str(n)),
    "trailing minus": lambda rows: save(rows, lambda n: f"{-n}-" if n < 0 else str(n)),
    "trailing separators": lambda rows: save(rows).replace("\n", ",\n"),
    "trailing separators on data": lambda rows: save([rows[0], *([*row, ""] for row in rows[1:])]),
    "trailing separator once": lambda rows: save([*rows[:3], [*rows[3], ""], *rows[4:]]),
    "title": lambda rows: "Plant 2, daily export\n\n" + save(rows),
    "export details": lambda rows: "From,2024-03-12\nRows,6\n2024-03-14\n\n" + save(rows),
    "long preamble": lambda rows: "# A remark on this export\n" * 60 + save(rows, delimiter=";"),
    "separator line": lambda rows: "sep=;\n" + save(rows, delimiter=";"),
    "group row": lambda rows: save([["Details", "Values", ""], *rows]),
    "empty rows": lambda rows: save([*rows[:2], [], ["  "], *rows[2:], ["", "", ""], []]),
    "totals": lambda rows: save([*rows, ["Total", *[99.5] * (len(rows[0]) - 1)], ["End of report"]]),
    "two exports joined": lambda rows: save(rows[:5]) + save([rows[0], *rows[3:]]),
    "padded names": lambda rows: save([[f" {name} " for name in rows[0]], *rows[1:]]),
    "reversed columns": lambda rows: save([row[::-1] for row in rows]),
    "newest first": lambda rows: save([rows[0], *rows[:0:-1]]),
    "row numbers": lambda rows: save([[str(n or ""), *row] for n, row in enumerate(rows)]),
    "date and time apart": lambda rows: save(
        [["Date", "Time", *rows[0][1:]], *([*str(row[0]).split(), *row[1:]] for row in rows[1:])]
    ),
    "date in parts": lambda rows: save(
        [["Year", "Month", "Day", "Hour", *rows[0][1:]]]
        + [[*map(str, row[0].timetuple()[:4]), *row[1:]] for row in rows[1:]]
    ),
}


@both_layouts
@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_samples(tmp_path, rows, way):
    assert by_tag(read(tmp_path, SAVED[way](rows)).samples) == EXPECTED


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("export.csv", data)
    return packed.getvalue()


PACKERS = {
    "GZ": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("ending", PACKERS)
def test_packed_files_are_read_and_cut_ones_refused(tmp_path, ending):
    packed = PACKERS[ending](save(WIDE).encode())
    path = write(tmp_path, f"export.csv.{ending}", packed)
    assert by_tag(read_files([path], ZoneInfo("UTC")).samples) == EXPECTED
    path.write_bytes(packed[:-12])
    with pytest.raises(SourceError, match=r"export\.csv.*cannot be read"):
        read_files([path], ZoneInfo("UTC"))


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "_KEPT_BYTES", 100)
    fitting = write(tmp_path, "fits.csv.gz", gzip.compress(save(LONG).encode()))
    assert by_tag(read_files([fitting], ZoneInfo("UTC")).samples) == EXPECTED
    monkeypatch.setattr(formats, "MAX_BYTES", 10_000)
    with pytest.raises(SourceError, match="split it"):
        read_files([write(tmp_path, "big.csv.gz", gzip.compress(b"1,2\n" * 10_000))], ZoneInfo("UTC"))


def workbook(**sheets):
    book, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


@both_layouts
def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path, rows):
    data = read(tmp_path, workbook(Cover=[["Monthly report"]], Data=[["Plant 2"], [], *rows]))
    assert (by_tag(data.samples), data.notes) == (EXPECTED, ())


def test_sheets_are_chosen_by_name_and_unread_ones_reported(tmp_path):
    book = workbook(March=WIDE, April=[["time", "x"], [TIMES[0], 1.234]])
    assert "not 'April'" in read(tmp_path, book).notes[0]
    assert by_tag(read(tmp_path, book, sheet="april").samples) == {"x": {str(TIMES[0]): 1.234}}
    with pytest.raises(SourceError, match="nearest is 'April'"):
        read(tmp_path, book, sheet="Apirl")


@pytest.mark.parametrize("zone", [None, "Asia/Seoul"])
def test_parquet_keeps_its_types_and_its_zone(tmp_path, zone):
    index = pd.DatetimeIndex(TIMES)
    frame = pd.DataFrame(COLUMNS, index.tz_localize("UTC").tz_convert(zone) if zone else index)
    data = read(
        tmp_path, frame.astype({"Mode": "category"}).to_parquet(), zone="Europe/Berlin" if zone else "UTC"
    )
    assert by_tag(data.samples) == EXPECTED


def test_other_encodings_are_set(tmp_path):
    korean = "시간,온도\n2024-03-13 01:00,5\n".encode("cp949")
    assert [tag.name for tag in read(tmp_path, korean, encoding="cp949").tags] == ["온도"]
    with pytest.raises(SourceError, match=r"`encoding`.*gbk.*cp949"):
        read(tmp_path, korean)


def test_a_code_page_that_was_guessed_is_named(tmp_path):
    czech = "čas,průtok\n2024-03-13 01:00,5\n".encode("cp1250")
    assert "read as Windows-1252; if names look wrong, set `encoding`" in read(tmp_path, czech).notes[0]
    assert read(tmp_path, czech, encoding="cp1250").notes == ()


def test_a_workbooks_clock_may_run_past_midnight(tmp_path):
    rows = [["Date", "Time", "x"], [date(2024, 3, 12), time(23), 1], [None, datetime(1900, 1, 1, 1), 2]]
    assert times(read(tmp_path, workbook(Shift=rows)), "x") == ["2024-03-12 23:00:00", "2024-03-13 01:00:00"]


@settings(max_examples=150)
@given(
    way=st.sampled_from(list(SAVED)),
    rows=st.sampled_from([WIDE, LONG]),
    start=st.integers(0, 300),
    length=st.sampled_from([0, 1, 7, 40, 1000]),
    junk=st.sampled_from([b"", b'"', b"\n", b",", b"\0", b"\xff", b"9", b":"]),
)
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path_factory, way, rows, start, length, junk):
    data = SAVED[way](rows)
    data = data.encode() if isinstance(data, str) else data
    try:
        found = read(tmp_path_factory.mktemp("damaged"), data[:start] + junk + data[start + length :])
    except SourceError as error:
        assert "export0.csv: " in str(error)
    else:
        assert (found.samples is None) != (found.rows is None)
