"""Read-only sessions with a database, each lasting one pull."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from plantrank_connectors.errors import SourceError, SourceUnavailableError
from plantrank_connectors.remote import Deadline
from plantrank_connectors.secrets import database_url
from plantrank_connectors.sql.dialects import make_engine, may_pass, restrain

T = TypeVar("T")

TAGS_PER_STATEMENT = 500  # Oracle allows 1,000 items in a list, SQL Server 2,100 parameters
_CELLS_PER_FETCH = 100_000


def in_batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[at : at + TAGS_PER_STATEMENT] for at in range(0, len(items), TAGS_PER_STATEMENT))


def bound(value: Any, name: str | None = None) -> sa.BindParameter[Any]:
    """A parameter with no SQL type of our choosing, so that it takes its column's."""
    return sa.bindparam(name, value, type_=sa.types.NullType(), expanding=isinstance(value, list))


@dataclass(frozen=True)
class ReadOnlySession:
    """Runs statements until the deadline, and commits nothing."""

    connection: sa.Connection
    deadline: Deadline

    def execute(self, statement: sa.Executable) -> sa.CursorResult[Any]:
        self.deadline.check()
        return self.connection.execute(statement)

    def stream(self, statement: sa.Select[Any]) -> Iterator[list[list[Any]]]:
        """The answer's columns, a batch of rows at a time."""
        width = len(statement.selected_columns)
        with self.execute(statement.execution_options(stream_results=True)) as result:
            for rows in result.partitions(_CELLS_PER_FETCH // width):
                self.deadline.check()  # a server's timeout starts again with each fetch
                yield [list(map(itemgetter(position), rows)) for position in range(width)]

    def trial(self) -> Any:
        """A context for a statement that may fail. PostgreSQL would refuse all that come after it."""
        return (
            self.connection.begin_nested() if self.connection.dialect.name == "postgresql" else nullcontext()
        )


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
        raise kind(f"cannot {doing} {_place(url)}: {_reason(error)}") from None


def _place(url: sa.URL) -> str:
    host = f"{url.host}:{url.port}" if url.port else url.host
    return "/".join(part for part in (host, url.database) if part) or "the database"


def _reason(error: sa.exc.DBAPIError) -> str:
    """The server's own words, without its echo of the statement."""
    arguments = error.orig.args if error.orig else ()
    words = arguments[-1] if arguments and isinstance(arguments[-1], str) else str(error.orig)
    return words.partition("\nLINE ")[0] or "the connection was lost"
