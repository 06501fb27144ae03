"""Remembers that a letter was accepted until the store has recorded it, which the store may fail to do."""

from hashlib import sha256
from pathlib import Path

from plantrank.store.outbox import Letter

_BLANK = bytes(sha256().digest_size)


class Receipt:
    """A file of one size that is overwritten in place, which works on a full disk too."""

    def __init__(self, state_path: Path) -> None:
        self._path = state_path / "receipt"

    def is_for(self, letter: Letter) -> bool:
        return self._path.exists() and self._path.read_bytes() == _key(letter)

    def keep(self, letter: Letter) -> None:
        self._write(_key(letter))

    def clear(self) -> None:
        """Also claims the file's space, so call it before sending."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch()
        self._write(_BLANK)

    def _write(self, content: bytes) -> None:
        with self._path.open("r+b") as file:
            file.write(content)


def _key(letter: Letter) -> bytes:
    """SQLite gives a deleted letter's id to the next."""
    return sha256(f"{letter.id} {letter.recipient} {letter.created_at.isoformat()}".encode()).digest()
