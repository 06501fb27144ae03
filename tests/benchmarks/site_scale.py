"""Default runs of a simulated site, from PostgreSQL to sent mail; and backfills. Run nothing else meanwhile.

python -m tests.benchmarks.site_scale daily            one KPI with 50 tags and a year of baseline
python -m tests.benchmarks.site_scale site --kpis 100  many such KPIs, which share tags
python -m tests.benchmarks.site_scale backfill         daily windows of simulated and real records
python -m tests.benchmarks.site_scale growth           ten times the rows, tags and KPIs

With --release, all but the last also run in that interpreter.
"""

import argparse
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psycopg
import sqlalchemy as sa
import tomli_w

from plantrank.demo.furnace import wandering
from tests.benchmarks.installed import add_release_option
from tests.benchmarks.processes import plantrank
from tests.support.databases import PostgreSQL
from tests.support.mail import SmtpServer
from tests.support.planted import plant_on, simulated_tags
from tests.support.plants import START, day
from tests.support.records import record

WINDOW = 28


def simulate(n_kpis, n_tags, days, minutes):
    """The rows, and each KPI's tags: a choice from a pool twice as large, unless it is alone."""
    rng, n_rows = np.random.default_rng(7), days * 24 * 60 // minutes
    pool = [f"T{idx:03}" for idx in range(n_tags if n_kpis == 1 else 2 * n_tags)]
    common = [wandering(rng, n_rows, 0.95) for _ in range(5)]
    columns = {tag: 0.6 * common[idx % 5] + 0.8 * wandering(rng, n_rows, 0.9) for idx, tag in enumerate(pool)}
    chosen = {f"K{idx:03}": rng.choice(pool, n_tags, replace=False).tolist() for idx in range(n_kpis)}
    for kpi, tags in chosen.items():
        a, b, c, d = (columns[tag] for tag in tags[:4])
        columns[kpi] = a + np.tanh(b) + 0.3 * c**2 + 0.3 * a * d + 0.5 * rng.normal(size=n_rows)
    times = pd.date_range(START, periods=n_rows, freq=f"{minutes}min", name="ts")
    return (pd.DataFrame(columns, times) + 20).round(4), chosen


def load(url, frame):
    with psycopg.connect(sa.make_url(url).set(drivername="postgresql").render_as_string(False)) as connection:
        connection.execute("CREATE TABLE history (ts timestamptz, tag text, val double precision)")
        stamps = frame.index.strftime("%Y-%m-%d %H:%MZ").tolist()
        with connection.cursor().copy("COPY history FROM STDIN") as copy:
            for tag, values in frame.items():
                copy.write(
                    "".join(
                        f"{ts}\t{tag}\t{value}\n" for ts, value in zip(stamps, values.tolist(), strict=True)
                    )
                )
        connection.execute("CREATE INDEX ON history (tag, ts); ANALYZE")


@contextmanager
def site(n_kpis, n_tags, days, minutes=15):
    """Gives a function that runs the window which ends on a day."""
    frame, chosen = simulate(n_kpis, n_tags, days, minutes)
    with tempfile.TemporaryDirectory() as folder, PostgreSQL().running() as server:
        url, mail, config = server.new_database(), SmtpServer(Path(folder)), Path(folder) / "plant.toml"
        load(url, frame)
        mail.start()
        source = {"type": "sql", "url": url, "table": "history", "time_column": "ts"}
        kpis = {
            kpi: {"target": kpi, "tags": tags, "interval": f"{minutes}min"} for kpi, tags in chosen.items()
        }
        settings = {
            "sources": {"historian": source | {"tag_column": "tag", "value_column": "val"}},
            "kpis": kpis,
            "email": mail.settings(),
        }

        def run(number, python=sys.executable):
            state = {"state_dir": "now" if python == sys.executable else "release"}
            config.write_text(tomli_w.dumps(settings | state))
            sent = len(mail.messages)
            measured = plantrank(
                "run", "-c", config, "--at", f"{day(number):%Y-%m-%d}", python=python, cwd=folder
            )
            assert len(mail.messages) == sent + 1
            return measured

        try:
            yield run
        finally:
            mail.stop()


def versions(options):
    return {"now": sys.executable} | ({"release": options.release} if options.release else {})


def print_side_by_side(job, measured):
    for name, one in measured.items():
        print(f"{job:28} {name:8} {one}", flush=True)
    if "release" in measured:
        now, release = measured["now"], measured["release"]
        print(
            f"{'':28} {release.wall / now.wall:.1f}x in wall time, {release.cpu / now.cpu:.1f}x in CPU time"
        )


def rounds(n_kpis, options):
    days = options.days + WINDOW + 1
    with site(n_kpis, 50, days) as run:
        for job, number in (("first run", days - 1), ("daily run", days)):
            measured = {name: run(number, python) for name, python in versions(options).items()}
            print_side_by_side(f"{n_kpis} KPIs, {job}", measured)


def backfill(options):
    """Each version starts with an empty state, so the baseline is part of the cost."""
    simulated = plant_on(simulated_tags(1000, 0.9, 70 + options.windows, 5), 1000).frame()
    plants = {"simulated": (simulated, {"target": "kpi"})}
    plants |= {
        name: (record(name).frame, record(name).settings) for name in ("flotation", "turbine", "chiller")
    }
    for name, (frame, settings) in plants.items():
        first = frame.index[0].ceil("D") + pd.Timedelta(days=60)
        last = min(first + pd.Timedelta(days=options.windows - 1), frame.index[-1].floor("D"))
        measured = {}
        for version, python in versions(options).items():
            with tempfile.TemporaryDirectory() as folder:
                frame[:last].reset_index().to_parquet(Path(folder) / "rows.parquet")
                config = {
                    "sources": {"drop": {"type": "files", "path": "rows.parquet"}},
                    "kpis": {"kpi": settings},
                }
                (Path(folder) / "plant.toml").write_text(tomli_w.dumps(config))
                period = "--from", f"{first:%Y-%m-%d}", "--to", f"{last:%Y-%m-%d}"
                measured[version] = plantrank("backfill", *period, python=python, cwd=folder)
        print_side_by_side(f"{name}, {(last - first).days + 1} windows", measured)


def growth(_options):
    """With one window of history, since a baseline's size has limits of its own."""
    days = 2 * WINDOW + 1
    for n_kpis, n_tags, minutes in ((1, 20, 30), (1, 20, 3), (1, 200, 30), (10, 20, 30)):
        with site(n_kpis, n_tags, days, minutes) as run:
            run(days - 1)
            print(
                f"{n_kpis:2} KPIs, {n_tags:3} tags, {WINDOW * 1440 // minutes:6,} rows: {run(days)}",
                flush=True,
            )


if __name__ == "__main__":
    parts = {
        "daily": lambda options: rounds(1, options),
        "site": lambda options: rounds(options.kpis, options),
        "backfill": backfill,
        "growth": growth,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--kpis", type=int, default=100)
    parser.add_argument("--days", type=int, default=364, help="of baseline")
    parser.add_argument("--windows", type=int, default=365, help="of a backfill")
    add_release_option(parser)
    options = parser.parse_args()
    parts[options.part](options)
