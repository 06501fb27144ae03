"""Brings a store to the current schema, after backing it up."""

import sqlite3
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.config import Config as AlembicConfig
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, text

from plantrank.store.database import Database, StoreError, stored_revision, table_names

MIGRATIONS = Path(__file__).parent / "migrations"
_UPGRADE_LOCK = 0x706C616E_75706772


def upgrade(database: Database, migrations: Path = MIGRATIONS) -> None:
    """One transaction: a kill at any moment leaves the store as it was."""
    settings = AlembicConfig()
    settings.set_main_option("script_location", str(migrations).replace("%", "%%"))
    scripts = ScriptDirectory.from_config(settings)
    with database.writing() as connection:
        if database.file is None:  # SQLite's write transaction already excludes a second upgrade
            connection.execute(text(f"SELECT pg_advisory_xact_lock({_UPGRADE_LOCK})"))
        revision = stored_revision(connection)
        if revision == scripts.get_current_head():
            return
        if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
            raise StoreError(
                f"the store {database.name} was written by a newer plantrank (schema {revision}). "
                "Upgrade plantrank, or restore the backup that was made before the store was upgraded"
            )
        if revision and database.file:
            _copy_file(database.file, revision)
        elif revision:
            _copy_tables(connection, revision)
        settings.attributes["connection"] = connection
        command.upgrade(settings, "head")


def _copy_file(file: Path, revision: str) -> None:
    backup = file.with_name(f"{file.name}.schema-{revision}.backup")
    with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(backup)) as copy:
        source.backup(copy)


def _copy_tables(connection: Connection, revision: str) -> None:
    quote = connection.dialect.identifier_preparer.quote
    for name in table_names(connection):
        backup = quote(f"backup_{revision}_{name}")
        connection.execute(text(f"DROP TABLE IF EXISTS {backup}"))
        connection.execute(text(f"CREATE TABLE {backup} AS TABLE {quote(name)}"))
