"""Lays out the demo's folder: a SQLite historian, and a config that reads it."""

import shutil
from datetime import datetime
from importlib.resources import files
from pathlib import Path

import pandas as pd
import sqlalchemy as sa

from plantrank.demo.furnace import simulate_furnace
from plantrank.errors import UsageError

_GOOD = 192  # OPC's code


def write_demo(folder: Path, end: datetime) -> Path:
    """Returns the config's path. Replaces an earlier demo, unless its config was edited."""
    text = files(__package__).joinpath("plant.toml").read_bytes()
    config, historian, state = folder / "plant.toml", folder / "historian.db", folder / "state"
    if config.is_file() and config.read_bytes() == text:
        historian.unlink(missing_ok=True)
        if state.exists():
            shutil.rmtree(state)
    elif taken := next((path for path in (config, historian, state) if path.exists()), None):
        raise UsageError(f"{taken} is not the demo's own, so it is left alone; give the demo another folder")
    folder.mkdir(parents=True, exist_ok=True)
    config.write_bytes(text)
    write_historian(sa.URL.create("sqlite", database=str(historian)), simulate_furnace(end))
    return config


def write_historian(url: sa.URL | str, frame: pd.DataFrame) -> None:
    """A row per sample, as historians keep them."""
    rows = (
        frame.rename_axis("ts")
        .reset_index()
        .melt("ts", var_name="tag", value_name="val")
        .assign(quality=_GOOD)
    )
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        rows.to_sql("history", connection, index=False)
        connection.execute(sa.text("CREATE INDEX history_by_tag ON history (tag, ts)"))
