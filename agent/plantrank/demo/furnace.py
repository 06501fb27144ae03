"""Simulates a calcium carbide furnace. The variables are real ones; every number is made up."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ROWS_A_DAY = 96
DAYS = 126
TARGET = "carbide_production"
CUT_FEED = "lime"
CHANGED_DRIVER = "lime_overburnt"
FROZEN_SENSOR = "electrode_resistance"
# In days before the end.
CHANGE_BEGINS, SHUTDOWN, CUT_BEGINS, FREEZE_BEGINS = 12.0, (9.4, 7.9), 2.75, 1.7

_STOPS_WITH_THE_FURNACE = [
    "furnace_load",
    "specific_energy",
    CUT_FEED,
    "charcoal",
    "coke",
    "anthracite",
    TARGET,
]


def wandering(rng: np.random.Generator, n_rows: int, autocorrelation: float) -> NDArray[np.float64]:
    """An AR(1) series with mean 0 and variance 1."""
    steps = rng.normal(size=n_rows) * np.sqrt((1 + autocorrelation) / (1 - autocorrelation))
    steps[0] = rng.normal()
    return pd.Series(steps).ewm(alpha=1 - autocorrelation, adjust=False).mean().to_numpy()


def simulate_furnace(end: datetime) -> pd.DataFrame:
    """Quarter-hourly rows up to `end`, with a cut in lime, a new driver, a shutdown and a frozen sensor."""
    rng, n_rows = np.random.default_rng(0), DAYS * ROWS_A_DAY
    days_left = (n_rows - np.arange(n_rows)) / ROWS_A_DAY

    def mixed(autocorrelation: float, *linked: tuple[float, NDArray[np.float64]]) -> NDArray[np.float64]:
        own = np.sqrt(1 - sum(weight**2 for weight, _ in linked))
        return own * wandering(rng, n_rows, autocorrelation) + sum(
            weight * series for weight, series in linked
        )

    load = mixed(0.93, (0.3, np.sqrt(2) * np.cos(2 * np.pi * days_left)))  # power is cheaper at night
    lime, coke, resistance = mixed(0.85, (0.5, load)), mixed(0.9, (0.6, load)), mixed(0.9, (-0.4, load))
    charcoal, energy, underburnt, overburnt = mixed(0.92, (0.2, load)), mixed(0.9), mixed(0.94), mixed(0.92)
    anthracite = mixed(0.92, (-0.5, charcoal))
    lime -= 2.2 * (days_left <= CUT_BEGINS)
    harm = np.where(days_left <= CHANGE_BEGINS, 0.25, 0.02)  # a new quarry: overburnt lime starts to matter
    production = 7.5 + 0.525 * np.tanh(0.8 * load) + 0.36 * lime + 0.2 * charcoal + 0.05 * coke
    production -= 0.17 * energy + 0.09 * np.maximum(underburnt, 0) + harm * overburnt
    production += 0.1 * mixed(0.6) + 0.06 * rng.standard_t(5, n_rows)
    frame = pd.DataFrame(
        {
            "furnace_load": 295 + 18 * load,
            "specific_energy": 3.4 + 0.11 * energy,
            FROZEN_SENSOR: 0.92 + 0.045 * resistance,
            CUT_FEED: 7.1 + 0.5 * lime,
            "charcoal": 1.6 + 0.2 * charcoal,
            "coke": 2.1 + 0.22 * coke,
            "anthracite": 1.0 + 0.15 * anthracite,
            "lime_underburnt": 4.5 + 0.8 * underburnt,
            CHANGED_DRIVER: 9.0 + 1.6 * overburnt,
            TARGET: production,
            "carbide_grade": 292 + 4 * mixed(0.9, (0.5, energy), (-0.4, underburnt)),
        },
        pd.date_range(end=end - timedelta(minutes=15), periods=n_rows, freq="15min"),
    )
    frame.loc[(days_left <= SHUTDOWN[0]) & (days_left > SHUTDOWN[1]), _STOPS_WITH_THE_FURNACE] = 0.0
    frozen = days_left <= FREEZE_BEGINS
    frame.loc[frozen, FROZEN_SENSOR] = frame[FROZEN_SENSOR][frozen].iloc[0]
    return frame.round(4)
