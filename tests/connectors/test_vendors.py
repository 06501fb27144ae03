"""Vendors' servers cannot be run here. Their documented habits are acted out by PostgreSQL, or by a stub."""

import sys
from datetime import datetime, timedelta
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import sqlalchemy as sa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.sql import relation
from plantrank_connectors.sql.database import bound
from plantrank_connectors.sql.dialects import drops_offset
from plantrank_connectors.sql.parameters import may_be_capped, with_literals
from tests.support.databases import execute
from tests.support.sources import connect, every, load, rows_of, utc

DAY = utc(2024, 5, 1), utc(2024, 5, 2)
LONG = {"type": "sql", "time_column": "ts", "tag_column": "tag", "value_column": "val"}
COLUMNS = {"ts": "timestamp", "tag": "text", "val": "float", "q": "int"}
SPAN = "FROM history WHERE ts >= :start AND ts < :end"

# Takes its statement as text, as OPENQUERY does, and cuts its answer without a word.
LINKED_SERVER = """
CREATE FUNCTION openquery(server text, statement text) RETURNS SETOF history LANGUAGE plpgsql
AS 'BEGIN RETURN QUERY EXECUTE statement || '' LIMIT {cap}''; END'
"""


def test_avevas_restamped_value_is_no_sample(postgresql_url):
    died = utc(2024, 2, 1, 7)
    load(postgresql_url, "history", COLUMNS, [(died.replace(tzinfo=None), "a", 5.0, 0)])
    query = f"SELECT * {SPAN} UNION ALL SELECT :start, tag, val, 133 FROM history WHERE ts < :start"
    connector = connect(url=postgresql_url, query=query, quality_column="q", good_quality="aveva", **LONG)
    assert connector.extent(["a"]) == (died, died)
    assert rows_of(connector.read(["a"], *DAY)) == [("a", died, 5.0, True)]


def linked(url, rows, cap, order=""):
    load(url, "history", COLUMNS, rows, LINKED_SERVER.format(cap=cap))
    query = f"SELECT * FROM OpenQuery('PI', 'SELECT * {SPAN} AND tag IN (:tags) AND tag <> '':end'' {order}')"
    return connect(url=url, query=query, tags_query="SELECT DISTINCT tag FROM history", **LONG)


def test_openquery_gets_its_times_and_tags_as_literals(postgresql_url):
    tags = ["o'brien'); --", "a:start \\:x 50%", *(f"t{n}" for n in range(120))]
    rows = [(datetime(2023, 1, 1), tag, 1.0, 0) for tag in tags] + [(datetime(2024, 5, 1), tags[0], 2.0, 0)]
    found = rows_of(linked(postgresql_url, rows, cap=999).read(tags, *DAY))
    assert found == sorted((tag, ts.replace(tzinfo=DAY[0].tzinfo), val, True) for ts, tag, val, _ in rows)


def test_openquerys_times_are_spelled_as_the_server_needs():
    query = "SELECT :end FROM OPENQUERY([IP 21], N'WHERE ts > :start')"
    filled = with_literals(query, {"start": datetime(2024, 5, 1)}, "%Y-%m-%dT%H:%M:%SZ")
    assert filled == "SELECT :end FROM OPENQUERY([IP 21], N'WHERE ts > ''2024-05-01T00:00:00Z''')"


@pytest.mark.parametrize("order", ["ORDER BY ts", "ORDER BY ts DESC", "ORDER BY tag, ts"])
@pytest.mark.parametrize("count", [100, 101, 128, 300])
def test_an_answer_cut_at_a_cap_is_refused_and_one_that_just_fills_it_is_not(postgresql_url, order, count):
    rows = [(time, "ab"[n % 2], 1.0, 0) for n, time in enumerate(every(4, datetime(2024, 5, 1), count))]
    connector = linked(postgresql_url, rows, 100, order)
    if count == 100:
        assert len(connector.read(["a", "b"], *DAY)) == 100
    else:
        for call in (lambda: connector.read(["a", "b"], *DAY), lambda: connector.extent(["a", "b"])):
            with pytest.raises(SourceError, match="cut at 100 rows"):
                call()


@pytest.mark.parametrize("cap", [99, 77])
def test_a_cap_of_any_size_is_found(postgresql_url, cap):
    rows = [(time, "a", 1.0, 0) for time in every(4, datetime(2024, 5, 1), 150)]
    with pytest.raises(SourceError, match=f"cut at {cap} rows"):
        linked(postgresql_url, rows, cap).read(["a"], *DAY)


def test_a_limit_left_in_a_query_is_a_cap_too(any_database_url):
    rows = [(time, "a", 1.0) for time in every(60, datetime(2024, 4, 29), 100)]
    load(
        any_database_url,
        "history",
        {"ts": "varchar(20)", "tag": "varchar(9)", "val": "float"},
        [(str(r[0]), *r[1:]) for r in rows],
    )
    query = "SELECT * FROM history WHERE ts BETWEEN :start AND :end LIMIT {}"
    assert len(connect(url=any_database_url, query=query.format(100), **LONG).read(["a"], *DAY)) == 25
    with pytest.raises(SourceError, match="cut at 37 rows"):
        connect(url=any_database_url, query=query.format(37), **LONG).read(["a"], *DAY)


def test_only_queries_that_can_be_capped_pay_for_the_check():
    assert all(
        map(may_be_capped, ["FROM IP21...history", "FROM PI.piarchive..picomp2", "FROM [a b].c.d.[e]"])
    )
    assert not may_be_capped("SELECT f.a, t.b, 1.5 FROM plant.dbo.stops f JOIN t ON t.a = f.a AND t.b = f.b")


def test_oracles_zoned_times_are_asked_for_in_utc(postgresql_url, monkeypatch):
    assert drops_offset(SimpleNamespace(name="DB_TYPE_TIMESTAMP_TZ"))
    assert not drops_offset(SimpleNamespace(name="DB_TYPE_TIMESTAMP"))
    times = [DAY[0] - timedelta(days=9, microseconds=5), DAY[0], DAY[1]]
    load(postgresql_url, "history", COLUMNS | {"ts": "timestamptz"}, [(time, "a", 1.0, 0) for time in times])
    execute(
        postgresql_url,
        "CREATE FUNCTION sys_extract_utc(t timestamptz) RETURNS timestamp RETURN timezone('UTC', t)",
    )
    monkeypatch.setattr(relation, "drops_offset", lambda type_code: True)
    for keys in ({"table": "history"}, {"query": f"SELECT * {SPAN}"}):
        samples = connect(zone="Asia/Seoul", url=postgresql_url, **LONG, **keys).read(["a"], *DAY)
        assert [row[1] for row in rows_of(samples)] == times[:2]


@pytest.fixture
def pyodbc(monkeypatch):
    stub = MagicMock(
        version="5.2.0", paramstyle="qmark", SQL_VARCHAR=12, Error=type("Error", (Exception,), {})
    )
    monkeypatch.setitem(sys.modules, "pyodbc", stub)
    return stub


@pytest.mark.parametrize(
    "said",
    [
        "SSL Provider: [error:0A000086:SSL routines::certificate verify failed:self-signed certificate] (-1)",
        "SSL-Anbieter: Die Zertifikatkette wurde nicht vertrauenswürdig ausgestellt. (-2146893019)",
    ],
)
def test_sql_servers_own_certificate_is_explained_and_not_tried_again(pyodbc, said):
    pyodbc.connect.side_effect = pyodbc.Error("08001", f"[08001] [ODBC Driver 18 for SQL Server]{said}")
    connector = connect(url="mssql://reader@127.0.0.1/plant?driver=stub", table="history", **LONG)
    with pytest.raises(SourceError, match=r"not trusted.*an authority.*&TrustServerCertificate=yes"):
        connector.list_tags()
    assert pyodbc.connect.call_count == 1


def test_sql_server_gets_plain_text_as_varchar_and_nobody_else_gets_a_type(pyodbc):
    def types(url, value):
        dialect = sa.create_engine(url).dialect
        compiled = (
            sa.select(sa.column("tag")).where(sa.column("tag").in_(bound(value))).compile(dialect=dialect)
        )
        return [type(bind.type.dialect_impl(dialect)).__visit_name__ for bind in compiled.bind_names]

    assert types("mssql+pyodbc://?driver=stub", ["FT101"]) == ["string"]
    assert (
        types("mssql+pyodbc://?driver=stub", ["ΔP"]) == types("postgresql+psycopg://", ["FT101"]) == ["null"]
    )
