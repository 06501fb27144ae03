"""The latest window that has data, for trying a config on data of any age."""

from datetime import datetime

from plantrank.config.clock import utc_now
from plantrank.config.plant import Config
from plantrank.errors import DataError
from plantrank.ingest.plant_data import PlantData


def latest_window_end(config: Config, kpi: str, data: PlantData) -> datetime:
    """The latest end that a schedule would take; or, if the data is too short for that, its last row's."""
    clock, settings = config.clock, config.kpis[kpi]
    due = clock.floor(utc_now(), settings.step)
    data.sync(kpi, due, due)
    extent = data.extent(kpi)
    if extent is None:
        raise DataError(f"{settings.target} has no samples")
    first, last = extent
    last_row_end = clock.shift(clock.floor(last, settings.interval), settings.interval)
    on_step = min(due, clock.floor(last_row_end, settings.step))
    return on_step if clock.shift(on_step, settings.window, -1) >= first else last_row_end


def local_time(time: datetime, config: Config) -> str:
    """As --at takes it."""
    in_full = f"{time.astimezone(config.clock.zone):%Y-%m-%dT%H:%M:%S}"
    return in_full.removesuffix(":00").removesuffix("T00:00")
