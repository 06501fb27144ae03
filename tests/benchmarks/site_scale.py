"""Default runs of a simulated site, from PostgreSQL to sent mail.

python -m tests.benchmarks.site_scale daily            one KPI, beside scikit-learn's ASVIM alone
python -m tests.benchmarks.site_scale site --kpis 100  many KPIs that share tags
python -m tests.benchmarks.site_scale growth           ten times the rows, tags and KPIs
"""

import argparse
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psycopg
import sqlalchemy as sa
import tomli_w
from sklearn.ensemble import RandomForestRegressor

from plantrank.analysis.measures import FORESTS
from plantrank.demo.furnace import wandering
from plantrank.importance.shapley.estimators import Approximate
from plantrank.model.folds import blocked_folds
from tests.benchmarks.processes import plantrank
from tests.benchmarks.shapley_speed import refit
from tests.support.databases import PostgreSQL
from tests.support.mail import SmtpServer
from tests.support.plants import START, day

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
    """Gives a function that runs the window which ends on a day, and the simulated rows."""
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
        config.write_text(tomli_w.dumps(settings))

        def run(number):
            sent = len(mail.messages)
            measured = plantrank("run", "-c", config, "--at", f"{day(number):%Y-%m-%d}")
            assert len(mail.messages) == sent + 1
            return measured

        try:
            yield run, frame
        finally:
            mail.stop()


def daily(_options):
    days = 364 + WINDOW + 1
    with site(1, 50, days) as (run, frame):
        print(f"First run, with a year's pull and baseline: {run(days - 1)}")
        ours = run(days)
    print(f"Daily run:                                  {ours}")
    window = frame.iloc[-WINDOW * 96 :]
    x, y, folds = window.iloc[:, :-1].to_numpy(), window.iloc[:, -1].to_numpy(), blocked_folds(len(window))
    trees = FORESTS["plant"].n_estimators
    theirs = len(folds) * refit(RandomForestRegressor, x, y, folds[2], Approximate(50).coalitions, trees)[0]
    print(f"scikit-learn's ASVIM alone, {trees} trees: {theirs:.0f} s CPU, {theirs / ours.cpu:.1f}x")


def many(options):
    with site(options.kpis, 50, options.days) as (run, _):
        print(f"{options.kpis} KPIs, first run, with the pull and the baselines: {run(options.days)}")


def growth(_options):
    """With one window of history, since a baseline's size has limits of its own."""
    days = 2 * WINDOW + 1
    for n_kpis, n_tags, minutes in ((1, 20, 30), (1, 20, 3), (1, 200, 30), (10, 20, 30)):
        with site(n_kpis, n_tags, days, minutes) as (run, _):
            run(days - 1)
            print(
                f"{n_kpis:2} KPIs, {n_tags:3} tags, {WINDOW * 1440 // minutes:6,} rows: {run(days)}",
                flush=True,
            )


if __name__ == "__main__":
    parts = {"daily": daily, "site": many, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--kpis", type=int, default=100)
    parser.add_argument("--days", type=int, default=5 * WINDOW, help="of history; the least for drift")
    options = parser.parse_args()
    parts[options.part](options)
