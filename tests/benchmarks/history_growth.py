"""A daily sync and table, with more and more years of simulated history in the cache behind it.

python -m tests.benchmarks.history_growth [--source sqlite] [--years 1 3 10] [--tags 50] [--seconds 900]
"""

import argparse
import os
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from plantrank.config.plant import parse_config
from plantrank.ingest.plant_data import PlantData

DAY = timedelta(days=1)
TODAY = datetime(2025, 1, 6, tzinfo=UTC)
SOURCES = {
    "files": {"type": "files", "path": "drops/*.parquet"},
    "sqlite": {"type": "sql", "url": "sqlite:///plant.db", "table": "history", "time_column": "time"},
}


def deliver(folder, day, options):
    """One more day: a dropped file, or rows in an indexed table."""
    times = pd.date_range(day, day + DAY, freq=f"{options.seconds}s", inclusive="left", name="time")
    values = np.random.default_rng(day.toordinal()).normal(50, 5, (len(times), options.tags)).round(2)
    rows = pd.DataFrame(values, times.tz_localize(None), [f"T{n}" for n in range(options.tags)])
    if options.source == "sqlite":
        with closing(sqlite3.connect(folder / "plant.db")) as database:
            rows.to_sql("history", database, if_exists="append")
        return
    path = folder / "drops" / f"{day:%F}.parquet"
    path.parent.mkdir(exist_ok=True)
    rows.reset_index().to_parquet(path)
    os.utime(path, (day.timestamp(),) * 2)


def daily_run(config, end, span):
    started = time.process_time()
    data = PlantData(config)
    data.sync("k", end - span, end)
    synced = time.process_time()
    table = data.table("k", end - span, end)
    assert table.frame.iloc[-1].notna().all()
    return synced - started, time.process_time() - synced


def measure(folder, years, options):
    history = round(365 * years) * DAY
    span = min(history, 365 * DAY)
    for number in range(history.days, 0, -1):
        deliver(folder, TODAY - number * DAY, options)
    plant = {"sources": {"plant": SOURCES[options.source]}, "kpis": {"k": {"target": "T0"}}}
    config = parse_config(plant, folder)
    PlantData(config).sync("k", TODAY - history, TODAY)
    _, first_table = daily_run(config, TODAY, span)
    runs = []
    for number in range(7):  # the work varies with the day of the week
        deliver(folder, TODAY + number * DAY, options)
        runs.append(daily_run(config, TODAY + (number + 1) * DAY, span))
    return *map(statistics.mean, zip(*runs, strict=True)), first_table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", choices=SOURCES, default="files")
    parser.add_argument("--years", type=float, nargs="+", default=[1, 3, 10])
    parser.add_argument("--tags", type=int, default=50)
    parser.add_argument("--seconds", type=int, default=900, help="between samples")
    options = parser.parse_args()
    print("CPU seconds: years, daily sync, daily table, first table")
    for years in options.years:
        with tempfile.TemporaryDirectory() as folder:
            print(
                f"{years:g}",
                *(f"{seconds:.3f}" for seconds in measure(Path(folder), years, options)),
                sep="\t",
            )


if __name__ == "__main__":
    main()
