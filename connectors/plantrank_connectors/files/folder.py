"""Which files a source's `path` means."""

import glob
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG

from plantrank_connectors.errors import SourceError
from plantrank_connectors.spelling.text import tidy

_QUIET_SECONDS = 300
# Lock files of Excel and LibreOffice, hidden files, and the names that copies and downloads have until done.
_TEMPORARY = re.compile(
    r"[~.].*|.*(?:~|\.(?:tmp|temp|part|partial|filepart|crdownload|swp|lock|bak))|thumbs\.db|desktop\.ini",
    re.I,
)


@dataclass(frozen=True)
class Drop:
    name: str  # from the config's folder, so that the two can move together
    path: Path
    changed: float
    signature: str  # changes whenever the file does

    def is_fresh(self) -> bool:
        """Whether it may still be being written. A file server's clock may be ahead of ours."""
        return abs(time.time() - self.changed) < _QUIET_SECONDS


def signature(status: os.stat_result) -> str:
    return f"{status.st_size:x}.{status.st_mtime_ns:x}.{status.st_ctime_ns:x}"


def list_drops(pattern: str, folder: Path) -> list[Drop]:
    """The files that match, oldest first, so that a correction comes after what it corrects."""
    pattern = str(Path(pattern).expanduser())
    if (folder / pattern).exists():  # a name may hold brackets
        pattern = glob.escape(pattern) + ("/*" if (folder / pattern).is_dir() else "")
    drops = []
    for name in glob.glob(_any_case_ending(pattern), root_dir=folder, recursive=True):  # noqa: PTH207
        path = folder / name
        try:
            status = path.stat()
        except FileNotFoundError:
            continue
        if S_ISREG(status.st_mode) and not _TEMPORARY.fullmatch(path.name):
            drops.append(Drop(Path(name).as_posix(), path, status.st_mtime, signature(status)))
    return sorted(drops, key=lambda drop: (drop.changed, drop.name))


def _any_case_ending(pattern: str) -> str:
    """*.csv also means *.CSV, as it does on Windows."""
    return re.sub(
        r"[a-zA-Z](?=[a-zA-Z0-9]*$)", lambda found: f"[{found[0].lower()}{found[0].upper()}]", pattern
    )


def tag_in_name(name: str, pattern: str | None) -> str:
    """What stands for {tag} in a file's name. The pattern may leave out the folders and the endings."""
    if not pattern:
        return ""
    wanted = re.escape(pattern).replace(r"\*", "[^/]*").replace(r"\{tag\}", "([^/]+)")
    path = Path(name).as_posix()
    for spelling in (re.sub(r"(?i)\.\w+(\.(gz|bz2|xz|zst|zip))?$", "", path), path):
        if found := re.search(f"(?:^|/){wanted}$", spelling, re.IGNORECASE):
            return tidy(found[1])
    raise SourceError(f"its name does not fit file_tag = {pattern!r}")
