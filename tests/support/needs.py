"""What a test needs from outside, and what happens where it is missing."""

import os
import shutil
import socket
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
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
