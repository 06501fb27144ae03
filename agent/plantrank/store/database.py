"""The connection to SQLite or PostgreSQL: transactions, the lock, and errors that hold no password."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    Select,
    Table,
    create_engine,
    event,
    inspect,
    select,
    text,
)
from sqlalchemy.exc import DBAPIError

from plantrank.config.plant import Config
from plantrank.errors import PlantrankError
from plantrank.store.schema import PREFIX, VERSION_TABLE, windows
from plantrank_connectors.database_urls import database_url

FILE_NAME = "plantrank.db"
_WORK_LOCK = 0x706C616E_776F726B
# A server that vanishes in mid-query is noticed within about a minute.
_POSTGRESQL_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "tcp_user_timeout": "60000",
}


class StoreError(PlantrankError):
    """The store could not be read or written."""


class BusyError(PlantrankError):
    """Another process is working on this state."""


class Database:
    def __init__(self, config: Config) -> None:
        url = _url(config)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self.name = str(self.file or f"{url.database} on {url.host or 'this machine'}")
        self._engine = _sqlite_engine(url) if self.file else create_engine(url, pool_pre_ping=True)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (DBAPIError, sqlite3.Error) as error:
            cause = " ".join(str(getattr(error, "orig", error)).split())  # without the statement's values
            raise StoreError(f"the store {self.name} cannot be used: {cause}") from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction."""
        with self.reading() as connection:
            if self.file:  # waits for other writers now; a lock taken in mid-transaction fails at once
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def read(self, query: Executable) -> list[Any]:
        """Its rows."""
        with self.reading() as connection:
            return list(connection.execute(query))

    def read_one(self, query: Executable) -> Any:
        """Its first cell, or None."""
        with self.reading() as connection:
            return connection.scalar(query)

    def write(self, *statements: Executable) -> None:
        """In one transaction."""
        with self.writing() as connection:
            for statement in statements:
                connection.execute(statement)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keeps out other machines, which the state folder's lock cannot reach."""
        if self.file:
            yield
            return
        with self.reading() as connection:
            try:
                if not connection.scalar(text(f"SELECT pg_try_advisory_lock({_WORK_LOCK})")):
                    raise BusyError(f"another plantrank process is working on the store {self.name}")
                connection.commit()
                yield
            finally:
                connection.invalidate()  # the lock ends with its session


def upsert(connection: Connection, table: Table, key: Mapping[str, Any], **values: Any) -> None:
    """Update the row with this key, or insert it."""
    row = table.update().where(*(table.c[name] == value for name, value in key.items()))
    if not connection.execute(row.values(values)).rowcount:
        connection.execute(table.insert().values({**key, **values}))


def newest_first(kpi: str, *columns: Any) -> Select[Any]:
    """Of the KPI's windows."""
    return select(*columns).where(windows.c.kpi == kpi).order_by(windows.c.window_end.desc())


def mark_reports(connection: Connection, *conditions: Any) -> None:
    """The reports of these windows have to be written again."""
    connection.execute(
        windows.update().where(*conditions).values(report_changes=windows.c.report_changes + 1)
    )


def table_names(connection: Connection) -> list[str]:
    return [name for name in inspect(connection).get_table_names() if name.startswith(PREFIX)]


def stored_revision(connection: Connection) -> str | None:
    if VERSION_TABLE not in table_names(connection):
        return None
    return connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))


def _url(config: Config) -> URL:
    settings = config.store
    if settings is None:
        return URL.create("sqlite", database=str(config.state_path / FILE_NAME))
    url = database_url(settings.url, settings.read_password(config.folder), config.folder)
    return url.set(query={**_POSTGRESQL_DEFAULTS, **url.query})


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(url, connect_args={"timeout": 60})

    @event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # `writing` begins transactions, so that they hold DDL too
        connection.execute("PRAGMA journal_mode = WAL")  # readers and the writer never block each other
        connection.execute("PRAGMA synchronous = FULL")

    return engine
