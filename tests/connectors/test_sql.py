"""The `sql` connector on real databases: what columns may hold, and what a user is told."""

import csv
import os
import re
import shutil
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
import sqlalchemy as sa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.samples import TagInfo
from plantrank_connectors.sql import connector as sql_connector
from plantrank_connectors.sql import relation
from plantrank_connectors.sql.database import ReadOnlySession
from tests.support.databases import execute
from tests.support.needs import data_file
from tests.support.sources import connect, every, load, rows_of, utc

DAY = utc(2024, 5, 1), utc(2024, 5, 2)
NOON, NOON_UTC = datetime(2024, 5, 1, 12), utc(2024, 5, 1, 12)
LONG = {"time_column": "ts", "tag_column": "tag", "value_column": "val"}
QUERY = "SELECT * FROM history WHERE ts >= :start AND ts < :end"


def long_source(url, rows, *afterwards, types=(), **keys):
    time_type = "timestamp" if url.startswith("postgresql") else "datetime"
    columns = {"ts": time_type, "tag": "varchar(40)", "val": "double precision", **dict(types)}
    load(url, "history", columns, rows, *afterwards)
    return connect(type="sql", url=url, **LONG | ({} if "query" in keys else {"table": "history"}) | keys)


def values(connector, *tags):
    return [row[2] for row in rows_of(connector.read(tags, *DAY))]


def test_steel_in_postgresql_gives_the_samples_of_its_file_bit_for_bit(postgresql_url, tmp_path):
    lines = data_file("steel/Steel_industry_data.csv").read_text("utf-8-sig").splitlines()[: 1 + 96 * 28]
    (drop := tmp_path / "steel.csv").write_text("\n".join(lines) + "\n")
    os.utime(drop, (1e9, 1e9))
    (_, *tags), *records = csv.reader(lines)
    execute(postgresql_url, "CREATE TABLE history (ts timestamp, tag text, val text)")
    with sa.create_engine(postgresql_url, poolclass=sa.NullPool).begin() as connection:
        cursor = connection.connection.cursor()
        with cursor.copy("COPY history FROM STDIN") as copy:
            for stamp, *cells in records:
                time = datetime.strptime(stamp, "%d/%m/%Y %H:%M") + timedelta(days=stamp.endswith("00:00"))
                for tag, cell in zip(tags, cells, strict=True):
                    copy.write_row((time, tag, cell))

    def read(**keys):
        samples = connect(tmp_path, "Asia/Seoul", **keys).read(tags, utc(2017, 1, 1), utc(2019, 1, 1))
        samples = samples.set_column(0, "tag", samples["tag"].cast(pa.string()))
        return samples.sort_by([("tag", "ascending"), ("time", "ascending")])

    from_database = read(type="sql", url=postgresql_url, table="history", **LONG)
    assert len(from_database) == 96 * 28 * 10
    assert from_database.equals(read(type="files", path="steel.csv"))


def test_null_is_a_bad_sample_in_a_long_table(any_database_url):
    rows = [(NOON, "a", None), (None, "a", 1.0), (NOON, None, 1.0)]
    connector = long_source(any_database_url, rows)
    assert rows_of(connector.read(["a"], *DAY)) == [("a", NOON_UTC, None, False)]
    assert connector.list_tags() == [TagInfo("a")]
    assert connector.extent(["a"]) == (NOON_UTC, NOON_UTC)


def test_an_empty_cell_is_no_sample_in_a_wide_table(any_database_url):
    rows = [("2024-01-01", "7", 1.5), ("2024-02-01", " ", None), ("2024-05-01 12:00", "", 2.5)]
    load(
        any_database_url, "Wide Data", {"Time": "varchar(20)", "select": "varchar(9)", "CO2(t)": "real"}, rows
    )
    connector = connect(type="sql", url=any_database_url, table="wide data", time_column="TIME")
    assert [tag.name for tag in connector.list_tags()] == ["select", "CO2(t)"]
    assert values(connector, "select", "CO2(t)") == [1.5, 2.5, 7.0]


@pytest.mark.parametrize(
    ("database", "kind", "stored", "value"),
    [
        ("postgresql", "numeric", Decimal("0.1234567890123456789"), 0.1234567890123456789),
        ("postgresql", "real", 0.1, 0.1),
        ("postgresql", "boolean", True, 1.0),
        ("postgresql", "bigint", 2**53 + 2, 2.0**53 + 2),
        ("postgresql", "double precision", float("inf"), float("inf")),
        ("mariadb", "bit(1)", 1, 1.0),
        ("mariadb", "decimal(9, 2)", Decimal("3.17"), 3.17),
        ("sqlite", "real", "I/O Timeout", "I/O Timeout"),
    ],
)
def test_values_of_each_sql_type(request, database, kind, stored, value):
    url = request.getfixturevalue(f"{database}_url")
    assert values(long_source(url, [(NOON, "a", stored)], types={"val": kind}), "a") == [value]


@pytest.mark.parametrize(("kind", "stored", "name"), [("int", 17, "17"), ("char(12)", "FT101", "FT101")])
def test_numbered_and_padded_tags(any_database_url, kind, stored, name):
    connector = long_source(any_database_url, [(NOON, stored, 1.0)], types={"tag": kind})
    assert connector.list_tags() == [TagInfo(name)]
    assert rows_of(connector.read([name, "other"], *DAY)) == [(name, NOON_UTC, 1.0, True)]


@pytest.mark.parametrize(
    ("stored", "keys"),
    [
        (1714564800, {}),
        (1714564800.0, {}),
        (1714564800 * 10**3, {}),
        (1714564800 * 10**6, {}),
        (1714564800 * 10**9, {}),
        ("2024-05-01T12:00:00Z", {}),
        ("2024-05-02 02:00:00.000+14:00", {}),
        ("2024-05-01 21:00", {}),
        ("01/05/2024 21:00", {"time_format": "%d/%m/%Y %H:%M"}),
    ],
)
def test_spellings_of_time(sqlite_url, stored, keys):
    connector = long_source(sqlite_url, [(stored, "a", 1.0)], types={"ts": ""}, zone="Asia/Seoul", **keys)
    assert connector.extent(["a"]) == (NOON_UTC, NOON_UTC)
    for span in (DAY, (utc(2025, 1, 1), utc(2025, 1, 2))):
        assert rows_of(connector.read(["a"], *span)) == [("a", NOON_UTC, 1.0, True)]


@pytest.mark.parametrize("keys", [{}, {"query": QUERY}])
def test_a_mariadb_timestamp_is_an_instant_whatever_the_servers_zone(mariadb_url, keys):
    insert = "INSERT INTO history VALUES (FROM_UNIXTIME(1714564800), 'a', 1)"
    connector = long_source(mariadb_url, [], insert, types={"ts": "timestamp"}, zone="Asia/Seoul", **keys)
    assert rows_of(connector.read(["a"], *DAY)) == [("a", NOON_UTC, 1.0, True)]


def test_a_date_is_local_midnight(postgresql_url):
    connector = long_source(
        postgresql_url, [(date(2024, 5, 2), "a", 1.0)], types={"ts": "date"}, zone="Asia/Seoul"
    )
    assert rows_of(connector.read(["a"], *DAY)) == [("a", utc(2024, 5, 1, 15), 1.0, True)]


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ("01/05/2024 12:00", "set time_format"),
        ("2024/05/01", "set time_format"),
        (45413.5, "convert it in a query"),
    ],
)
def test_times_that_sql_cannot_order_are_refused(sqlite_url, stored, message):
    with pytest.raises(SourceError, match=message):
        long_source(sqlite_url, [(stored, "a", 1.0)]).read(["a"], *DAY)


def test_a_clock_that_ignores_summer_time_is_noticed(sqlite_url):
    rows = [(time, "a", 1.0) for time in every(15, datetime(2024, 3, 31), 20)]
    with pytest.raises(SourceError, match=r"2024-03-31 02:00.*timezone"):
        long_source(sqlite_url, rows, zone="Europe/Berlin").read(["a"], utc(2024, 3, 30), utc(2024, 4, 1))


def test_a_query_may_hold_casts_colons_percent_signs_and_comments(postgresql_url):
    query = """WITH recent AS (  -- it's :not a parameter
        SELECT * FROM history
        WHERE ts BETWEEN :start::timestamp AND :end::timestamp AND tag NOT LIKE '% :x;%')
        SELECT ts AT TIME ZONE 'Asia/Seoul' AS ts, tag, val::int AS val FROM recent ORDER BY ts; -- done"""
    connector = long_source(postgresql_url, [(datetime(2024, 5, 2, 8), "a", 2.0)], query=query)
    assert rows_of(connector.read(["a"], *DAY)) == [("a", utc(2024, 5, 1, 23), 2.0, True)]


def test_a_query_can_be_told_which_tags_are_wanted(any_database_url):
    keys = {"query": f"{QUERY} AND tag IN (:tags)", "tags_query": "SELECT DISTINCT tag, 't/h' FROM history"}
    connector = long_source(
        any_database_url, [(NOON - timedelta(days=900), "a", 1.0), (NOON, "b", 2.0)], **keys
    )
    assert connector.list_tags() == [TagInfo("a", "t/h"), TagInfo("b", "t/h")]
    assert values(connector, "a", "b") == [1.0, 2.0]


@pytest.mark.parametrize("keys", [{}, {"query": QUERY}])
def test_an_empty_source_has_nothing(any_database_url, keys):
    connector = long_source(any_database_url, [], **keys)
    assert (connector.list_tags(), connector.extent(["a"]), values(connector, "a")) == ([], None, [])


@pytest.mark.parametrize("keys", [{}, {"query": QUERY}])
def test_nothing_before_history_from_is_read(sqlite_url, keys):
    rows = [(datetime(2020, 1, 1), "a", 1.0), (NOON, "a", 2.0)]
    connector = long_source(sqlite_url, rows, history_from=date(2024, 1, 1), **keys)
    assert (values(connector, "a"), connector.extent(["a"])) == ([2.0], (NOON_UTC, NOON_UTC))
    assert len(connector.read(["a"], utc(2019, 1, 1), utc(2021, 1, 1))) == 0


@pytest.mark.parametrize("keys", [{"table": "Plant.history"}, {"table": "history", "schema": "Plant"}])
def test_a_table_in_a_schema(postgresql_url, keys):
    move = 'CREATE SCHEMA "Plant"', 'ALTER TABLE history SET SCHEMA "Plant"'
    assert values(long_source(postgresql_url, [(NOON, "a", 1.0)], *move, **keys), "a") == [1.0]


def test_more_tags_than_fit_in_one_statement(sqlite_url):
    rows = [(NOON - timedelta(days=5, minutes=number), f"t{number:04}", number) for number in range(1100)]
    assert values(long_source(sqlite_url, rows), *(row[1] for row in rows)) == list(range(1100))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"table": "histroy"}, "no table 'histroy'; the nearest is 'history'"),
        ({"table": "history; DROP TABLE history"}, "no table"),
        ({"value_column": "value"}, "no value_column 'value'; the nearest is 'val'"),
        ({"query": QUERY.replace("history", "nowhere")}, "nowhere"),
    ],
)
def test_a_wrong_name_is_named(any_database_url, keys, message):
    with pytest.raises(SourceError, match=f"^source historian: .*{re.escape(message)}"):
        long_source(any_database_url, [(NOON, "a", 1.0)], **keys).list_tags()


def test_a_bad_day_is_honest_but_a_scheme_that_rejects_everything_is_not(any_database_url):
    rows = [(datetime(2021, 1, 1), "b", 1.0, 192), (NOON, "a", 1.0, 24)]
    keys = {"quality_column": "q", "good_quality": "opc_da"}
    connector = long_source(any_database_url, rows, types={"q": "int"}, **keys)
    assert rows_of(connector.read(["a"], *DAY)) == [("a", NOON_UTC, 1.0, False)]
    wrong = connect(type="sql", url=any_database_url, table="history", **LONG, **keys | {"good_quality": [0]})
    with pytest.raises(SourceError, match=r"good_quality = \[0\] rejects every row.*192, 24"):
        wrong.read(["a"], *DAY)


def test_a_sqlite_path_starts_at_the_configs_folder(sqlite_url, tmp_path):
    long_source(sqlite_url, [(NOON, "a", 1.0)])
    (folder := tmp_path / "Öfen #1 50%").mkdir()
    shutil.move(tmp_path / "historian.db", folder)
    assert values(
        connect(folder, type="sql", url="sqlite:///historian.db", table="history", **LONG), "a"
    ) == [1.0]


@pytest.mark.parametrize("known_dialect", [True, False])
def test_indexed_tags_are_listed_without_a_statement_for_each(any_database_url, monkeypatch, known_dialect):
    names = [f"t{number:04}" for number in range(1100)]
    rows = [(NOON, tag, 1.0) for tag in (None, *names, *names)]
    connector = long_source(any_database_url, rows, "CREATE INDEX by_key ON history (tag, ts)")
    statements, run = [], ReadOnlySession.execute
    monkeypatch.setattr(ReadOnlySession, "execute", lambda *given: statements.append(1) or run(*given))
    if not known_dialect:  # as on SQL Server and Oracle
        monkeypatch.setattr(relation, "hops_in_one_statement", lambda dialect: False)
    assert [tag.name for tag in connector.list_tags()] == names
    assert len(statements) < 9 or not known_dialect


def test_times_keep_every_microsecond(any_database_url):
    times = [
        datetime(year, 5, 1, 1, 2, 3, micro) for year in (1999, 2037, 2099) for micro in (1, 499_999, 999_999)
    ]
    kind = "timestamp" if any_database_url.startswith("postgresql") else "datetime(6)"
    connector = long_source(any_database_url, [(time, "a", 1.0) for time in times], types={"ts": kind})
    found = rows_of(connector.read(["a"], utc(1990, 1, 1), utc(2100, 1, 1)))
    assert [row[1].replace(tzinfo=None) for row in found] == times


WORK_DONE = {
    "postgresql": "SELECT seq_tup_read + pg_stat_get_xact_tuples_returned('by_key'::regclass) "
    "FROM pg_stat_xact_user_tables WHERE relname = 'history'",
    "mysql": "SELECT SUM(variable_value) FROM information_schema.session_status "
    "WHERE variable_name = 'ROWS_READ'",
}


@pytest.mark.parametrize(("index", "keys"), [("tag, ts", {}), ("ts", {}), ("ts", {"query": QUERY})])
def test_a_daily_pull_reads_little_of_a_long_history(any_database_url, monkeypatch, index, keys):
    rows = [(time, tag, 1.0) for time in every(720, NOON - timedelta(days=1500), 3001) for tag in "abc"]
    analyse = "ANALYZE TABLE history" if "mysql" in any_database_url else "ANALYZE"
    connector = long_source(
        any_database_url, rows, f"CREATE INDEX by_key ON history ({index})", analyse, **keys
    )
    rows_read, open_database = [], sql_connector.open_database

    @contextmanager
    def counted(*arguments):
        with open_database(*arguments) as session:
            statement = WORK_DONE.get(session.connection.dialect.name)
            if not statement:  # SQLite takes at least three steps for each row.
                session.connection.connection.set_progress_handler(lambda: rows_read.append(10), 30)
            yield session
            if statement:
                rows_read.append(session.execute(sa.text(statement)).scalar_one())

    monkeypatch.setattr(sql_connector, "open_database", counted)
    assert len(connector.list_tags() if index == "tag, ts" else connector.list_recent_tags(DAY[0])) == 3
    assert connector.extent(["a", "b"])[1] == NOON_UTC
    assert len(connector.read(["a", "b"], *DAY)) == 6
    assert 0 < sum(rows_read) < len(rows) / 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "either table or query"),
        ({"query": "SELECT * FROM history WHERE note = ':start :end'"}, "must use :start and :end"),
        ({"query": f"{QUERY} AND unit = :unit"}, "parameter :unit"),
        ({"query": f"{QUERY} AND tag IN :tags"}, "needs tags_query"),
        ({"table": "t", "tag_column": "tag"}, "tag_column and value_column together"),
        ({"table": "t", "quality_column": "q"}, "needs good_quality"),
        ({"table": "t", "good_quality": [1]}, "needs quality_column"),
        ({"table": "t", "good_quality": [1], "quality_column": ""}, "needs quality_column"),
        ({"table": "t", "password_env": "A", "password_file": "a"}, "not both"),
    ],
)
def test_settings_that_cannot_work_are_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        connect(type="sql", url="sqlite:///plant.db", time_column="ts", **keys)


@pytest.mark.parametrize("selected", ["ts / 1000", "datetime(ts / 1000, 'unixepoch')"])
def test_a_query_whose_bounds_would_be_in_another_unit_is_refused(sqlite_url, selected):
    query = QUERY.replace("*", f"{selected} AS t, tag, val")
    connector = long_source(sqlite_url, [(1714564800000, "a", 1.0)], query=query, time_column="t")
    with pytest.raises(SourceError, match="time_column must be those same numbers"):
        connector.read(["a"], *DAY)
