"""Many one-row drop files into the sample cache, and the refusal of a gzip that is too large.

    python -m tests.benchmarks.drop_folder [--files 2000 20000] [--tags 10] [--gzip-gib 2.5]

Each look at the folder is a process of its own; the data is simulated. The second look finds one new file.
"""

import argparse
import gzip
import os
import resource
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

START = datetime(2024, 1, 1)
MEMORY_CAP = 1500 << 20  # of data, for the refusal
CONFIG = """
timezone = "Europe/Berlin"
[sources.drops]
type = "files"
path = "drops/*.csv"
[kpis.kpi]
target = "FT0"
interval = "1min"
"""


def write_drops(folder, minutes, n_tags):
    rng, header = np.random.default_rng(0), ",".join(["time", *(f"FT{n}" for n in range(n_tags))])
    for minute in minutes:
        row = ",".join(map(str, [START + timedelta(minutes=minute), *rng.normal(100, 20, n_tags).round(2)]))
        (path := folder / f"{minute:06}.csv").write_text(f"{header}\n{row}\n")
        os.utime(path, (1e9 + minute,) * 2)


def plantrank(label, *arguments, **options):
    """Runs a command, prints what it took, and gives its output."""
    with tempfile.TemporaryFile("w+") as output:
        start, command = time.perf_counter(), [sys.executable, "-m", "plantrank", *map(str, arguments)]
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, **options)
        _, _, usage = os.wait4(process.pid, 0)
        seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        print(f"{label:32} {seconds:6.1f} s {cpu:6.1f} CPU s {usage.ru_maxrss / 1024:6.0f} MB")
        output.seek(0)
        return output.read()


def many_files(folder, n_files, n_tags):
    (folder / "drops").mkdir(parents=True)
    (config := folder / "plant.toml").write_text(CONFIG)
    looks = {f"{n_files:,} files": range(n_files), "  and one more": range(n_files, n_files + 1)}
    for label, minutes in looks.items():
        write_drops(folder / "drops", minutes, n_tags)
        end = (START + timedelta(minutes=minutes.stop)).isoformat()
        table = plantrank(label, "table", "-c", config, "--raw", "--from", START.date(), "--to", end)
        rows = [line for line in table.splitlines() if line[:1].isdigit() and ",," not in line]
        assert len(rows) == minutes.stop, table[:500]


def large_gzip(path, gib):
    lines = b"2024-01-01 00:00:00,FT100,123.456\n" * (1 << 19)
    with gzip.open(path, "wb", compresslevel=1) as file:
        for _ in range(int(gib * 2**30 / len(lines)) + 1):
            file.write(lines)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    answer = plantrank(f"{gib} GiB gzip, refused", "table", path, preexec_fn=cap)
    assert "split it" in answer, answer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="*", default=[2_000, 20_000])
    parser.add_argument("--tags", type=int, default=10)
    parser.add_argument("--gzip-gib", type=float, default=2.5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for n_files in options.files:
            many_files(Path(name) / str(n_files), n_files, options.tags)
        if options.gzip_gib:
            large_gzip(Path(name) / "large.csv.gz", options.gzip_gib)


if __name__ == "__main__":
    main()
