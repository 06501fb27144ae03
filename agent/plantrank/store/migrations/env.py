"""Run by Alembic, inside the transaction that `plantrank.store.upgrade` opened."""

from alembic import context

from plantrank.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
