"""Opens a config's store: creates or upgrades it, and refuses one that is damaged or another config's."""

from contextlib import ExitStack

from sqlalchemy import select

from plantrank.config.plant import Config
from plantrank.errors import DataError, UsageError
from plantrank.store.database import Database, StoreError, stored_revision
from plantrank.store.owner import claim_state, rival_config
from plantrank.store.renames import follow_renames
from plantrank.store.schema import REVISION, owner


class NoStoreError(DataError):
    """Nothing has run yet."""


def open_database(config: Config, *, create: bool) -> Database:
    claim_state(config, only_check=not create)
    database = Database(config)
    # While it is there, a file with no tables is a creation that was cut short, and no loss.
    creating = config.state_path / "creating"
    with ExitStack() as on_error:
        on_error.callback(database.close)
        revision, file = None, database.file
        # SQLite deletes the write-ahead log of an empty file, and that may be all that is left.
        if file is None or (file.exists() and file.stat().st_size):
            with database.reading() as connection:
                revision = stored_revision(connection)
        if revision is None and file and file.exists() and not creating.exists():
            raise StoreError(
                f"the store {file} is empty, so its results are lost. Restore it from a backup, "
                "or delete it to start again without them"
            )
        if revision is None and not create:
            raise NoStoreError(f"nothing has run yet for {config.state_path}; start with `plantrank run`")
        if revision != REVISION:
            from plantrank.store.upgrade import upgrade  # Alembic is slow to import

            config.state_path.mkdir(parents=True, exist_ok=True)
            if revision is None:
                creating.touch()
            upgrade(database)
        if creating.exists():
            creating.unlink(missing_ok=True)
        if file is None and config.path:
            _claim_database(config, database, only_check=not create)
        follow_renames(config, database)
        on_error.pop_all()
    return database


def _claim_database(config: Config, database: Database, *, only_check: bool) -> None:
    recorded = database.read_one(select(owner.c.config))
    if rival := rival_config(config, recorded, "store"):
        raise UsageError(f"the store {database.name} belongs to {rival}; name another database in [store]")
    if recorded != str(config.path) and not only_check:
        database.write(owner.delete(), owner.insert().values(config=str(config.path)))
