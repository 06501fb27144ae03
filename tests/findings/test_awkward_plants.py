"""Whatever a table holds, every window and comparison gives a result that can be stored and shown."""

import os

import numpy as np
import pandas as pd
import pytest

from plantrank.demo.furnace import wandering
from plantrank.errors import DataError
from plantrank.runs.comparison import compare_in_table
from plantrank.table.frames import table_from_frame
from plantrank_reports.digest import render_digest
from plantrank_reports.page import render_comparison, render_report
from plantrank_reports.result import Period, Result
from tests.support.plants import START, day
from tests.support.watching import CLOCK, Watcher

DAYS = 56
N_SEEDS = int(os.environ.get("PLANTRANK_AWKWARD_SEEDS", 12))


def spoiled(values, rng):
    """In one of the ways that real tags are, all along or from some day on."""
    rows, first = np.arange(len(values)), rng.choice([0, rng.integers(len(values))])
    ways = [
        values,
        values * 0,
        values * np.nan,
        np.round(values),
        (values > 0) * 1.0,
        np.maximum(values, 0),
        values[rows // 8 * 8],
        values * 1e9 + 1e12,
        values * 1e-9,
        values + 30,
        np.cumsum(np.abs(values)),
        np.where(rows % 6, np.nan, values),
        np.where(rng.random(len(rows)) < 0.4, np.nan, values),
        np.where(rows // 24 % 7 > 1, np.nan, values),
        values + 500 * (rng.random(len(rows)) < 0.003),
    ]
    return np.where(rows >= first, ways[rng.integers(len(ways))], values)


def awkward_plant(rng):
    n_rows = DAYS * 24
    tags = {
        f"t{idx}": wandering(rng, n_rows, rng.choice([0.3, 0.9, 0.999])) for idx in range(rng.integers(1, 5))
    }
    mode = np.array(["A", "B", "C"])[np.arange(n_rows) // rng.choice([30, 500]) % 3]
    kpi = rng.choice([0, 1]) * tags["t0"] * np.where(mode == "A", 1, rng.choice([-1, 1]))
    kpi = (
        kpi + rng.choice([0, 0.3]) * rng.normal(size=n_rows) + rng.choice([0, 3]) * (np.arange(n_rows) > 1000)
    )
    frame = pd.DataFrame({tag: spoiled(values, rng) for tag, values in (tags | {"kpi": kpi}).items()})
    if rng.random() < 0.5:
        frame["mode"] = mode
    if rng.random() < 0.15:
        frame["kpi"] = np.where(kpi > 0.5, "off spec", "on spec")
    return frame.set_axis(pd.date_range(START, periods=n_rows, freq="1h"))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(N_SEEDS))
def test_it_is_judged_stored_and_shown(seed):
    rng = np.random.default_rng(seed)
    frame = awkward_plant(rng)
    settings = {"interval": "1h", "window": str(rng.choice(["3d", "7d", "28d"])), "better": "lower"}
    extras = [{}, {"limits": {"high": 1.0}}, {"baseline": {"from": day(0), "to": day(30)}}, {"step": "7d"}]
    watcher = Watcher(frame, tags={"t0": {"role": "adjustable"}}, **settings | extras[rng.integers(4)])
    for number in (3, 30, 43, 44, DAYS):
        result = watcher.run(day(number))
        assert Result.model_validate_json(result.model_dump_json()).rows == result.rows
        assert "nan" not in render_digest([result]).text.split()
    assert "kpi" in render_report(result)

    edge = day(int(rng.choice([2, 10, 40])))
    periods = (
        Period(start=day(0), end=edge),
        Period(start=edge, end=edge + pd.Timedelta(days=rng.choice([0.5, 12]))),
    )
    try:
        compared = compare_in_table(table_from_frame(frame, "kpi"), CLOCK, *periods)
    except DataError as error:
        assert "cannot be compared" in str(error)
    else:
        assert Result.model_validate_json(compared[1].model_dump_json()).difference
        assert "kpi" in render_comparison(*compared)
