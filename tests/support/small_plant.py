"""A simulated plant in one file, with a stop, linked tags and a tag of each kind."""

import numpy as np
import pandas as pd

STOP = slice("2021-03-20 00:00", "2021-03-21 23:00")

CONFIG = """
[sources.files]
type = "files"
path = "plant.csv"

[kpis.power]
target = "Power"
interval = "1h"
window = "14d"
"""


def small_plant():
    index = pd.date_range("2021-03-01", periods=30 * 24, freq="1h", name="time")
    random = np.random.default_rng(0)

    def noise(size):
        return random.normal(0, size, len(index))

    feed, air = 100 + noise(10), 40 + noise(4)
    rows = {
        "Power": 2 * feed + 3 * air + noise(3),
        "Feed": feed,
        "Belt": feed / 2 + noise(0.5),
        "Air": air,
        "Meter": np.cumsum(5 + noise(1)),
        "Wind direction": random.uniform(0, 360, len(index)),
        "Moisture": np.repeat(8 + noise(1)[::12], 12),
    }
    plant = pd.DataFrame(rows, index)
    plant["CO2"] = plant["Power"] * 0.4
    plant.loc[STOP, ["Power", "Feed", "Belt", "Air", "CO2"]] *= 0.001
    return plant.round(3)


def write_plant(folder, plant=None, more_config=""):
    """Gives the config's path."""
    (small_plant() if plant is None else plant).to_csv(folder / "plant.csv")
    (folder / "plant.toml").write_text(CONFIG + more_config)
    return folder / "plant.toml"
