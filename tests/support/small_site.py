"""A small simulated site for tests of the service: hourly rows in a SQLite historian, and its config."""

import math
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import tomli_w

from plantrank.config.plant import load_config
from plantrank.store.store import open_store

START = datetime(2024, 1, 1, tzinfo=UTC)
KPI = {"target": "energy", "interval": "1h", "window": "4d", "measures": ["asvim"]}
DROPS = {"type": "files", "path": "drops/*.csv"}


def day(number):
    return START + timedelta(days=number)


class Site:
    def __init__(self, folder, days=12, **tables):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.path = folder / "plant.toml"
        self.sql("CREATE TABLE history (ts TEXT PRIMARY KEY, feed REAL, air REAL, damper REAL, energy REAL)")
        self.record(0, days)
        source = {"type": "sql", "url": "sqlite:///historian.db", "table": "history", "time_column": "ts"}
        self.tables = {"sources": {"historian": source | {"overlap": "3d"}}, "kpis": {"energy": KPI}}
        self.configure(**tables)

    def configure(self, **tables):
        self.tables |= tables
        self.path.write_text(tomli_w.dumps(self.tables), encoding="utf-8")

    @property
    def config(self):
        return load_config(self.path)

    def sql(self, statement, rows=((),)):
        with closing(sqlite3.connect(self.folder / "historian.db")) as connection, connection:
            connection.executemany(statement, rows)

    def record(self, first_day, last_day):
        """An hour's values depend on that hour alone, however late it is recorded."""
        hours = range(round(first_day * 24), round(last_day * 24))
        self.sql("INSERT OR REPLACE INTO history VALUES (?, ?, ?, ?, ?)", map(_row, hours))

    def set(self, assignment, first_day, last_day=1000):
        span = [(_stamp(day(first_day)), _stamp(day(last_day)))]
        self.sql(f"UPDATE history SET {assignment} WHERE ts >= ? AND ts < ?", span)

    def stored(self, kpi="energy"):
        with open_store(self.config) as store:
            return list(store.results(kpi))


class DropSite(Site):
    """The same plant, whose historian is exported to a file for each day."""

    def __init__(self, folder, days=12, **tables):
        super().__init__(folder, days, **{"sources": {"drops": DROPS}} | tables)
        (folder / "drops").mkdir()
        self.drop(range(days))

    def drop(self, days):
        with closing(sqlite3.connect(self.folder / "historian.db")) as connection:
            for number in days:
                span = _stamp(day(number)), _stamp(day(number + 1))
                rows = connection.execute("SELECT * FROM history WHERE ts >= ? AND ts < ? ORDER BY ts", span)
                lines = ["time,feed,air,damper,energy", *(",".join(map(str, row)) for row in rows), ""]
                (self.folder / "drops" / f"{number:03}.csv").write_text("\n".join(lines))

    def delete_drops(self, days):
        for number in days:
            (self.folder / "drops" / f"{number:03}.csv").unlink(missing_ok=True)


def _row(hour):
    noise = random.Random(hour)
    feed, air, damper = 50 + 5 * math.sin(hour) + noise.gauss(0, 3), noise.gauss(20, 2), noise.gauss(40, 4)
    return _stamp(day(hour / 24)), feed, air, damper, 2 * feed + 3 * air + noise.gauss(0, 1)


def _stamp(time):
    return f"{time + timedelta(milliseconds=1):%Y-%m-%d %H:%M:%S}"  # a fraction of a day is not exact


def text_of(message):
    return message.get_body(["plain"]).get_content()
