"""A state belongs to one config file. Two would overwrite each other's samples and results."""

from pathlib import Path
from typing import Literal

from plantrank.config.plant import Config, load_config
from plantrank.errors import UsageError
from plantrank.store.files import write_whole


def claim_state(config: Config, *, only_check: bool = False) -> None:
    """The first config to write in a state folder owns it, until that file is gone or names another."""
    if config.path is None:
        return
    note = config.state_path / "owner"
    recorded = note.read_text(encoding="utf-8") if note.exists() else None
    if rival := rival_config(config, recorded, "state"):
        raise UsageError(
            f'{config.state_path} belongs to {rival}. Write state_dir = "state-{config.path.stem}" '
            f"at the top of {config.path.name}; or, if it replaces {rival.name}, move that file away"
        )
    if recorded != str(config.path) and not only_check:
        write_whole(note, str(config.path))


def rival_config(config: Config, recorded: str | None, shared: Literal["state", "store"]) -> Path | None:
    """The `recorded` owner, if it is another file and still uses the same state or store."""
    if not (recorded and config.path) or recorded == str(config.path):
        return None
    for path in (Path(recorded), config.folder / Path(recorded).name):  # the folder may have been moved
        if path.is_file() and not (config.path.exists() and path.samefile(config.path)):
            try:
                if _place(load_config(path), shared) == _place(config, shared):
                    return path
            except UsageError:  # it may be being edited
                return path
    return None


def _place(config: Config, shared: Literal["state", "store"]) -> object:
    return config.state_path.resolve() if shared == "state" else config.store and config.store.url
