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
    true,
)

REVISION = "2"  # of the newest migration; known here so that opening a current store needs no Alembic
PREFIX = "plantrank_"  # a PostgreSQL database may hold others' tables too
VERSION_TABLE = f"{PREFIX}version"
EVERYONE = "*"  # as the recipient of what was told before the store recorded to whom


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
    Column("outdated", Boolean, nullable=False),  # its samples changed since
    Column("told", Boolean, nullable=False),
    Column("follows", UtcTime),  # the end of the window whose memory it starts from
    Column("partial", Boolean, nullable=False, server_default=false()),  # its source had not reached its end
    Column("report_changes", Integer, nullable=False, server_default="0"),  # since its report was written
    Column("summary", Text, nullable=False),  # the document without its charts
    Column("memory", Text, nullable=False),
    Column("document", Text, nullable=False),
)

# An id that several KPIs have is one finding.
findings = Table(
    f"{PREFIX}findings",
    metadata,
    Column("kpi", Text, primary_key=True),
    Column("id", Text, primary_key=True),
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
)

# What a recipient has to be told. Their notices are gathered into one letter in the outbox.
# Those of findings and of lasting trouble are kept once sent, as the record of who has heard.
notices = Table(
    f"{PREFIX}notices",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("recipient", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("kpi", Text, nullable=False),
    Column("window_end", UtcTime),
    Column("finding", Text, index=True),
    Column("about", Text, nullable=False),  # "window", "finding" or "trouble"
    Column("letter", Integer),  # the id of the one that carries it
    Column("sent", Boolean, nullable=False, server_default=false()),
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
    Column("in_doubt", Boolean, nullable=False, server_default=true()),  # the server may have accepted it
    Column("content", LargeBinary, nullable=False),
)

# The config file that a PostgreSQL store belongs to: one row.
owner = Table(f"{PREFIX}owner", metadata, Column("config", Text, nullable=False))
