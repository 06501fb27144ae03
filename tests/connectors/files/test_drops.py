"""A drop folder over many runs."""

import gzip
import json
import os
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files import connector
from plantrank_connectors.files.settings import FilesSettings
from plantrank_connectors.samples import join_samples
from plantrank_connectors.settings import SourceContext
from tests.support.files import by_tag, read, values, write
from tests.support.needs import data_file


class Folder:
    def __init__(self, path, zone="UTC"):
        self.path, self.zone, self.cursor, self.problems = path, ZoneInfo(zone), None, []

    def drop(self, name, content, age=0):
        path = write(self.path, name, content)
        if age:
            os.utime(path, (time.time() - age,) * 2)

    def run(self, path="*", **settings):
        """The deliveries that hold samples."""
        context = SourceContext("meters", self.zone, self.path)
        deliveries = list(
            FilesSettings(type="files", path=path, **settings).connect(context).changes(self.cursor)
        )
        self.cursor = json.loads(json.dumps(deliveries[-1].cursor)) if deliveries else self.cursor
        self.problems = [problem for delivery in deliveries for problem in delivery.problems]
        return [delivery for delivery in deliveries if len(delivery.samples)]


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def day(date, *cells):
    return "time;x\n" + "".join(f"{date} {6 * n:02}:00;{cell}\n" for n, cell in enumerate(cells or range(4)))


def origins(deliveries):
    return [delivery.origin for delivery in deliveries]


def series(deliveries):
    return by_tag(join_samples(delivery.samples for delivery in deliveries))["x"]


def test_each_file_is_parsed_once_and_never_changed(folder, monkeypatch):
    folder.drop("a.csv", day("2024-01-30"))
    before = (folder.path / "a.csv").stat().st_ctime_ns
    assert origins(folder.run()) == ["a.csv"]
    assert (folder.path / "a.csv").stat().st_ctime_ns == before
    monkeypatch.setattr(connector, "read_grid", None)
    folder.drop("a.csv", day("2024-01-30"), age=50)  # copied again, as it was
    assert folder.run() == []
    monkeypatch.setattr(connector, "load", None)
    assert folder.run() == []


def test_a_correction_comes_last(folder):
    folder.drop("b.csv", day("2024-01-30"), age=900)
    folder.drop("a_fixed.csv", day("2024-01-30", 7), age=600)
    assert [(one.origin, one.again) for one in folder.run()] == [("b.csv", None), ("a_fixed.csv", None)]
    folder.drop("b.csv", day("2024-01-30", 5, "", 6))
    (again,) = folder.run()
    assert again.again == "changed"
    assert list(series([again]).values()) == [5, 6]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_cut_anywhere_gives_no_wrong_value_and_is_read_whole_later(folder, encoding):
    whole = day("2024-01-30", 123.45, 678.91).replace("time", "Zeit ℃").encode(encoding)
    for length in range(0, len(whole), 3):
        folder.drop("a.csv", whole[:length])
        if found := folder.run():
            assert series(found) == {"2024-01-30 00:00:00": 123.45}
    folder.drop("a.csv", whole)
    assert list(series(folder.run()).values()) == [123.45, 678.91]


def test_a_last_line_without_its_end_counts_once_the_file_is_quiet(folder, monkeypatch):
    folder.drop("a.csv", day("2024-01-30").rstrip())
    assert len(series(folder.run())) == 3
    assert "last line" in folder.problems[0]
    assert folder.run() == []
    later = time.time() + 600
    monkeypatch.setattr(time, "time", lambda: later)
    assert len(series(folder.run())) == 4


def cut_inside_last_cell(date):
    return day(date, 1.5, 2, 308.074)[:-7]


@pytest.mark.parametrize("others", ["older", "newer", "deleted", "overwritten"])
def test_a_drop_that_stays_cut_inside_its_last_cell_gives_no_wrong_value(folder, others):
    folder.drop("a.csv", day("2024-01-30"), age=800 if others == "newer" else 1000)
    if others in ("deleted", "overwritten"):
        folder.run()
        (folder.path / "a.csv").unlink()
    name = "a.csv" if others == "overwritten" else "b.csv"
    folder.drop(name, cut_inside_last_cell("2024-01-31"), age=900)
    assert "2024-01-31 12:00:00" not in series(folder.run())
    assert "cut short" in folder.problems[0]
    assert [folder.run() for _ in range(3)] == [[]] * 3
    folder.drop(name, day("2024-01-31", 1.5, 2, 308.074))
    assert series(folder.run())["2024-01-31 12:00:00"] == 308.074


@pytest.mark.parametrize("mark", ".,")
def test_a_first_drop_shows_its_cut_by_its_decimals(folder, mark):
    folder.drop("a.csv", day("2024-01-30", 1.25, 2.75, 3.25, 308.07).replace(".", mark)[:-4], age=900)
    assert list(series(folder.run()).values()) == [1.25, 2.75, 3.25]


def test_an_exporter_that_never_ends_its_last_line_loses_nothing(folder):
    for date in ("28", "29", "30"):
        folder.drop(f"{date}.csv", day(f"2024-01-{date}").rstrip(), age=900)
        assert (len(series(folder.run())), folder.problems) == (4, [])


def test_named_files_show_each_other_a_cut(tmp_path):
    data = read(tmp_path, day("2024-01-30"), cut_inside_last_cell("2024-01-31"))
    assert values(data, "x")[-2:] == [1.5, 2] and "cut short" in data.notes[0]


def autumn_drops(folder, minutes, cuts):
    """The minutes that are read back, each at its true time, in the night when Berlin's clocks go back."""
    start, rows = datetime(2024, 10, 26, 22, tzinfo=UTC), []
    for minute in minutes:
        rows.append(f"{(start + timedelta(minutes=minute)).astimezone(folder.zone):%F %H:%M};{minute}\n")
    for number, (first, stop) in enumerate(pairwise([0, *cuts, len(rows)])):
        folder.drop(f"{number}.csv", "".join(["time;x\n", *rows[first:stop]]))
    found = series(folder.run())
    assert all(time == f"{start + timedelta(minutes=minute):%F %T}" for time, minute in found.items())
    return sorted(found.values())


@pytest.mark.parametrize("step", [15, 60])
def test_the_repeated_hour_may_be_split_between_two_drops_at_any_row(tmp_path, step):
    minutes = list(range(0, 360, step))
    for cut in range(1, len(minutes)):
        assert autumn_drops(Folder(tmp_path, "Europe/Berlin"), minutes, [cut]) == minutes


def test_a_drop_that_lies_within_the_repeated_hour_is_left_out_and_reported(tmp_path):
    folder = Folder(tmp_path, "Europe/Berlin")
    assert autumn_drops(folder, range(0, 360, 30), [6, 8]) == [0, 30, 60, 90, 120, 150, 240, 270, 300, 330]
    assert "1.csv: line 2 and 1 more: left out" in folder.problems[0] and "twice" in folder.problems[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bad.csv", "Export failed: no licence\n"),
        ("bad.csv", ""),
        ("bad.csv", "x,y\n1,2\n"),
        ("bad.csv", bytes(range(256)) * 4),
        ("bad.xlsx", b"PK\x03\x04 cut"),
        ("bad.parquet", b"PAR1\x15 cut"),
        ("bad.csv.gz", gzip.compress(b"time,x\n", mtime=0)[:-5]),
    ],
)
def test_a_broken_file_is_reported_until_it_is_gone(folder, name, content):
    folder.drop(name, content, age=900)
    folder.drop("good.csv", day("2024-01-30"))
    assert origins(folder.run()) == ["good.csv"]
    folder.run()
    assert [problem.split(":")[0] for problem in folder.problems] == [name]
    (folder.path / name).unlink()
    assert (folder.run(), folder.problems) == ([], [])


def test_exports_without_rows_and_temporary_files_are_no_fault(folder):
    folder.drop("quiet.csv", "Daily export\ntime;x\n;t/h\n")
    for name in ("~$book.xlsx", ".~lock.a.csv#", "a.csv.part", "Thumbs.db"):
        folder.drop(name, b"\x00\x01")
    assert (folder.run("."), folder.problems) == ([], [])


def test_patterns_reach_subfolders_and_endings_in_capitals(folder):
    (folder.path / "2024 [old]").mkdir()
    folder.drop("2024 [old]/A.CSV", day("2024-01-30"))
    assert (
        origins(folder.run("**/*.csv"))
        == origins(Folder(folder.path).run("2024 [old]"))
        == ["2024 [old]/A.CSV"]
    )


def test_no_file_is_an_error_only_before_the_first_drop(folder):
    with pytest.raises(SourceError, match=r"source meters: no file matches .*\*\.csv"):
        folder.run("*.csv")
    folder.drop("a.csv", day("2024-01-30"))
    folder.run()
    (folder.path / "a.csv").unlink()
    assert folder.run() == []
    folder.drop("b.csv", day("2024-01-31"))
    folder.run()
    assert list(folder.cursor["files"]) == ["b.csv"]


def test_spellings_are_remembered_after_their_file_is_deleted(folder):
    folder.drop("a.csv", day("31/01/2024", "0,5"))
    folder.run()
    (folder.path / "a.csv").unlink()
    folder.drop("b.csv", day("01/02/2024", "1,234").replace("x", "X"))
    assert series(folder.run()) == {"2024-02-01 00:00:00": 1.234}


def test_an_ambiguous_file_waits_for_the_next(folder):
    folder.drop("a.csv", day("01/02/2024"))
    assert folder.run() == [] and "`date_order`" in folder.problems[0]
    folder.drop("b.csv", day("02/02/2024"))
    assert {time[:10] for time in series(folder.run())} == {"2024-02-01", "2024-02-02"}


def test_a_day_that_continues_the_last_is_read_at_once(folder):
    folder.drop("a.csv", day("01/01/2024"))
    folder.run()
    folder.drop("b.csv", day("02/01/2024"))
    assert {time[:10] for time in series(folder.run())} == {"2024-01-02"}


def test_a_source_with_both_orders_guesses_neither(folder):
    for name, date in (("a", "13/01/2024"), ("b", "01/14/2024"), ("c", "01/02/2024")):
        folder.drop(f"{name}.csv", day(date))
    assert origins(folder.run()) == ["a.csv", "b.csv"]
    assert folder.problems[0].startswith("c.csv")


def test_a_drop_that_would_replace_another_wholesale_waits_for_a_setting(folder):
    folder.drop("kiln1.csv", day("2024-01-30"), age=900)
    folder.run()
    folder.drop("kiln2.csv", day("2024-01-30", 5, 6, 7, 8))
    for _ in range(2):
        assert folder.run() == [] and "`file_tag`" in folder.problems[0]
    assert [one.tags[0].name for one in folder.run(file_tag="{tag}")] == ["kiln1 x", "kiln2 x"]


def test_a_whole_correction_counts_once_the_earlier_file_is_gone(folder):
    folder.drop("a.csv", day("2024-01-30"), age=900)
    folder.drop("a_fixed.csv", day("2024-01-30", 5, 6, 7, 8))
    assert origins(folder.run()) == ["a.csv"]
    (folder.path / "a.csv").unlink()
    assert origins(folder.run()) == ["a_fixed.csv"]


def test_the_list_of_files_is_not_copied_for_each_file(folder):
    for date in range(10, 30):
        folder.drop(f"{date}.csv", day(f"2024-01-{date}"))
    assert [one.cursor is None for one in folder.run()] == [True] * 19 + [False]


def test_a_changed_setting_reads_the_files_again(folder):
    folder.drop("a.csv", day("01/02/2024", 1))
    folder.run(date_order="mdy")
    (again,) = folder.run(date_order="dmy")
    assert list(series([again])) == ["2024-02-01 00:00:00"]
    assert again.again == "reread"


def test_a_wholly_bad_day_is_data_once_the_scheme_has_worked(folder):
    for name, code in (("30", 192), ("31", 0)):
        folder.drop(f"{name}.csv", f"time,tag,value,quality\n2024-01-{name} 10:00,x,1,{code}\n")
        assert folder.run(good_quality=[192])[0].samples["good"].to_pylist() == [code == 192]


def test_steel_in_365_daily_drops_is_the_same_grid(folder, monkeypatch):
    monkeypatch.setattr(connector, "_BATCH_BYTES", 1)
    path = data_file("steel/Steel_industry_data.csv")
    header, *lines = path.read_bytes().splitlines(keepends=True)
    for n in range(365):
        folder.drop(f"{n:03}.csv", b"".join([header, *lines[96 * n : 96 * (n + 1)]]))
    drops, whole = folder.run(), Folder(folder.path).run(str(path))

    def grid(deliveries):
        frame = join_samples(delivery.samples for delivery in deliveries).to_pandas()
        return frame.astype({"tag": str}).set_index(["tag", "time"]).sort_index()

    assert grid(drops).equals(grid(whole)) and not folder.problems
    assert len(json.dumps(folder.cursor)) < 365 * 130
