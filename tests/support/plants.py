"""Simulated plants with a known truth, for the tests and the benchmark of findings."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from plantrank.demo.furnace import wandering

START = datetime(2021, 1, 4, tzinfo=UTC)
ROWS_A_DAY = 96
CHANGES = ("swap", "new", "lost")

CURVES = {
    "straight": lambda z: z,
    "saturating": lambda z: np.tanh(z),
    "rising": lambda z: z + 0.3 * z**2,
    "threshold": lambda z: np.maximum(z + 0.3, 0),
    "optimum": lambda z: -((z - 0.3) ** 2),
}


@dataclass
class Plant:
    frame: pd.DataFrame  # the tags, and "kpi"
    changed: list[str]  # the tags whose effect changed


def day(number):
    return START + timedelta(days=number)


def simulate_plant(seed, autocorrelation, days, n_tags=None, change=None, change_day=0.0, spread_days=0.0):
    """Quarter-hourly rows. The seed draws the plant's shape as well as its noise.

    Four drivers hold 35%, 20%, 10% and 10% of the KPI's variance, so two are tied; the third is linked to
    the first. One bystander follows the first driver and one the second. Some tags and the KPI itself
    have a daily cycle, the noise is heavy-tailed and partly slow, a setpoint stays still for weeks, two
    tags act together in half of the plants, and the plant shuts down every couple of months.
    """
    shape = np.random.default_rng([seed, 0])
    rng = np.random.default_rng([seed, 1])
    n_rows, drawn = days * ROWS_A_DAY, int(shape.integers(6, 13))
    n_free = (n_tags or drawn) - 1
    days_in = np.arange(n_rows) / ROWS_A_DAY

    def daily():
        return np.sqrt(2) * np.sin(2 * np.pi * (days_in + shape.random()))

    z = np.array([wandering(rng, n_rows, autocorrelation) for _ in range(n_free)])
    for idx in np.flatnonzero(shape.random(n_free) < 0.3):
        z[idx] = _blend(z[idx], daily(), 0.5)
    for idx, leader, link in ((2, 0, 0.5), (5, 0, 0.85), (6, 1, 0.7)):
        if idx < n_free:
            z[idx] = _blend(z[idx], z[leader], link)

    names = shape.choice(list(CURVES), 5, p=[0.4, 0.2, 0.15, 0.15, 0.1])
    terms = np.array([_effect(name, z[idx]) * shape.choice([-1, 1]) for idx, name in enumerate(names)])
    before = np.sqrt([0.35, 0.2, 0.1, 0.1, 0.0])
    after, changed = _changed_weights(before, change)
    progress = np.clip((days_in - change_day) / max(spread_days, 1e-9), 0, 1)
    setpoint = _setpoint(rng, n_rows)
    kpi = ((before[:, None] + np.outer(after - before, progress)) * terms).sum(axis=0)
    kpi += 0.15 * setpoint + 0.12 * daily() + (shape.random() < 0.5) * 0.2 * z[1] * z[3]
    kpi += 0.24 * rng.standard_t(4, n_rows) + 0.24 * wandering(rng, n_rows, autocorrelation)

    frame = pd.DataFrame(
        {f"tag{idx}": 100 + 8 * z[idx] for idx in range(n_free)}
        | {"setpoint": 50 + 5 * setpoint, "kpi": 40 + 3 * kpi},
        pd.date_range(START, periods=n_rows, freq="15min", name="time"),
    )
    flows = ["kpi", *frame.columns[: round(0.7 * n_free)]]
    for first in np.cumsum(rng.uniform(30, 90, size=days // 30 + 1)):
        frame.loc[(days_in >= first) & (days_in < first + rng.uniform(0.5, 3)), flows] = 0.0
    return Plant(frame.round(4), changed)


def _blend(own, other, correlation):
    return np.sqrt(1 - correlation**2) * own + correlation * other


def _effect(name, z):
    """With mean 0 and variance 1 for a normal tag."""
    typical = CURVES[name](np.random.default_rng(0).normal(size=100_000))
    return (CURVES[name](z) - typical.mean()) / typical.std()


def _changed_weights(before, change):
    after = before.copy()
    if change == "swap":
        after[[0, 1]] = before[[1, 0]]
    elif change == "new":
        after[4] = np.sqrt(0.15 / 0.85)
    elif change == "lost":
        after[1] = 0
    return after, [f"tag{idx}" for idx in np.flatnonzero(after != before)]


def _setpoint(rng, n_rows):
    lengths = np.round(rng.uniform(5, 40, size=n_rows // (5 * ROWS_A_DAY) + 1) * ROWS_A_DAY).astype(int)
    return np.repeat(rng.choice([-1.0, 0.0, 1.0], len(lengths)), lengths)[:n_rows]
