"""The state folder: one process works in it at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from plantrank.config.plant import Config
from plantrank.model.writable import is_writable
from plantrank.store.database import BusyError
from plantrank.store.owner import claim_state
from plantrank.store.store import Store, open_store


@contextmanager
def holding_lock(config: Config, name: str, holder: str) -> Iterator[None]:
    """The system frees the lock when its process ends, however it ends."""
    claim_state(config)
    config.state_path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(config.state_path / f"{name}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BusyError(f"{holder} is working in {config.state_path}; try again when it is done") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def working_store(config: Config) -> Iterator[Store]:
    """The store, for the one process that may judge windows and send mail."""
    with (
        holding_lock(config, "work", "another plantrank process"),
        open_store(config) as store,
        store.database.exclusive(),
    ):
        yield store


def place_compile_cache(config: Config) -> None:
    """Keep compiled code in the state folder if the package's is read-only. Call before importing numba."""
    if not is_writable(Path(__file__).parents[1]):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(config.state_path / "compiled"))
