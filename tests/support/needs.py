"""What a test needs from outside, and what happens where it is missing."""

import importlib.util
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("PLANTRANK_TEST_DATA", ROOT.parent / "shared" / "data"))


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}; set PLANTRANK_TEST_DATA")
    return DATA / name


def program(name, *other_folders):
    """The program's path. Without it the test is skipped, or fails in CI, which installs them all."""
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, other_folders)]))
    if not found:
        _missing(name)
    return found


def library(name):
    """The same for a module that the `test` extra leaves out, because it must be compiled."""
    return importlib.import_module(name) if importlib.util.find_spec(name) else _missing(name)


def _missing(name):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


@contextmanager
def listening(command, port, log, **options):
    """Runs a server until the block ends, which starts once it listens on that port of loopback."""
    with log.open("a") as file, subprocess.Popen(command, stdout=file, stderr=file, **options) as process:
        try:
            give_up = time.monotonic() + 120
            while not _answers(port):
                if process.poll() is not None or time.monotonic() > give_up:
                    pytest.fail(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
