"""A database that is missing, slow, gone or asked to write."""

import logging
import socket
import sys
import threading
import traceback
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import pytest

from plantrank_connectors.errors import SourceError, SourceUnavailableError
from plantrank_connectors.remote import Deadline
from plantrank_connectors.settings import source_settings
from plantrank_connectors.sql import database, layouts
from tests.support.databases import execute
from tests.support.needs import free_port
from tests.support.sources import connect, every, load, utc

YEAR = utc(2024, 1, 1), utc(2025, 1, 1)
WIDE = {"type": "sql", "time_column": "ts"}
SPAN = "FROM history WHERE ts >= :start AND ts < :end"


def fill(url, count=30):
    rows = [(str(time), 1.0) for time in every(1, datetime(2024, 5, 1), count)]
    load(url, "history", {"ts": "varchar(20)", "a": "real"}, rows)


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    with pytest.raises(SourceError, match=r"no SQLite file .*absent\.db"):
        connect(tmp_path, url="sqlite:///absent.db", table="history", **WIDE).list_tags()
    assert list(tmp_path.iterdir()) == []


def test_a_missing_driver_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    with pytest.raises(SourceError, match=r'pip install "plantrank\[mysql\]"'):
        connect(url=f"mysql://127.0.0.1:{free_port()}/plant", table="history", **WIDE).list_tags()


def test_a_session_cannot_write(any_database_url):
    fill(any_database_url)
    with (
        pytest.raises(SourceError, match=r"(?i)read.?only"),
        database.open_database(any_database_url, Path(), Deadline(timedelta(minutes=1)), None) as session,
    ):
        session.connection.exec_driver_sql("DELETE FROM history")
    assert execute(any_database_url, "SELECT COUNT(*) FROM history") == [(30,)]


def test_a_stopped_server_is_unavailable_until_it_is_back(postgresql_server, postgresql_url):
    fill(postgresql_url)
    connector = connect(url=postgresql_url, table="history", retries=0, **WIDE)
    with (
        postgresql_server.stopped(),
        pytest.raises(SourceUnavailableError, match=r"cannot connect to 127\.0\.0\.1"),
    ):
        connector.read(["a"], *YEAR)
    assert len(connector.read(["a"], *YEAR)) == 30


@pytest.mark.parametrize("retries", [0, 1])
def test_a_connection_lost_midway_gives_everything_or_nothing(postgresql_url, monkeypatch, retries):
    fill(postgresql_url)
    monkeypatch.setattr(database, "_CELLS_PER_FETCH", 2)
    split, batches = layouts.split_cells, []

    def cut_after_the_first_batch(*arguments):
        if not batches:
            ours = "application_name = 'plantrank' AND datname = current_database()"
            execute(
                postgresql_url, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}"
            )
        batches.append(arguments)
        return split(*arguments)

    monkeypatch.setattr(layouts, "split_cells", cut_after_the_first_batch)
    connector = connect(url=postgresql_url, table="history", retries=retries, **WIDE)
    if retries:
        assert len(connector.read(["a"], *YEAR)) == 30
    else:
        with pytest.raises(SourceUnavailableError):
            connector.read(["a"], *YEAR)


SLOW = {
    "sqlite": "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT MAX(i) FROM n)",
    "postgresql": "(SELECT 1 FROM pg_sleep(600))",
    "mysql": "SLEEP(600)",
}


def test_a_slow_query_is_given_up_and_stopped(any_database_url):
    fill(any_database_url)
    slow = next(sql for kind, sql in SLOW.items() if any_database_url.startswith(kind))
    connector = connect(url=any_database_url, query=f"SELECT ts, {slow} AS a {SPAN}", timeout="0.3s", **WIDE)
    with pytest.raises(SourceUnavailableError, match=r"within 0\.3s"):
        connector.read(["a"], *YEAR)
    for worker in [thread for thread in threading.enumerate() if thread.name == "plantrank-pull"]:
        worker.join(60)
        assert not worker.is_alive()


def test_a_server_that_never_speaks_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://reader@127.0.0.1:{silent.getsockname()[1]}/plant"
        with pytest.raises(SourceUnavailableError, match="no complete answer"):
            connect(url=url, table="history", timeout="0.3s", **WIDE).list_tags()


PASSWORD = "Xq7@Zk9:w/#?%41 'Vb3"


@pytest.fixture
def guarded_url(postgresql_url):
    """A URL with no password, for a user who needs one."""
    user = f"reader_{postgresql_url.rpartition('/')[2]}"
    fill(postgresql_url)
    literal = PASSWORD.replace("'", "''").replace(":", r"\:")
    execute(postgresql_url, f"CREATE USER {user} PASSWORD '{literal}'", f"GRANT SELECT ON history TO {user}")
    return postgresql_url.replace("postgres@", f"{user}@")


def test_a_password_comes_from_a_variable_a_file_or_the_url(guarded_url, monkeypatch, tmp_path):
    monkeypatch.setenv("HISTORIAN_PASSWORD", PASSWORD)
    (tmp_path / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    for keys in (
        {"url": guarded_url, "password_env": "HISTORIAN_PASSWORD"},
        {"url": guarded_url, "password_file": "password"},
        {"url": guarded_url.replace("@", f":{quote(PASSWORD, safe='')}@")},
    ):
        assert len(connect(tmp_path, table="history", **WIDE, **keys).read(["a"], *YEAR)) == 30


def test_a_refused_login_is_not_tried_again(guarded_url):
    with pytest.raises(SourceError, match="authentication failed") as caught:
        connect(url=guarded_url.replace("@", ":wrong@"), table="history", **WIDE).list_tags()
    assert not isinstance(caught.value, SourceUnavailableError)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://reader:Xq7Zk9@{address}/plant",
        "postgresql://reader:Xq7@Zk9@{address}/plant",
        "postgresql://reader:Xq7%40Zk9@{address}/plant",
        "postgresql://reader:Xq7/Z#k9 Zk9@{address}/plant",
        "postgresql://reader:Xq7@Zk9/x@{address}/plant",
        "postgresql://reader@{address}/plant?password=Xq7Zk9",
        "postgresql://reader@{address}/plant?password=Xq7@Zk9",
        "postgresql://reader:Xq7Zk9/plant",
        "postgresql:/reader:Xq7Zk9@{address}/plant",
        "postgress://reader:Xq7Zk9@{address}/plant",
        "mysql://reader@{address}/plant?passwd=Xq7;Zk9",
        "sqlite:///absent.db?odbc_connect=UID%3Dreader%3BPWD%3D%7BXq7%3BZk9%7D",
        "host={address} password=Xq7Zk9",
    ],
)
@pytest.mark.filterwarnings("ignore:'passwd' is deprecated")
def test_no_spelling_of_a_url_shows_its_password(url, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    keys, shown = (
        {"url": url.format(address=f"127.0.0.1:{free_port()}"), "table": "t", "retries": 0, **WIDE},
        [],
    )
    with pytest.raises((SourceError, ValueError)) as caught:
        settings = source_settings(keys)
        shown += [repr(settings), str(settings), settings.model_dump_json()]
        connect(tmp_path, **keys).list_tags()
    everything = "".join([*shown, caplog.text, repr(caught.value), *traceback.format_exception(caught.value)])
    assert "Xq7" not in everything
    assert "Zk9" not in everything
