"""A drop folder over many runs."""

import gzip
import json
import os
import time
from zoneinfo import ZoneInfo

import pytest

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files import connector
from plantrank_connectors.files.settings import FilesSettings
from plantrank_connectors.samples import join_samples
from plantrank_connectors.settings import SourceContext
from tests.support.files import by_tag, write
from tests.support.needs import data_file


class Folder:
    def __init__(self, path):
        self.path, self.cursor, self.problems = path, None, []

    def drop(self, name, content, age=0):
        path = write(self.path, name, content)
        if age:
            os.utime(path, (time.time() - age,) * 2)

    def run(self, path="*", **settings):
        """The deliveries that hold samples."""
        context = SourceContext("meters", ZoneInfo("UTC"), self.path)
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


def test_a_correction_comes_last_and_replaces_its_span(folder):
    folder.drop("b.csv", day("2024-01-30"), age=900)
    folder.drop("a_fixed.csv", day("2024-01-30", 7), age=600)
    assert [(one.origin, one.replaces) for one in folder.run()] == [("b.csv", None), ("a_fixed.csv", None)]
    folder.drop("b.csv", day("2024-01-30", 5, "", 6))
    (again,) = folder.run()
    assert [end.hour for end in again.replaces] == [0, 12]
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


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bad.csv", "Export failed: no licence\n"),
        ("bad.csv", ""),
        ("bad.csv", "x,y\n1,2\n"),
        ("bad.csv", bytes(range(256)) * 4),
        ("bad.xlsx", b"PK\x03\x04 cut"),
        ("bad.parquet", b"PAR1\x15 cut"),
        ("bad.csv.gz", gzip.compress(b"time,x\n")[:-5]),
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


def test_a_changed_setting_reads_the_files_again(folder):
    folder.drop("a.csv", day("01/02/2024", 1))
    folder.run(date_order="mdy")
    (again,) = folder.run(date_order="dmy")
    assert list(series([again])) == ["2024-02-01 00:00:00"]
    assert again.replaces[0].year < 2024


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
    assert len(json.dumps(folder.cursor)) < 365 * 80
