"""What went wrong on Windows. `.ci/wine` runs these there; here, Windows's refusals are acted out."""

import os
import subprocess
import sys
from pathlib import Path

from plantrank.store.files import write_whole
from tests.support.small_plant import small_plant

COMPILE = """
import pathlib, sys, tempfile

def touch(path, touch=pathlib.Path.touch):
    if sys.argv[1] not in str(path):
        raise PermissionError
    touch(path)

def probe(dir, probe=tempfile.TemporaryFile):
    assert sys.argv[1] in dir, "numba would try this read-only folder for ever"
    return probe(dir=dir)

pathlib.Path.touch, tempfile.TemporaryFile = touch, probe
from plantrank.model.forest.compiling import entry_point
from plantrank.model.writable import is_writable
print(entry_point(is_writable).stats.cache_path)
"""


def test_numba_is_never_left_to_try_a_read_only_folder(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "read-only")}
    environment |= {"XDG_CACHE_HOME": str(tmp_path / "AppData")}
    for writable, kept_in in (("AppData", "AppData"), ("nowhere", "None")):
        assert kept_in in subprocess.check_output(
            [sys.executable, "-c", COMPILE, writable], env=environment, text=True
        )


def test_redirected_output_is_utf_8(tmp_path):
    small_plant().rename(columns={"Feed": "ΔP 유량"}).to_csv(tmp_path / "plant.csv")
    done = subprocess.run(
        [sys.executable, "-m", "plantrank", "init", tmp_path / "plant.csv", "--target", "ΔP 유"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert "the nearest is 'ΔP 유량'" in done.stderr.decode()


def test_a_page_that_a_reader_holds_open_is_written(tmp_path, monkeypatch):
    def refuse(*paths):
        raise PermissionError(13, "Access is denied")

    write_whole(page := tmp_path / "index.html", "yesterday's")
    if os.name != "nt":
        monkeypatch.setattr(Path, "replace", refuse)
    with page.open():
        write_whole(page, "today's")
    assert (page.read_text(), list(tmp_path.iterdir())) == ("today's", [page])
