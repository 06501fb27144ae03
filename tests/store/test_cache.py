import errno
import json
import os
import subprocess
import sys
import time

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantrank.errors import PlantrankError
from plantrank.store.cache import folder as cache_folder
from plantrank.store.cache.folder import CacheFolder
from plantrank.store.cache.reader import SampleCache
from plantrank.store.cache.series import Clearing, from_origin, times
from plantrank.store.cache.writer import writing
from plantrank.table.spans import DAY, micros, union, without
from plantrank_connectors.samples import split_by_tag
from tests.support.memory_source import as_samples, day, hourly
from tests.support.needs import ROOT

TAGS = ["a", "../b", "CON"]
START = micros(day(0))
MONTH = (START, START + 30 * DAY)


def put(cache, rows, cleared=None):
    cache.put("s", split_by_tag(from_origin(as_samples(rows), 0)), cleared or {})


def fill(folder, value):
    with writing(folder) as cache:
        put(cache, hourly(TAGS, 0, 30).assign(value=float(value)))


def values_in(folder):
    found = SampleCache(folder).read("s", TAGS, MONTH)
    assert [series.num_rows for series in found.values()] == [720] * 3
    return {value for series in found.values() for value in series["value"].to_pylist()}


def files_in(folder):
    return sorted(path.name for path in (folder.path / "samples").iterdir())


@pytest.fixture
def folder(tmp_path):
    return CacheFolder(tmp_path / "cache")


spans = st.tuples(st.integers(0, 30), st.integers(0, 30))


@given(st.lists(spans), st.lists(spans))
def test_spans_behave_as_sets(some, holes):
    def members(found):
        return {number for span in found for number in range(*span)}

    assert members(union(some)) == members(some)
    assert members(without(some, holes)) == members(some) - members(holes)


edits = st.tuples(
    st.dictionaries(
        st.tuples(st.sampled_from(TAGS), st.integers(0, 30)), st.sampled_from([1.0, 2.0]), max_size=6
    ),
    st.dictionaries(st.sampled_from(TAGS), spans, max_size=1),
)


@given(st.lists(edits, min_size=1, max_size=5), spans)
def test_it_behaves_as_a_dictionary_with_a_history(tmp_path_factory, history, asked):
    folder, model, changes = CacheFolder(tmp_path_factory.mktemp("cache")), {}, []
    for added, cleared in history:
        rows = [(tag, day(number), value, None, True) for (tag, number), value in added.items()]
        clearings = {tag: [Clearing((START + a * DAY, START + b * DAY))] for tag, (a, b) in cleared.items()}
        with writing(folder) as cache:
            put(cache, pd.DataFrame(rows, columns=["tag", "time", "value", "text", "good"]), clearings)
        before = model
        model = {
            key: value for key, value in model.items() if key[1] not in range(*cleared.get(key[0], (0, 0)))
        }
        model |= added
        if model != before:
            changes.append({key for key, _ in before.items() ^ model.items()})
    cache = SampleCache(CacheFolder(folder.path))
    assert cache.manifest.revision == len(changes)
    first, last = min(asked), max(asked) + 1
    for tag, series in cache.read("s", TAGS, (START + first * DAY, START + last * DAY)).items():
        own = sorted((number, value) for (name, number), value in model.items() if name == tag)
        expected = [pair for pair in own if pair[0] < first][-1:] + [p for p in own if first <= p[0] < last]
        assert list(zip((times(series) - START) // DAY, series["value"].to_pylist(), strict=True)) == expected
        for revision in range(len(changes) + 1):
            changed = [START + n * DAY for keys in changes[revision:] for name, n in keys if name == tag]
            assert cache.changed_since("s", [tag], revision) == min(changed, default=None)
    pages = cache.source("s").pages
    named = {entry.file for week in pages for entry in cache.page("s", week).values() if entry.file}
    assert set(files_in(folder)) == named | {file for file, _ in pages.values()}


def test_texts_bad_samples_and_nan_are_kept_and_compare_equal(folder):
    rows = hourly("a", 0, 1).head(3).assign(value=[None, None, 3.0], text=["Run", None, None])
    samples = as_samples(rows.assign(good=[True, False, True]))
    samples = samples.set_column(2, "value", [[None, None, float("nan")]])
    for _ in range(2):
        with writing(folder) as cache:
            cache.put("s", split_by_tag(from_origin(samples, 0)), {})
    series = SampleCache(folder).read("s", ["a"], MONTH)["a"]
    assert (series["text"].to_pylist(), series["good"].to_pylist()) == (
        ["Run", None, None],
        [True, False, True],
    )
    assert folder.manifest().revision == 1


def test_a_tag_is_read_from_the_middle_of_a_large_file(folder):
    tags = [f"t{number}" for number in range(500)]
    rows = hourly(tags, 2, 9)
    with writing(folder) as cache:
        put(cache, rows)
    for tag, series in SampleCache(folder).read("s", ["t499", "t195", "t450"], MONTH).items():
        assert series["value"].to_pylist() == rows.value[rows.tag == tag].tolist()


def test_a_disk_that_fills_at_any_write_leaves_the_last_commit(folder, monkeypatch):
    fill(folder, 1)
    files, write = files_in(folder), cache_folder._write
    for allowed in range(len(files) + 1):
        countdown = iter(range(allowed))

        def write_until_full(path, content, countdown=countdown):
            if next(countdown, None) is None:
                write(path, content[:10])
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            write(path, content)

        monkeypatch.setattr(cache_folder, "_write", write_until_full)
        with pytest.raises(PlantrankError, match=r"cannot write the sample cache .*: No space left"):
            fill(folder, 2)
        assert (values_in(folder), files_in(folder)) == ({1}, files)
    monkeypatch.undo()
    fill(folder, 2)
    assert values_in(folder) == {2}


WRITE_FOR_EVER = """
import itertools, pathlib, sys
from tests.store.test_cache import CacheFolder, fill
folder = CacheFolder(pathlib.Path(sys.argv[1]))
for _ in itertools.count():
    fill(folder, folder.manifest().revision + 1)
    print(flush=True)
"""


def test_a_killed_writer_leaves_one_whole_commit_and_no_litter(folder):
    command = [sys.executable, "-c", WRITE_FOR_EVER, folder.path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        time.sleep(0.005)
        writer.kill()
    assert values_in(folder) == {folder.manifest().revision}
    fill(folder, 0)
    assert len(files_in(folder)) == 2 * len(folder.manifest().sources["s"].pages)


def test_a_damaged_file_is_named_and_never_read_as_data(folder):
    fill(folder, 1)
    file = next((folder.path / "samples").glob("*.parquet"))
    content = bytearray(file.read_bytes())
    for at in range(60, 400, 20):
        content[at] ^= 0xFF
    file.write_bytes(content)
    with pytest.raises(PlantrankError, match=file.name):
        values_in(folder)


def test_without_its_manifest_nothing_is_deleted(folder):
    fill(folder, 1)
    files = files_in(folder)
    (folder.path / "manifest.json").unlink()
    with pytest.raises(PlantrankError, match=r"manifest\.json"):
        fill(folder, 2)
    assert files_in(folder) == files


def test_a_later_format_is_refused(folder):
    fill(folder, 1)
    (folder.path / "manifest.json").write_text('{"format": 2, "sources": []}')
    with pytest.raises(PlantrankError, match="later plantrank"):
        fill(folder, 2)


def test_format_1_opens(folder):
    """Spelled out by hand, as users' caches have it."""
    (folder.path / "samples").mkdir(parents=True)
    times = pd.to_datetime([START, START + DAY], unit="us", utc=True)
    rows = pd.DataFrame({"tag": "a", "time": times, "value": [1.5, 2.5], "text": None, "good": True})
    from_origin(as_samples(rows), 1).to_pandas().to_parquet(folder.path / "samples" / "1-a.parquet")
    source = {
        "reading": "",
        "catalog": "1-c.json",
        "inbox": "1-i.json",
        "pages": {"2668": ["1-p.json", 1]},
        "tags": {"a": {"weeks": [[2668, 2669]], "answered": [], "covered": []}},
        "discards_history": False,
    }
    receipt = {"origin": 1, "span": [START, START + DAY + 1], "problems": []}
    documents = {
        "manifest.json": {"format": 1, "generation": 1, "revision": 1, "sources": {"s": source}, "trash": []},
        "samples/1-p.json": {"a": ["1-a.parquet", 0, 2, START, START + DAY, [[1, START]]]},
        "samples/1-c.json": {"a": ["t/h", None]},
        "samples/1-i.json": {"cursor": {"at": 3}, "receipts": {"a.csv": receipt}, "problems": []},
    }
    for name, content in documents.items():
        (folder.path / name).write_text(json.dumps(content))
    cache = SampleCache(folder)
    assert cache.read("s", ["a"], MONTH)["a"]["value"].to_pylist() == [1.5, 2.5]
    assert (cache.catalog("s")["a"].unit, cache.inbox("s").cursor) == ("t/h", {"at": 3})
    assert cache.changed_since("s", ["a"], 0) == START
