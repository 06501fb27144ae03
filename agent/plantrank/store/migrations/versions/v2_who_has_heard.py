"""Records which window each follows, which reports are due, who has heard of what, and the store's owner."""

from alembic import op
from sqlalchemy import Boolean, Column, DateTime, Integer, Text, false, true

revision = "2"
down_revision = "1"


def upgrade() -> None:
    _add_before(
        "plantrank_windows",
        "summary",
        Column("follows", DateTime),
        Column("partial", Boolean, nullable=False, server_default=false()),
        Column("report_changes", Integer, nullable=False, server_default="0"),
    )
    op.execute(
        "UPDATE plantrank_windows SET follows = (SELECT max(earlier.window_end) "
        "FROM plantrank_windows earlier "
        "WHERE earlier.kpi = plantrank_windows.kpi AND earlier.window_end < plantrank_windows.window_end)"
    )
    # A letter that waits has no notices to be written from again, so it must go out as it is.
    _add_before(
        "plantrank_outbox", "content", Column("in_doubt", Boolean, nullable=False, server_default=true())
    )
    _upgrade_notices()
    op.create_table("plantrank_owner", Column("config", Text, nullable=False))


def _upgrade_notices() -> None:
    op.add_column("plantrank_notices", Column("about", Text))
    op.add_column("plantrank_notices", Column("letter", Integer))
    op.add_column("plantrank_notices", Column("sent", Boolean, nullable=False, server_default=false()))
    op.execute(
        "UPDATE plantrank_notices SET about = CASE WHEN trouble IS NOT NULL THEN 'trouble' "
        "WHEN finding IS NOT NULL THEN 'finding' ELSE 'window' END"
    )
    record = "INSERT INTO plantrank_notices (recipient, created_at, sent, about, kpi, finding) "
    to_everyone = "SELECT '*', CURRENT_TIMESTAMP, TRUE"
    op.execute(f"{record} {to_everyone}, 'finding', kpi, id FROM plantrank_findings WHERE told")
    op.execute(f"{record} {to_everyone}, 'trouble', kpi, NULL FROM plantrank_kpis WHERE trouble_told")
    with op.batch_alter_table("plantrank_notices") as notices:
        notices.alter_column("about", nullable=False)
        notices.drop_column("trouble")
        notices.drop_column("failed")
        notices.create_index("ix_plantrank_notices_finding", ["finding"])
    for table, column in (("plantrank_findings", "told"), ("plantrank_kpis", "trouble_told")):
        with op.batch_alter_table(table) as altered:
            altered.drop_column(column)


def _add_before(table: str, long_column: str, *columns: Column) -> None:
    """SQLite reads a column that follows a long one only by paging through that."""
    in_order = op.get_bind().dialect.name == "sqlite"
    with op.batch_alter_table(table, recreate="always" if in_order else "never") as altered:
        for column in columns:
            altered.add_column(column, insert_before=long_column if in_order else None)
