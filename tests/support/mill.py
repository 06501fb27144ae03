"""A simulated mill with hourly rows in a PostgreSQL historian: small enough to be run hundreds of times."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import sqlalchemy as sa

START = datetime(2024, 1, 1, tzinfo=UTC)
SOURCE = {"type": "sql", "table": "history", "time_column": "ts", "tag_column": "tag", "value_column": "val"}
KPI = {"target": "energy", "exclude": ["noise"], "interval": "1h", "window": "7d", "measures": ["asvim"]}


def day(number):
    return START + timedelta(days=number)


def simulate_mill(days, start=START, change=None, freezes=()):
    """From day `change` on, the damper drives energy in place of the feed.

    The air's sensor is frozen for a day and a half from each day in `freezes`.
    """
    index = pd.date_range(start, periods=days * 24, freq="1h", name="ts")
    days_in = np.arange(len(index)) / 24
    feed, air, damper, error, other_error = np.random.default_rng(0).normal(size=(len(index), 5)).T
    driver = feed if change is None else np.where(days_in < change, feed, damper)
    mill = {
        "feed": 50 + 5 * feed,
        "air": 20 + 2 * air,
        "damper": 40 + 4 * damper,
        "energy": 160 + 10 * driver + 4 * air + error,
        "noise": 80 + 3 * air + damper + other_error,
    }
    for first in freezes:
        mill["air"][(days_in >= first) & (days_in < first + 1.5)] = 20.5
    return pd.DataFrame(mill, index).round(3)


def record(url, frame):
    """Adds its rows to the historian, in place of any that have their times."""
    rows = frame.reset_index().melt("ts", var_name="tag", value_name="val")
    create = (
        "CREATE TABLE IF NOT EXISTS history (ts timestamptz, tag text, val float8, PRIMARY KEY (tag, ts))"
    )
    insert = "INSERT INTO history VALUES (:ts, :tag, :val) ON CONFLICT (tag, ts) DO UPDATE SET val = :val"
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.execute(sa.text(create))
        connection.execute(sa.text(insert), rows.to_dict("records"))
