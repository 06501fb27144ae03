"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, DateTime, Double, Integer, LargeBinary, Text, false

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "plantrank_windows",
        Column("kpi", Text, primary_key=True),
        Column("window_end", DateTime, primary_key=True),
        Column("ranking_status", Text, nullable=False),
        Column("open_findings", Integer, nullable=False),
        Column("fingerprint", Text, nullable=False),
        Column("outdated", Boolean, nullable=False),
        Column("told", Boolean, nullable=False),
        Column("summary", Text, nullable=False),
        Column("memory", Text, nullable=False),
        Column("document", Text, nullable=False),
    )
    op.create_table(
        "plantrank_findings",
        Column("kpi", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("told", Boolean, nullable=False),
        Column("acknowledged_at", DateTime),
    )
    op.create_table(
        "plantrank_rebaselines",
        Column("kpi", Text, primary_key=True),
        Column("window_end", DateTime, primary_key=True),
        Column("decided_at", DateTime, nullable=False),
    )
    op.create_table(
        "plantrank_measurements",
        Column("key", Text, primary_key=True),
        Column("used_at", DateTime, nullable=False, index=True),
        Column("document", Text, nullable=False),
    )
    op.create_table(
        "plantrank_kpis",
        Column("kpi", Text, primary_key=True),
        Column("revision", BigInteger),
        Column("last_run", DateTime),
        Column("last_success", DateTime),
        Column("duration_seconds", Double),
        Column("last_sample", DateTime),
        Column("failures", Integer, nullable=False, server_default="0"),
        Column("failed", Boolean, nullable=False, server_default=false()),
        Column("stale", Boolean, nullable=False, server_default=false()),
        Column("trouble", Text),
        Column("trouble_told", Boolean, nullable=False, server_default=false()),
    )
    op.create_table(
        "plantrank_notices",
        Column("id", Integer, primary_key=True),
        Column("recipient", Text, nullable=False),
        Column("created_at", DateTime, nullable=False),
        Column("kpi", Text, nullable=False),
        Column("window_end", DateTime),
        Column("finding", Text),
        Column("trouble", Text),
        Column("failed", Boolean),
    )
    op.create_table(
        "plantrank_outbox",
        Column("id", Integer, primary_key=True),
        Column("recipient", Text, nullable=False),
        Column("created_at", DateTime, nullable=False),
        Column("tries", Integer, nullable=False),
        Column("refused", Boolean, nullable=False),
        Column("error", Text),
        Column("content", LargeBinary, nullable=False),
    )
