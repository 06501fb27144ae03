"""Times a first pull of one-second data into the sample cache, and the listing of a large historian's tags.

python -m tests.benchmarks.sql_pull [--days 28] [--tags 30] [--listed 50000] [--database postgresql]
    [--python OTHER/bin/python]

The data is simulated, in a long table with an index on (tag, ts). Each job runs in a process of its own,
whose CPU time and peak memory are given. A server's are not counted; SQLite's are, since it has none.
`--python` runs the jobs in another installation too. The full size needs 8 GB of disk.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager

from tests.support.databases import MariaDB, PostgreSQL, execute

FILL = {
    "postgresql": [
        "CREATE UNLOGGED TABLE {name} (ts timestamptz, tag text, val double precision, q int)",
        "INSERT INTO {name} SELECT TIMESTAMPTZ '2015-01-01 00:00Z' + n / {tags} * INTERVAL '1 s', "
        "'T' || MOD(n, {tags}), random(), 192 FROM generate_series(0, {last}) AS n",
        "ANALYZE",
    ],
    "mariadb": [
        "CREATE TABLE {name} (ts datetime, tag varchar(20), val double, q int)",
        "INSERT INTO {name} SELECT '2015-01-01' + INTERVAL seq DIV {tags} SECOND, "
        "CONCAT('T', MOD(seq, {tags})), RAND(), 192 FROM seq_0_to_{last}",
    ],
    "sqlite": [
        "CREATE TABLE {name} (ts text, tag text, val real, q int)",
        "INSERT INTO {name} "
        "WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < {last}) "
        "SELECT datetime(1420070400 + n / {tags}, 'unixepoch'), "
        "'T' || (n % {tags}), random() / 1e18, 192 FROM s",
    ],
}

JOB = """
import json, os, resource, sys, tempfile, time
from datetime import UTC, datetime, timedelta
from pathlib import Path
os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # as `plantrank run` sets it
from plantrank.config.plant import parse_config
try:
    from plantrank.ingest.plant_data import PlantData
except ImportError:
    from plantrank.service.gather.plant_data import PlantData
import plantrank_connectors.sql.connector

source, days = json.loads(sys.argv[1]), float(sys.argv[2])
with tempfile.TemporaryDirectory() as folder:
    data = PlantData(parse_config({"sources": {"s": source}, "kpis": {"k": {"target": "T0"}}}, Path(folder)))
    start, wall, cpu = datetime(2015, 1, 1, tzinfo=UTC), time.perf_counter(), time.process_time()
    listed = 0
    if days:
        data.sync("k", start, start + timedelta(days=days))
    else:
        listed = len(data.survey("s")[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, peak, listed]))
"""


@contextmanager
def empty_database(kind):
    if kind == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/historian.db"
    else:
        with {"postgresql": PostgreSQL, "mariadb": MariaDB}[kind]().running() as server:
            yield server.new_database()


def filled(kind, url, name, tags, seconds):
    statements = [sql.format(name=name, tags=tags, last=tags * seconds - 1) for sql in FILL[kind]]
    execute(url, *statements, f"CREATE INDEX {name}_key ON {name} (tag, ts)")
    columns = {"time_column": "ts", "tag_column": "tag", "value_column": "val", "quality_column": "q"}
    return {"type": "sql", "url": url, "table": name, "good_quality": [192], **columns}


def run_job(python, source, days):
    return json.loads(subprocess.check_output([python, "-I", "-c", JOB, json.dumps(source), str(days)]))


def measure(kind, options):
    with empty_database(kind) as url:
        seconds = round(options.days * 86_400)
        many = filled(kind, url, "many", options.listed, 100)
        dense = filled(kind, url, "dense", options.tags, seconds)
        for python in [sys.executable, *options.python]:
            print(f"{kind}, {python}")
            wall, cpu, _, listed = run_job(python, many, 0)
            print(f"  listing {listed:,} tags: {wall:.1f} s, {cpu:.1f} CPU s", flush=True)
            wall, cpu, peak, _ = run_job(python, dense, options.days)
            rate = options.tags * seconds / cpu / 1e6
            print(
                f"  a first pull of {options.tags * seconds:,} samples: {wall:.1f} s, {cpu:.1f} CPU s, "
                f"{rate:.2f} million a CPU second, {peak:.0f} MB",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=28)
    parser.add_argument("--tags", type=int, default=30)
    parser.add_argument("--listed", type=int, default=50_000)
    parser.add_argument("--database", choices=FILL, action="append")
    parser.add_argument("--python", action="append", default=[])
    options = parser.parse_args()
    for kind in options.database or FILL:
        measure(kind, options)


if __name__ == "__main__":
    main()
