"""Numbers, times and names as a reader wants to see them."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from functools import lru_cache
from itertools import takewhile
from zoneinfo import ZoneInfo

# Control characters, line separators, overrides of the writing direction, and halves of surrogate pairs.
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
_MOST_DIGITS = 7
_TIME_UNITS = ((4 * 86_400, 86_400, "days"), (3600, 3600, "h"), (60, 60, "min"), (0, 1, "s"))  # from, size


def plain(text: str) -> str:
    """`text` on one line, with nothing that a terminal or a mail header would obey."""
    return _NOT_TEXT.sub(" ", text)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


@lru_cache(maxsize=16)
def short_names(names: tuple[str, ...], length: int = 80) -> dict[str, str]:
    """Long names lose their middle. Those that would then look the same keep the part that differs."""
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        short = name if len(name) <= length else f"{name[: length // 3]}…{name[length // 3 + 1 - length :]}"
        alike[short].append(name)
    shortened = {group[0]: short for short, group in alike.items() if len(group) == 1}
    for group in alike.values():
        if len(group) > 1:
            shortened |= _told_apart(group, length // 4)
    return shortened


def _told_apart(names: list[str], part: int) -> dict[str, str]:
    """`part` characters of each end, and all that differs, with a little on either side."""
    head = _n_shared(names) - part // 2
    tail = _n_shared([name[::-1] for name in names]) - part // 2
    shortened = {}
    for name in names:
        opening = f"{name[:part]}…" if head > part else name[: max(head, 0)]
        start = max(head, 0)
        end = max(len(name) - tail, start)
        closing = f"…{name[-part:]}" if tail > part else name[end:]
        shortened[name] = opening + name[start:end] + closing
    return shortened if len(set(shortened.values())) == len(names) else {name: name for name in names}


def _n_shared(names: list[str]) -> int:
    """How many characters they all begin with."""
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))))


def capitalised(text: str) -> str:
    """Only a leading "the": anything else may be a name, such as "pH"."""
    return re.sub("^the ", "The ", text)


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."


def setting(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def listing(names: Sequence[str], most: int = 4) -> str:
    """Such as "A, B and C", or "A, B, C and 5 more"."""
    shown = [*names[: most - 1], f"{len(names) - most + 1} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def percent(share: float) -> str:
    """Whole percents. Only all of something is 100%."""
    return "over 99%" if 0.995 <= share < 1 else f"{share:z.0%}"


def number(value: float) -> str:
    return numbers([value])[0]


def numbers(values: Sequence[float], digits: int = 3) -> list[str]:
    """Round alike: `digits` significant digits, or more where the values would look the same."""
    size, spread = max(map(abs, values)), max(values) - min(values)
    if size == 0:
        return ["0"] * len(values)
    lead = math.floor(math.log10(size))
    if spread > 0:
        digits = min(max(digits, lead - math.floor(math.log10(spread)) + 1), _MOST_DIGITS)
    if not -5 < lead < 9:
        return [f"{value:z.{digits}g}" for value in values]
    written = [f"{value:z,.{max(digits - 1 - lead, 0)}f}" for value in values]
    while all("." in text and text.endswith("0") for text in written):
        written = [text[:-1].removesuffix(".") for text in written]
    return written


def exact(value: float) -> str:
    """With all its digits, for a threshold that a reader may type into a spreadsheet."""
    return f"{value + 0.0:z,}".removesuffix(".0")


def signed(written: str) -> str:
    return written if written.startswith("-") or not written.strip("0.") else f"+{written}"


def durations(seconds: Sequence[float]) -> tuple[list[str], str]:
    """The numbers, and the unit that suits the first of them."""
    size, unit = next((size, unit) for least, size, unit in _TIME_UNITS if abs(seconds[0]) >= least)
    return [rough(value / size) for value in seconds], unit


def duration(seconds: float) -> str:
    (written,), unit = durations([seconds])
    return f"{written} {unit}"


def exact_duration(seconds: float) -> str:
    """Such as "3 h 15 min"."""
    minutes, rest = divmod(seconds, 60)
    parts = zip((*divmod(minutes, 60), round(rest, 3)), ("h", "min", "s"), strict=True)
    if seconds >= _TIME_UNITS[0][0] and not seconds % _TIME_UNITS[0][1]:
        return duration(seconds)
    return " ".join(f"{exact(size)} {unit}" for size, unit in parts if size) or "0 s"


def rough(value: float) -> str:
    return f"{value:z,.{0 if abs(value) >= 10 else 1}f}".removesuffix(".0")


def with_unit(text: str, unit: str | None) -> str:
    return f"{text}{'' if unit == '%' else ' '}{unit}" if unit else text


def moment(when: datetime, zone: str) -> str:
    """The plant's date, and its time unless that is midnight."""
    local = when.astimezone(ZoneInfo(zone))
    return f"{local.day} {local:%b %Y}" + ("" if local.time() == time() else f" {local:%H:%M}")


def period(start: datetime, end: datetime, zone: str) -> str:
    """[start, end). Whole days are told by the first and the last of them."""
    first, last = start.astimezone(ZoneInfo(zone)), end.astimezone(ZoneInfo(zone))
    if first.time() != time() or last.time() != time():
        return f"{first.day} {first:%b %Y %H:%M} to {last.day} {last:%b %Y %H:%M}"
    opening, closing = moment(first, zone), moment(last - timedelta(days=1), zone)
    return opening if opening == closing else f"{opening.removesuffix(closing[-5:])} to {closing}"
