"""The real records, read without plantrank, each with the settings that its engineer would give."""

from dataclasses import dataclass, field
from functools import cache

import pandas as pd
from python_calamine import CalamineWorkbook

from tests.support.needs import data_file

# Thresholds were chosen with these in view. Figures are reported on the others.
TUNING = ("turbine", "flotation")
HELD_OUT = ("transformer", "chiller", "solar", "water")
LONG = ("turbine", "flotation", "transformer", "chiller", "solar", "water", "steel", "wind", "power_plant")


@dataclass(frozen=True)
class Record:
    frame: pd.DataFrame  # on a regular grid of UTC times; made-up ones where the record has none
    target: str
    interval: str
    exclude: tuple = ()  # co-results, which no KPI's config would offer as drivers
    running: dict = field(default_factory=dict)

    @property
    def table(self):
        return self.frame.drop(columns=list(self.exclude))

    @property
    def tags(self):
        """The numbers, without the KPI, and empty while the plant is stopped."""
        tags = self.table.drop(columns=self.target).select_dtypes("number")
        return tags.where(self.frame[self.running["tag"]] > self.running["above"]) if self.running else tags

    @property
    def settings(self):
        """Of a KPI in a config."""
        running = {"running": self.running} if self.running else {}
        return {"target": self.target, "interval": self.interval, "exclude": list(self.exclude)} | running


def _stamped(frame, interval, first="2011-01-01"):
    return frame.set_axis(pd.date_range(first, periods=len(frame), freq=interval, tz="UTC", name="time"))


def _first_sheet(name):
    """Not by `pd.read_excel`, which opens sheets in a way that calamine has deprecated."""
    sheet = CalamineWorkbook.from_path(data_file(name)).get_sheet_by_index(0, load_merged_cells=False)
    names, *rows = sheet.to_python()
    return pd.DataFrame(rows, columns=names)


def _timed(name, interval, time_format=None, **options):
    frame = pd.read_csv(data_file(name), index_col=0, **options)
    frame.index = pd.to_datetime(frame.index, format=time_format, utc=True).rename("time")
    return frame[~frame.index.duplicated()].sort_index().asfreq(interval)


def _columns(name, names, **options):
    return _stamped(pd.read_csv(data_file(name), names=names.split(), **{"sep": r"\s+"} | options), "15min")


def _turbine():
    years = [pd.read_csv(data_file(f"gas_turbine/gt_{year}.csv")) for year in range(2011, 2016)]
    frame = pd.concat([year.rename(columns=str.strip) for year in years])
    return Record(_stamped(frame, "1h"), "NOX", "1h", ("CO",))


def _steel():
    frame = pd.read_csv(data_file("steel/Steel_industry_data.csv")).drop(columns="date")
    return Record(_stamped(frame, "15min", "2018-01-01"), "Usage_kWh", "15min", ("CO2(tCO2)",))


def _solar():
    frame = _timed("solar/solar_condat_10min.csv", "10min")
    results = tuple(frame.filter(regex="T_out_SF|Exh|Process_Flow|SF_Power|STORAGE|EM_T"))
    running = {"tag": "Solar_Flow_rate (FT110.1)", "above": 5}
    return Record(frame, "HEX_SEK_POWER_PV (EM210)", "10min", results, running)


def _water(number):
    frame = _timed(f"water_network/BATADAL_dataset{number}.csv", "1h", "%d/%m/%y %H", skipinitialspace=True)
    return Record(frame, "L_T4", "1h", ("ATT_FLAG",))


def _petrobras():
    frame = _timed("petrobras/real_process_data.csv", "5min").apply(pd.to_numeric, errors="coerce")
    return Record(frame, "tag100", "5min")


_READERS = {
    "turbine": _turbine,
    "steel": _steel,
    "solar": _solar,
    "petrobras": _petrobras,
    "water": lambda: _water("03"),
    "water_attacked": lambda: _water("04"),
    "flotation": lambda: Record(
        _timed("flotation/flotation.csv", "1h"), "% Silica Concentrate", "1h", ("% Iron Concentrate",)
    ),
    "transformer": lambda: Record(_timed("transformer/ETTh1.csv", "1h"), "OT", "1h"),
    "chiller": lambda: Record(
        _timed("chiller/HVAC_Energy_Data.csv", "30min", "%m/%d/%Y %H:%M"),
        "Chiller Energy Consumption (kWh)",
        "30min",
    ),
    "wind": lambda: Record(
        _timed("wind/T1.csv", "10min", "%d %m %Y %H:%M").apply(pd.to_numeric, errors="coerce"),
        "LV ActivePower (kW)",
        "10min",
    ),
    "distillation": lambda: Record(_timed("distillation/distillation.csv", "1D"), "VapourPressure", "1d"),
    "power_plant": lambda: Record(_stamped(_first_sheet("power_plant/Folds5x2_pp.xlsx"), "1h"), "PE", "1h"),
    "debutanizer": lambda: Record(
        _columns("debutanizer/debutanizer_data.txt", "u1 u2 u3 u4 u5 u6 u7 y", skiprows=2), "y", "15min"
    ),
    "sulfur": lambda: Record(
        _columns("sulfur_recovery/SRU_data.txt", "u1 u2 u3 u4 u5 y1 y2", skiprows=1), "y1", "15min", ("y2",)
    ),
    "evaporator": lambda: Record(
        _columns("delays/evaporator.dat", "u1 u2 u3 y1 y2 y3"), "y1", "15min", ("y2", "y3")
    ),
    "gas_furnace": lambda: Record(_columns("delays/gas-furnace.csv", "gas co2", sep=","), "co2", "15min"),
    "dryer": lambda: Record(_columns("delays/dryer.dat", "heater air"), "air", "15min"),
}
NAMES = tuple(_READERS)


@cache
def record(name):
    return _READERS[name]()
