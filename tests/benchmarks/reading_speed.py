"""Long CSV to table: `plantrank table FILE` against pandas' read_csv, pivot_table and resample.

    python -m tests.benchmarks.reading_speed [--rows 10000000] [--tags 50] [--style iso|european]

Each side is a process of its own that writes the table as CSV; the data is simulated. The samples are
evenly spaced, so both sides must give the same averages.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

STYLES = {"iso": (",", ".", "%Y-%m-%d %H:%M:%S"), "european": (";", ",", "%d.%m.%Y %H:%M:%S")}
PANDAS = """
import sys
import pandas as pd

path, separator, decimal, date_format = sys.argv[1:]
rows = pd.read_csv(path, sep=separator, decimal=decimal, parse_dates=["time"], date_format=date_format)
rows.pivot_table(index="time", columns="tag", values="value").resample("1h").mean().to_csv(sys.stdout)
"""


def write_samples(path, n_rows, n_tags, style):
    separator, decimal, date_format = STYLES[style]
    minutes = pd.date_range("2024-01-01", periods=n_rows // n_tags, freq="1min").strftime(date_format)
    tags = pa.array([f"FT{100 + n}" for n in range(n_tags)])
    rows = np.arange(len(minutes) * n_tags)
    values = pa.array(np.random.default_rng(0).normal(100, 20, len(rows)).round(4)).cast(pa.string())
    table = pa.table(
        {
            "time": pa.array(minutes).take(rows // n_tags),
            "tag": tags.take(rows % n_tags),
            "value": pc.replace_substring(values, ".", decimal),
        }
    )
    with path.open("wb") as file:
        file.write(f"{separator.join(table.column_names)}\n".encode())
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
        pyarrow.csv.write_csv(table, file, options)


def measure(arguments, output):
    """Seconds of wall clock, peak resident bytes, and CPU seconds."""
    peak, start, cpu = 0, time.perf_counter(), sum(os.times()[2:4])
    with output.open("wb") as file:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=file)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return time.perf_counter() - start, peak, sum(os.times()[2:4]) - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--tags", type=int, default=50)
    parser.add_argument("--style", choices=STYLES, default="iso")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "long.csv"
        write_samples(path, options.rows, options.tags, options.style)
        commands = {
            "plantrank": ["-m", "plantrank", "table", path, "--interval", "1h"],
            "pandas": ["-c", PANDAS, path, *STYLES[options.style]],
        }
        seconds, tables = {}, {}
        for side, command in commands.items():
            output = Path(name) / f"{side}.csv"
            runs = [measure(command, output) for _ in range(options.repeats)]
            seconds[side], tables[side] = min(run[0] for run in runs), pd.read_csv(output, index_col=0)
            peak, cpu = max(run[1] for run in runs), min(run[2] for run in runs)
            print(f"{side:10} {seconds[side]:6.2f} s  {cpu:6.2f} CPU s  {peak / 1e9:5.2f} GB")
    whole_hours = len(tables["pandas"]) - 1
    ours, theirs = (table[tables["pandas"].columns].to_numpy()[:whole_hours] for table in tables.values())
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    print(
        f"plantrank is {seconds['pandas'] / seconds['plantrank']:.1f} times as fast, with the same averages"
    )


if __name__ == "__main__":
    main()
