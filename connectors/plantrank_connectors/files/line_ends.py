"""Whether a text file's last line is whole. Cut inside its last cell, 308.074 reads as 3."""

import re
from collections.abc import Reversible
from contextlib import suppress
from itertools import islice
from pathlib import Path

CUT_LINE = "its last line has no line end and may be cut short, so it is left out until it has one"

_FILES_ASKED = 5
_TAIL_BYTES = 1 << 16
_FEWEST_LINES = 4  # to show how many decimals an exporter writes


def whole_lines(data: bytes) -> bytes:
    """Up to the last line end, which is two bytes in UTF-16."""
    end = data.rfind(b"\n") + 1
    end = data.rfind(b"\r", end) + 1 or end
    return data[: end + end % 2 if data[end : end + 1] == b"\0" else end]


def others_end_lines(path: Path, paths: Reversible[Path]) -> bool | None:
    """Whether most of the latest other files of its kind end with a line end. None if there are none."""
    others = (other for other in reversed(paths) if other != path and other.suffix == path.suffix)
    ended = []
    for other in islice(others, _FILES_ASKED):
        with suppress(OSError), other.open("rb") as file:
            file.seek(-2, 2)
            ended.append(file.read().rstrip(b"\0").endswith((b"\n", b"\r")))
    return sum(ended) * 2 > len(ended) if ended else None


def lacks_decimals(data: bytes) -> bool:
    """Whether the last line ends with fewer decimals than each of the lines before it."""
    lines = data[-_TAIL_BYTES:].replace(b"\0", b"").splitlines()[1:]
    endings = (re.search(rb"(?:\.|[;\t|][^;\t|,]*,)(\d*)$", line) for line in lines)
    decimals = [len(ending[1]) if ending else 0 for ending in endings]
    return len(decimals) >= _FEWEST_LINES and decimals[-1] < min(decimals[:-1])
