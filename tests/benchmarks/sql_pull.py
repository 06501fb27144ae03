"""Times a first pull and a daily pull from a long table of simulated 15-minute samples.

python -m tests.benchmarks.sql_pull [--days 365] [--tags 50] [--index "tag, ts"] [--database postgresql]
"""

import argparse
import tempfile
import time
from contextlib import contextmanager
from datetime import timedelta

from tests.support.databases import MariaDB, PostgreSQL, execute
from tests.support.sources import connect, utc

START = utc(2015, 1, 1)
FILL = {
    "postgresql": [
        "CREATE TABLE history (ts timestamptz, tag text, val double precision, q int)",
        "INSERT INTO history SELECT TIMESTAMPTZ '2015-01-01 00:00Z' + n / {tags} * INTERVAL '15 min', "
        "'T' || MOD(n, {tags}), random(), 192 FROM generate_series(0, {last}) AS n",
        "ANALYZE",
    ],
    "mariadb": [
        "CREATE TABLE history (ts datetime, tag varchar(20), val double, q int)",
        "INSERT INTO history SELECT '2015-01-01' + INTERVAL seq DIV {tags} * 15 MINUTE, "
        "CONCAT('T', MOD(seq, {tags})), RAND(), 192 FROM seq_0_to_{last}",
    ],
    "sqlite": [
        "CREATE TABLE history (ts text, tag text, val real, q int)",
        "INSERT INTO history "
        "WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < {last}) "
        "SELECT datetime(1420070400 + n / {tags} * 900, 'unixepoch'), "
        "'T' || (n % {tags}), random() / 1e18, 192 FROM s",
    ],
}


@contextmanager
def empty_database(kind):
    if kind == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/historian.db"
    else:
        with {"postgresql": PostgreSQL, "mariadb": MariaDB}[kind]().running() as server:
            yield server.new_database()


def timed(label, call, *arguments):
    started = time.perf_counter()
    answer = call(*arguments)
    print(f"  {label:<20}{time.perf_counter() - started:7.2f} s  {len(answer):>10,} items")


def measure(kind, options):
    with empty_database(kind) as url:
        sizes = {"tags": options.tags, "last": options.days * 96 * options.tags - 1}
        execute(
            url,
            *(sql.format(**sizes) for sql in FILL[kind]),
            f"CREATE INDEX by_key ON history ({options.index})",
        )
        columns = {"time_column": "ts", "tag_column": "tag", "value_column": "val", "quality_column": "q"}
        source = connect(type="sql", url=url, table="history", good_quality=[192], **columns)
        tags, end = [tag.name for tag in source.list_tags()], START + timedelta(days=options.days)
        print(f"{kind}, {options.days} days of {options.tags} tags, index ({options.index})")
        timed("list_tags", source.list_tags)
        timed("list_recent_tags", source.list_recent_tags, end - timedelta(days=2))
        timed("extent", source.extent, tags[:1])
        timed("read two days", source.read, tags, end - timedelta(days=2), end)
        timed("read a year", source.read, tags, end - timedelta(days=365), end)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--tags", type=int, default=50)
    parser.add_argument("--index", default="tag, ts")
    parser.add_argument("--database", choices=FILL, action="append")
    options = parser.parse_args()
    for kind in options.database or FILL:
        measure(kind, options)


if __name__ == "__main__":
    main()
