"""Where compiled code can be kept. This imports no numba, so it can be asked before numba is set up."""

from pathlib import Path
from uuid import uuid4


def is_writable(folder: Path) -> bool:
    """By one try. On Windows `os.access` always says yes, and `tempfile` therefore tries for ever."""
    probe = folder / f"{uuid4().hex}.probe"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
    except OSError:
        return False
    return True
