"""Every finding on the public plant data, each with a plot, through `backfill` with ASVIM alone.

    python -m tests.benchmarks.findings_real [NAME...]

The data is found through PLANTRANK_TEST_DATA. Plots go to .benchmarks/findings-real/.
"""

import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from plantrank.config.plant import parse_config
from plantrank.runs.runner import backfill
from tests.support.needs import DATA, ROOT

PLOTS = ROOT / ".benchmarks" / "findings-real"


@dataclass
class Case:
    data: Path | pd.DataFrame  # a frame has no times of its own, so its rows are stamped from `FIRST_ROW`
    kpi: dict
    first: str | int  # the first window's end: a time, or a number of rows
    last: str | int
    timezone: str = "UTC"
    marks: dict = field(default_factory=dict)  # rows worth naming


FIRST_ROW = pd.Timestamp("2011-01-01", tz="UTC")


def turbine():
    years = [
        pd.read_csv(DATA / "gas_turbine" / f"gt_{year}.csv").rename(columns=str.strip)
        for year in range(2011, 2016)
    ]
    starts = dict(zip(range(2012, 2016), np.cumsum([len(year) for year in years]).tolist(), strict=False))
    baseline = {"from": FIRST_ROW, "to": FIRST_ROW + pd.Timedelta(hours=starts[2013])}
    kpi = {"target": "NOX", "interval": "1h", "window": "720h", "baseline": baseline}
    return Case(pd.concat(years), kpi, starts[2013] + 720, starts[2014] + 1440, marks=starts)


def soft_sensor(path, preamble, columns, target, rows):
    frame = pd.read_csv(DATA / path, sep=r"\s+", skiprows=preamble, names=columns)
    kpi = {"target": target, "tags": ["u*"], "interval": "15min", "window": f"{15 * rows}min"}
    return Case(frame, kpi, rows, len(frame))


CASES = {
    "power_plant": lambda: Case(
        pd.read_excel(DATA / "power_plant" / "Folds5x2_pp.xlsx", engine="calamine"),
        {"target": "PE", "interval": "1h", "window": "30d"},
        720,
        9568,
    ),
    "wastewater": lambda: Case(
        DATA / "wastewater" / "201301.txt",
        {"target": "NH4_efflPST", "interval": "5min", "window": "3d"},
        "2013-01-04",
        "2013-01-31",
    ),
    "turbine": turbine,
    "debutanizer": lambda: soft_sensor(
        "debutanizer/debutanizer_data.txt", 2, [*(f"u{n}" for n in range(1, 8)), "y"], "y", 798
    ),
    "sulfur": lambda: soft_sensor(
        "sulfur_recovery/SRU_data.txt", 1, [*(f"u{n}" for n in range(1, 6)), "y1", "y2"], "y1", 2016
    ),
    "steel": lambda: Case(
        DATA / "steel" / "Steel_industry_data.csv",
        {"target": "Usage_kWh", "interval": "15min", "window": "28d"},
        "2018-01-29",
        "2019-01-01",
        "Asia/Seoul",
    ),
    "wind": lambda: Case(
        DATA / "wind" / "T1.csv",
        {"target": "LV ActivePower (kW)", "interval": "10min", "window": "28d"},
        "2018-01-29",
        "2019-01-01",
    ),
}


def follow(case, folder):
    path, interval = case.data, pd.Timedelta(case.kpi["interval"])
    if isinstance(path, pd.DataFrame):
        path = folder / "rows.parquet"
        case.data.set_axis(
            pd.date_range(FIRST_ROW, periods=len(case.data), freq=interval, name="time")
        ).reset_index().to_parquet(path)
    settings = {
        "timezone": case.timezone,
        "sources": {"drop": {"type": "files", "path": str(path)}},
        "kpis": {"kpi": case.kpi | {"measures": ["asvim"]}},
    }
    ends = [
        (FIRST_ROW + end * interval).to_pydatetime() if isinstance(end, int) else end
        for end in (case.first, case.last)
    ]
    report = backfill(parse_config(settings, folder), *ends)
    assert not report.failures, report.failures
    return report.results


def plot(result, finding, path):
    trace = finding.fault.trace if finding.fault and finding.fault.trace else result.trace
    figure, axes = plt.subplots(figsize=(9, 2.5), layout="constrained")
    axes.plot(trace.times, np.array(trace.values, dtype=float), label=trace.tag)
    if trace.expected:
        axes.plot(trace.times, np.array(trace.expected, dtype=float), label="baseline's prediction")
    axes.axvline(finding.began, color="black", linestyle=":")
    axes.set_title(finding.headline, parse_math=False)
    axes.legend()
    figure.savefig(path, dpi=80)
    plt.close(figure)


def main():
    PLOTS.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or CASES:
        case, started = CASES[name](), time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            results = follow(case, Path(folder))
        r2 = np.median([result.r2 for result in results if result.r2 is not None])
        print(
            f"\n{name}: {len(results)} windows in {time.perf_counter() - started:.0f} s, median R² {r2:.2f}",
            case.marks or "",
        )
        print(
            " ", dict(Counter((result.ranking_status, result.response, result.delays) for result in results))
        )
        for result in results:
            row = (
                f" (row {(result.end - FIRST_ROW) // pd.Timedelta(case.kpi['interval'])})"
                if isinstance(case.first, int)
                else ""
            )
            for finding in (found for found in result.findings if found.state != "open"):
                what = f"{finding.state} {finding.kind}: {finding.headline} {finding.detail}"
                print(f"  {result.end:%Y-%m-%d}{row} {what}")
                if finding.state == "new":
                    plot(result, finding, PLOTS / f"{name}-{result.end:%Y-%m-%d}-{finding.id}.png")


if __name__ == "__main__":
    main()
