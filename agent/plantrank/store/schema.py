"""The store's tables. A change here needs a migration under `migrations/versions`."""

from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
)

REVISION = "1"  # of the newest migration; known here so that opening a current store needs no Alembic
PREFIX = "plantrank_"  # a PostgreSQL database may hold others' tables too
VERSION_TABLE = f"{PREFIX}version"


class UtcTime(TypeDecorator[datetime]):
    """Kept without a zone, since SQLite has none."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = MetaData()

# The long columns come last, so that SQLite reads the short ones without paging through them.
windows = Table(
    f"{PREFIX}windows",
    metadata,
    Column("kpi", Text, primary_key=True),
    Column("window_end", UtcTime, primary_key=True),
    Column("ranking_status", Text, nullable=False),
    Column("open_findings", Integer, nullable=False),
    Column("fingerprint", Text, nullable=False),  # of the settings and the version that judged it
    Column("outdated", Boolean, nullable=False),  # its samples, or a window before it, changed since
    Column("told", Boolean, nullable=False),
    Column("summary", Text, nullable=False),  # the document without its charts
    Column("memory", Text, nullable=False),
    Column("document", Text, nullable=False),
)

findings = Table(
    f"{PREFIX}findings",
    metadata,
    Column("kpi", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("told", Boolean, nullable=False),
    Column("acknowledged_at", UtcTime),
)

rebaselines = Table(
    f"{PREFIX}rebaselines",
    metadata,
    Column("kpi", Text, primary_key=True),
    Column("window_end", UtcTime, primary_key=True),
    Column("decided_at", UtcTime, nullable=False),
)

measurements = Table(
    f"{PREFIX}measurements",
    metadata,
    Column("key", Text, primary_key=True),
    Column("used_at", UtcTime, nullable=False, index=True),
    Column("document", Text, nullable=False),
)

kpis = Table(
    f"{PREFIX}kpis",
    metadata,
    Column("kpi", Text, primary_key=True),
    Column("revision", BigInteger),  # of the sample cache, up to which `outdated` has been marked
    Column("last_run", UtcTime),
    Column("last_success", UtcTime),
    Column("duration_seconds", Double),
    Column("last_sample", UtcTime),
    Column("failures", Integer, nullable=False, server_default="0"),
    Column("failed", Boolean, nullable=False, server_default=false()),
    Column("stale", Boolean, nullable=False, server_default=false()),
    Column("trouble", Text),
    Column("trouble_told", Boolean, nullable=False, server_default=false()),
)

# What a recipient has yet to be told. Notices are gathered into one digest, which goes to the outbox.
notices = Table(
    f"{PREFIX}notices",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("recipient", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("kpi", Text, nullable=False),
    Column("window_end", UtcTime),
    Column("finding", Text),
    Column("trouble", Text),
    Column("failed", Boolean),  # of trouble: the run did, as against the data being at fault
)

outbox = Table(
    f"{PREFIX}outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("recipient", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("refused", Boolean, nullable=False),
    Column("error", Text),
    Column("content", LargeBinary, nullable=False),
)
