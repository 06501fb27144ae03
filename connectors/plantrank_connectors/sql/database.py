"""Read-only sessions with a database, each lasting one pull."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from plantrank_connectors.database_urls import database_url
from plantrank_connectors.errors import SourceError, SourceUnavailableError
from plantrank_connectors.remote import Deadline
from plantrank_connectors.sql.dialects import advice, make_engine, may_pass, parameter_type, restrain

T = TypeVar("T")

TAGS_PER_STATEMENT = 500  # Oracle allows 1,000 items in a list, SQL Server 2,100 parameters
_CELLS_PER_FETCH = 20_000  # more would no longer fit the processor's cache
_FETCHES_PER_BATCH = 10


def in_batches(items: Sequence[T], size: int = TAGS_PER_STATEMENT) -> Iterator[Sequence[T]]:
    return (items[at : at + size] for at in range(0, len(items), size))


def bound(value: Any, name: str | None = None) -> sa.BindParameter[Any]:
    return sa.bindparam(name, value, type_=parameter_type(value), expanding=isinstance(value, list))


@dataclass(frozen=True)
class ReadOnlySession:
    """Runs statements until the deadline, and commits nothing."""

    connection: sa.Connection
    deadline: Deadline

    @property
    def dialect(self) -> sa.Dialect:
        return self.connection.dialect

    def table_names(self, schema: str | None) -> list[str]:
        """Of tables and views."""
        inspector = sa.inspect(self.connection)
        return [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]

    def execute(self, statement: sa.Executable) -> sa.CursorResult[Any]:
        self.deadline.check()
        return self.connection.execute(statement)

    def stream(self, statement: sa.Select[Any]) -> Iterator[list[list[Any]]]:
        """The answer's columns, a batch of rows at a time."""
        width = len(statement.selected_columns)
        with self.execute(statement.execution_options(stream_results=True, max_row_buffer=1)) as result:
            # SQLAlchemy holds one row. The rest come from the driver, at a third of the cost.
            cells = list(result.fetchone() or ())
            for rows in self._fetch(result.cursor, _CELLS_PER_FETCH // width + 1) if cells else ():
                cells += chain.from_iterable(rows)
                if len(cells) >= _CELLS_PER_FETCH * _FETCHES_PER_BATCH:
                    yield [cells[position::width] for position in range(width)]
                    cells = []
            if cells:
                yield [cells[position::width] for position in range(width)]

    def _fetch(self, cursor: Any, count: int) -> Iterator[Sequence[Any]]:
        dialect = self.dialect
        try:
            while rows := cursor.fetchmany(count):
                self.deadline.check()  # a server's timeout starts again with each fetch
                yield rows
        except dialect.loaded_dbapi.Error as error:
            is_lost = dialect.is_disconnect(error, self.connection.connection, cursor)
            self.connection.invalidate()
            raise sa.exc.DBAPIError.instance(
                None, None, error, dialect.loaded_dbapi.Error, connection_invalidated=is_lost
            ) from None

    def trial(self) -> Any:
        """A context for a statement that may fail. PostgreSQL would refuse all that come after it."""
        return self.connection.begin_nested() if self.dialect.name == "postgresql" else nullcontext()


@contextmanager
def open_database(
    written_url: str, folder: Path, deadline: Deadline, password: str | None
) -> Iterator[ReadOnlySession]:
    url, doing = database_url(written_url, password, folder), "connect to"
    try:
        with make_engine(url, deadline).connect() as connection:
            doing = "read"
            restrain(connection, deadline)
            yield ReadOnlySession(connection, deadline)
    except sa.exc.DBAPIError as error:
        kind = SourceUnavailableError if may_pass(error) else SourceError
        raise kind(f"cannot {doing} {_place(url)}: {_reason(error)}{advice(url, error)}") from None


def _place(url: sa.URL) -> str:
    host = f"{url.host}:{url.port}" if url.port else url.host
    return "/".join(part for part in (host, url.database) if part) or "the database"


def _reason(error: sa.exc.DBAPIError) -> str:
    """The server's own words, without its echo of the statement."""
    arguments = error.orig.args if error.orig else ()
    words = arguments[-1] if arguments and isinstance(arguments[-1], str) else str(error.orig)
    return words.partition("\nLINE ")[0] or "the connection was lost"
