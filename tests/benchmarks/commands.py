"""Times each command as a user calls it, on simulated data, and how fast input past the limits is refused.

    python -m tests.benchmarks.commands [--python PATH]

`--python` is an interpreter with plantrank installed alone: the test extras make shap slower to import.
"""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tests.benchmarks import processes
from tests.benchmarks.shapley_data import simulated


def write_table(path, n_rows, n_tags):
    x, y = simulated(n_rows, n_tags, seed=11)
    x.assign(kpi=y).set_axis(pd.date_range("2024", periods=n_rows, freq="15min", name="time")).round(
        4
    ).to_csv(path)
    return path


def everyday(run, folder):
    cold = os.environ | {"NUMBA_CACHE_DIR": str(folder / "compiled")}
    yield "demo, compiling", run("demo", folder, env=cold)
    yield "demo, compiled", run("demo", folder, env=cold)
    config, small = ("-c", folder / "plant.toml"), write_table(folder / "small.csv", 1000, 10)
    (folder / "wrong.toml").write_text((folder / "plant.toml").read_text().replace("window =", "windw ="))
    today = pd.Timestamp.now("UTC").normalize().tz_localize(None)
    ago = [f"{today - pd.Timedelta(days=days):%Y-%m-%d}" for days in (70, 14, 0)]
    quick = partial(run, env=cold)
    for name, arguments, status in [
        ("--help", ["--help"], 0),
        ("status", ["status", *config], 0),
        ("a config error", ["run", "-c", folder / "wrong.toml"], 2),
        ("analyze, 1,000 × 10", ["analyze", small, "--target", "kpi", "--report", folder / "r.html"], 0),
    ]:
        yield name, min((quick(*arguments, expect=status) for _ in range(3)), key=lambda one: one.wall)
    yield (
        "analyze, 35,000 × 30",
        quick("analyze", write_table(folder / "large.csv", 35_000, 30), "--target", "kpi"),
    )
    yield "table, 1,000 × 10", quick("table", small)
    yield "init, 1,000 × 10", quick("init", small, "--target", "kpi")
    yield "check", quick("check", *config)
    yield "run, a stored window", quick("run", *config)
    yield "compare", quick("compare", *config, "--before", *ago[:2], "--after", *ago[1:])
    yield "export", quick("export", folder / "history.csv", *config)


def refusals(run, folder):
    wide = pd.DataFrame(np.ones((100, 6000)) * np.arange(100)[:, None]).add_prefix("T")
    wide.set_axis(pd.date_range("2024", periods=100, freq="h", name="time")).to_csv(folder / "wide.csv")
    yield "6,000 tags", run("analyze", folder / "wide.csv", "--target", "T0", expect=1)
    wide.iloc[:, :2000].to_csv(folder / "untimed.csv", index=False)
    yield "2,000 tags to rank", run("analyze", folder / "untimed.csv", "--target", "T0", expect=1)
    (folder / "span.csv").write_text("time,a\n2000-01-01 00:00,1\n2024-01-01 00:00,2\n")
    yield "750 million rows", run("table", folder / "span.csv", "--interval", "1s", expect=1)
    with (folder / "huge.csv").open("wb") as huge:
        huge.truncate(3 << 30)
    yield "a 3 GiB file", run("table", folder / "huge.csv", expect=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    run = partial(processes.plantrank, python=parser.parse_args().python)
    with tempfile.TemporaryDirectory() as folder:
        for name, measured in everyday(run, Path(folder)):
            print(f"{name:24}{measured}", flush=True)
        for name, measured in refusals(run, Path(folder)):
            print(f"{name:24}{measured}  {measured.output.strip()[:100]}", flush=True)


if __name__ == "__main__":
    main()
