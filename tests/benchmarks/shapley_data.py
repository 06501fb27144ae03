"""Tables for the Shapley benchmarks: public plant data from a folder, and simulated plants."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

STEEL_TAGS = ["LagRP", "LeadRP", "CO2", "LagPF", "LeadPF", "NSM", "WStatus", "DWeek", "LType"]


def add_data_argument(parser: argparse.ArgumentParser):
    parser.add_argument(
        "data",
        type=Path,
        help="a folder with UCI's steel/Steel_industry_data.csv and gas_turbine/gt_2011.csv to gt_2015.csv",
    )


def steel(folder):
    """Sathishkumar, Shin and Cho's steel plant, under the paper's names. 35,040 rows."""
    table = pd.read_csv(folder / "steel" / "Steel_industry_data.csv")
    return table.iloc[:, 2:].set_axis(STEEL_TAGS, axis=1), table["Usage_kWh"]


def turbine(folder):
    """Kaya, Tüfekci and Uzun's gas turbine, with NOx as the target. 36,733 rows."""
    files = sorted((folder / "gas_turbine").glob("gt_*.csv"))
    table = pd.concat([pd.read_csv(file).rename(columns=str.strip) for file in files], ignore_index=True)
    return table.drop(columns=["CO", "NOX"]), table["NOX"]


def wandering(rng, n_rows, n_tags, memory):
    """Independent AR(1) series of unit variance."""
    shocks = rng.normal(size=(n_rows, n_tags))
    shocks[1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], shocks, axis=0)


def simulated(n_rows, n_tags, seed=0):
    """Autocorrelated tags, two in three of them linked in threes. Five drive the target, not all linearly."""
    rng = np.random.default_rng(seed)
    x = wandering(rng, n_rows, n_tags, 0.8)
    for first in range(0, 2 * n_tags // 3, 3):
        x[:, first : first + 3] = 0.6 * x[:, first : first + 3] + 0.8 * wandering(rng, n_rows, 1, 0.8)
    a, b, c, d, e = x[:, rng.choice(n_tags, 5, replace=False)].T
    y = 2 * a + 1.5 * np.sin(1.5 * b) + 0.7 * c * d + 0.5 * e**2 + 0.5 * rng.normal(size=n_rows)
    return pd.DataFrame(x, columns=[f"T{i}" for i in range(n_tags)], copy=False), pd.Series(y)
