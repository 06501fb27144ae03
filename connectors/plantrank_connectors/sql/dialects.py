"""What differs among databases: making a session read-only and bounded, and which faults may pass."""

import math
import re
import sqlite3
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.remote import CONNECT_SECONDS, Deadline

_EXTRAS = {"pymysql": "plantrank[mysql]", "pyodbc": "plantrank[odbc]"}
_SQLITE_STEPS_PER_CHECK = 1_000_000

# Lost connection, deadlock, no resources, shutdown or cancellation, lock wait, ODBC timeout.
_PASSING_STATES = ("08", "40", "53", "57", "55P03", "HYT")
_PASSING_MYSQL_CODES = {1040, 1053, 1203, 1205, 1213, 1317, 1927, 1969, 2002, 2003, 2006, 2013, 3024}
# libpq gives no code for a refused login, and trying one again can lock the account.
_REFUSED_LOGIN = re.compile(
    r"authentication failed|password|does not exist|pg_hba|permission denied|not permitted"
)

_UNTRUSTED = re.compile(r"certificate|self.signed|-2146893019|-2146893022", re.IGNORECASE)  # Windows's codes
_TRUST_SQL_SERVER = (
    ". Its certificate is not trusted: a stock SQL Server makes its own. Give the server one from an "
    "authority that this machine trusts, and if that names another host than url does, add "
    "&HostnameInCertificate=NAME to url. Or add &TrustServerCertificate=yes, which still encrypts but "
    "does not check who answers"
)

_ORACLE_ZONED = ("DB_TYPE_TIMESTAMP_TZ", "DB_TYPE_TIMESTAMP_LTZ")
_MYSQL_TIMESTAMP = 7
_POSTGRESQL_CHAR = 1042
# bool, three integers, float8 and three kinds of text. A float4 would come as 0.10000000149, not as 0.1.
_POSTGRESQL_SAME_IN_BINARY = {16, 20, 21, 23, 701, 25, 1043, _POSTGRESQL_CHAR}


def is_mysql(dialect: sa.Dialect) -> bool:
    return dialect.name in ("mysql", "mariadb")


def hops_in_one_statement(dialect: sa.Dialect) -> bool:
    """Whether a recursive query may look up the next value in an index."""
    return dialect.name in ("postgresql", "sqlite")


def make_engine(url: sa.URL, deadline: Deadline) -> sa.Engine:
    if url.get_backend_name() == "sqlite":
        path = Path(url.database or ":memory:")
        if not path.is_file():
            raise SourceError(f"there is no SQLite file {path}")
        return sa.create_engine(
            "sqlite://", creator=lambda: _open_sqlite(path, deadline), poolclass=sa.NullPool
        )
    try:
        waits = _waits(url.get_driver_name(), deadline)
        unset = {key: value for key, value in waits.items() if key not in url.query}
        engine = sa.create_engine(url, connect_args=unset, poolclass=sa.NullPool)
    except sa.exc.NoSuchModuleError:
        raise SourceError(f"the url names {url.drivername!r}, which SQLAlchemy does not know") from None
    except ImportError as error:
        package = _EXTRAS.get(url.get_driver_name(), url.get_driver_name())
        raise SourceError(f'the database driver is missing ({error}); run: pip install "{package}"') from None
    sa.event.listen(engine, "before_cursor_execute", _choose_format, named=True)
    return engine


def in_binary(dialect: sa.Dialect, rows: sa.Select[Any], type_codes: Iterable[object]) -> sa.Select[Any]:
    """The same rows with no digits to parse, if the driver can fetch columns of these types that way."""
    is_able = dialect.driver == "psycopg" and _POSTGRESQL_SAME_IN_BINARY.issuperset(type_codes)
    return rows.execution_options(binary_rows=is_able)


def _choose_format(cursor: Any, context: Any, **_: Any) -> None:
    if context and context.execution_options.get("binary_rows"):
        cursor.format = type(cursor.format).BINARY


def _open_sqlite(path: Path, deadline: Deadline) -> sqlite3.Connection:
    # SQLite takes a Windows share as file:////server/share, not as file://server/share.
    uri = re.sub(r"^file://(?!/)", "file:////", path.absolute().as_uri())
    connection = sqlite3.connect(f"{uri}?mode=ro", uri=True, timeout=CONNECT_SECONDS)
    connection.text_factory = partial(bytes.decode, errors="replace")
    connection.set_progress_handler(lambda: not deadline.seconds_left(), _SQLITE_STEPS_PER_CHECK)
    return connection


def _waits(driver: str, deadline: Deadline) -> dict[str, Any]:
    if driver in ("psycopg", "psycopg2"):
        return {"connect_timeout": CONNECT_SECONDS, "keepalives_idle": 60, "application_name": "plantrank"}
    if driver in ("pymysql", "mysqldb"):
        return {"connect_timeout": CONNECT_SECONDS, "read_timeout": _whole_seconds(deadline) + 1}
    return {"timeout": CONNECT_SECONDS} if driver == "pyodbc" else {}


def _whole_seconds(deadline: Deadline) -> int:
    return math.floor(deadline.seconds_left()) + 1  # never 0, which means no limit


def restrain(connection: sa.Connection, deadline: Deadline) -> None:
    """Have the server refuse writes, and stop a statement that outlives the deadline."""
    dialect, seconds = connection.dialect, _whole_seconds(deadline)
    statements = []
    if dialect.name == "postgresql":  # all within the transaction, which connection poolers allow
        statements = [
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            f"SET LOCAL statement_timeout = {seconds * 1000}",
            "SET LOCAL cursor_tuple_fraction = 1",  # plan for the whole answer, not its first rows
            "SET LOCAL extra_float_digits = 3",  # or an old server rounds its numbers
        ]
    elif is_mysql(dialect):
        is_mariadb = getattr(dialect, "is_mariadb", False)
        limit = f"max_statement_time = {seconds}" if is_mariadb else f"max_execution_time = {seconds * 1000}"
        statements = [f"SET SESSION {limit}", "START TRANSACTION READ ONLY"]
    elif dialect.name == "sqlite":
        statements = ["BEGIN"]  # one snapshot for the whole pull
    elif dialect.name == "oracle":
        statements = ["SET TRANSACTION READ ONLY"]
    elif dialect.driver == "pyodbc":
        driver: Any = connection.connection.driver_connection
        driver.timeout = seconds
    for statement in statements:
        connection.exec_driver_sql(statement)


def may_pass(error: sa.exc.DBAPIError) -> bool:
    """Whether the same pull could work a moment later."""
    cause: Any = error.orig
    code = cause.args[0] if cause.args else None
    if isinstance(cause, sqlite3.Error):
        return getattr(cause, "sqlite_errorname", "").startswith(
            ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR")
        )
    if _UNTRUSTED.search(str(cause)):
        return False
    if error.connection_invalidated:
        return True
    if isinstance(code, int):
        return code in _PASSING_MYSQL_CODES
    state = getattr(cause, "sqlstate", None) or str(code)
    if re.fullmatch(r"[0-9A-Z]{5}", state):
        return state.startswith(_PASSING_STATES)
    return isinstance(error, sa.exc.OperationalError) and not _REFUSED_LOGIN.search(str(cause))


def advice(url: sa.URL, error: sa.exc.DBAPIError) -> str:
    """What to add to a driver's message where it leaves a user lost."""
    is_untrusted = url.get_backend_name() == "mssql" and _UNTRUSTED.search(str(error.orig))
    return _TRUST_SQL_SERVER if is_untrusted else ""


def parameter_type(value: Any) -> sa.types.TypeEngine[Any]:
    """No type, so that a parameter takes its column's.

    ASCII text is the exception: SQL Server would get it as NVARCHAR, and skip a VARCHAR column's index.
    """
    values = value if isinstance(value, list) else [value]
    if all(isinstance(one, str) and one.isascii() for one in values):
        return sa.types.NullType().with_variant(sa.String(255), "mssql")
    return sa.types.NullType()


def quickest_times(dialect: sa.Dialect, time: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """As microseconds since 1970 where the server can count them: a driver is slow to make datetimes."""
    if dialect.name == "postgresql":
        seconds = sa.func.date_part(sa.literal_column("'epoch'"), time)
        return sa.cast(seconds * sa.literal_column("1000000"), sa.BigInteger)
    if is_mysql(dialect):
        return sa.func.timestampdiff(sa.text("MICROSECOND"), sa.text("'1970-01-01'"), time)
    return time


def drops_offset(type_code: object) -> bool:
    """Whether the driver hands out a zoned time as its bare wall-clock time, as Oracle's does."""
    return getattr(type_code, "name", None) in _ORACLE_ZONED


def show_in_utc(connection: sa.Connection, type_code: object) -> bool:
    """Switch to UTC, and say so, for MySQL's TIMESTAMP: an instant shown bare in the session's zone."""
    if not (is_mysql(connection.dialect) and type_code == _MYSQL_TIMESTAMP):
        return False
    connection.exec_driver_sql("SET SESSION time_zone = '+00:00'")
    return True


def ignores_padding(dialect: sa.Dialect, type_code: object) -> bool:
    """Whether 'FT101' equals 'FT101   ' in a column of this type."""
    return type_code == _POSTGRESQL_CHAR if dialect.name == "postgresql" else dialect.name != "sqlite"
