"""Runs a `plantrank` command as a user does, and measures it with all the processes that it starts."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass
class Measured:
    wall: float
    cpu: float
    peak_mb: float
    status: int
    output: str

    def __str__(self):
        return f"{self.wall:7.2f} s wall {self.cpu:7.1f} s CPU {self.peak_mb:6.0f} MB"


def plantrank(*arguments, expect=0, python=sys.executable, **popen):
    before, started, peak = os.times(), time.perf_counter(), 0
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        process = psutil.Popen(
            [python, "-m", "plantrank", *map(str, arguments)],
            stdout=output,
            stderr=subprocess.STDOUT,
            **popen,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
                )
            time.sleep(min(0.1, 0.005 + (time.perf_counter() - started) / 100))
        wall, after = time.perf_counter() - started, os.times()
        output.seek(0)
        text = output.read()
    assert process.returncode == expect, text
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Measured(wall, cpu, peak / 1e6, process.returncode, text)
