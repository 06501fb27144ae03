"""A time column to wall-clock times, under each date order. Each distinct cell is read once."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import cycle
from typing import NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from plantrank_connectors.errors import SourceError
from plantrank_connectors.spelling.dates import (
    EPOCH_SECONDS,
    FIRST_YEAR,
    LAST_YEAR,
    ORDERS,
    OTHER_CLOCKS,
    STAMP,
    DateOrder,
    read_day,
)
from plantrank_connectors.spelling.numbers import read_cells
from plantrank_connectors.spelling.text import Flags, Rows, encode, flags, is_text, quote
from plantrank_connectors.wall_clock import Times

TimesByOrder: TypeAlias = Mapping[DateOrder, Times]  # the same cells, in file order, as each order reads them

_SECOND = 1_000_000
_BLOCK = 65_536  # one odd cell sends only its block the slow way
_SERIAL_DAYS = (25_569, 73_051)  # 1970 to 2100
SERIAL_ORIGIN = np.datetime64("1899-12-30", "us")
_LATEST_CLOCK = np.timedelta64(36, "h")  # a night shift's 02:00 may be written as 26:00 of the day before
_AFTERNOON = r"(?i)^(p|오후|下午|午後)"
_NAMED_ZONE = r"(?i)(?:utc|gmt)(?![a-z])(?: ?[+-] ?[0-9]{1,2}(?::?[0-9]{2})?)?"
_ISO_ZONE = r"(Z|[+-][0-9]{2}:?[0-9]{2}|[+-][0-9]{2})$"


class _Read(NamedTuple):
    walls: Times  # (orders, cells), or (1, cells) where the order does not matter; NaT where unreadable
    offset: NDArray[np.timedelta64]  # from UTC; NaT where the cell gives none
    open: Flags


@dataclass(frozen=True)
class Stamps:
    codes: Rows  # each row's position in the other fields
    cells: pa.Array
    walls: dict[DateOrder, Times]
    offset: NDArray[np.timedelta64]
    open: Flags  # cells whose meaning depends on the order

    def readable(self) -> Flags:
        """The cells that some order can read."""
        return np.logical_or.reduce([~np.isnat(wall) for wall in self.walls.values()])


def read_stamps(column: pa.ChunkedArray, name: str, zone: ZoneInfo) -> Stamps:
    """A column named "time_utc" or "Time, GMT-05:00" is in that zone."""
    codes, cells = encode(column)
    blocks = (cells[start : start + _BLOCK] for start in range(0, len(cells), _BLOCK))
    parts = [_read_block(block, zone) for block in blocks]
    is_open = np.concatenate([part.open for part in parts])
    n_orders = len(ORDERS) if is_open.any() else 1
    walls = np.hstack([np.resize(part.walls, (n_orders, len(part.open))) for part in parts])
    walls[(walls < np.datetime64(str(FIRST_YEAR))) | (walls >= np.datetime64(str(LAST_YEAR + 1)))] = None
    offset = np.concatenate([part.offset for part in parts])
    if stated := re.search(_NAMED_ZONE, name):
        offset[np.isnat(offset)] = _offset(stated[0].replace(" ", ""), zone)
    return Stamps(codes, cells, dict(zip(ORDERS, cycle(walls))), offset, is_open)


def _certain(wall: Times, offset: NDArray[np.timedelta64] | None = None) -> _Read:
    offset = np.full(len(wall), None, "timedelta64[us]") if offset is None else offset
    return _Read(wall[None], offset, np.zeros(len(wall), bool))


def _as_times(stamps: pa.Array) -> Times:
    return stamps.to_numpy(zero_copy_only=False).astype("datetime64[us]")


def _read_block(cells: pa.Array, zone: ZoneInfo) -> _Read:
    if not pa.types.is_temporal(cells.type):
        return (_read_iso(cells) or _read_text(cells, zone)) if is_text(cells) else _read_numbers(cells)
    zoned = getattr(cells.type, "tz", None)
    return _certain(_as_times(cells), np.zeros(len(cells), "timedelta64[us]") if zoned else None)


def _read_iso(cells: pa.Array) -> _Read | None:
    with suppress(pa.ArrowInvalid):
        cells[:1].cast(pa.timestamp("ns"))  # a cast that fails is slow, so try one cell first
        return _certain(_as_times(cells.cast(pa.timestamp("ns"))))
    with suppress(pa.ArrowInvalid):
        cells[:1].cast(pa.timestamp("ns", "UTC"))
        utc = _as_times(cells.cast(pa.timestamp("ns", "UTC")))
        wall = _as_times(pc.replace_substring_regex(cells, _ISO_ZONE, "").cast(pa.timestamp("ns")))
        return _certain(wall, wall - utc)
    return None


def _read_text(cells: pa.Array, zone: ZoneInfo) -> _Read:
    cells = pc.utf8_trim(pc.utf8_normalize(cells.fill_null(""), "NFKC"), " \t\"'\0\ufeff")
    if not pc.all(pc.match_substring(cells, ":")).as_py():
        for pattern, replacement in OTHER_CLOCKS:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    parts = pc.extract_regex(cells, STAMP)
    fields = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
    around = pc.binary_join_element_wise(fields["before"], fields["after"], " ")
    day_codes, day_texts = encode(pa.chunked_array([pc.coalesce(around, cells)]))
    days = [read_day(text) for text in day_texts.to_pylist()]
    dates = np.array([day.by_order if day else (None,) * len(ORDERS) for day in days], "datetime64[us]")

    clock = _since_midnight(fields)
    zone_codes, zone_texts = encode(pa.chunked_array([fields["zone"].fill_null("")]))
    offset = np.array([_offset(text, zone) for text in zone_texts.to_pylist()], "timedelta64[us]")[zone_codes]
    clock[np.isnat(offset) & ~flags(pc.is_in(fields["zone"].fill_null(""), pa.array(["", zone.key])))] = None
    walls = dates[day_codes].T + clock
    is_open = np.array([bool(day and day.open) for day in days])[day_codes]

    rest = np.flatnonzero(np.array([day is None for day in days])[day_codes])
    if len(rest):
        walls[:, rest], offset[rest], _ = _read_numbers(cells.take(rest))
    return _Read(walls, offset, is_open)


def _since_midnight(fields: dict[str, pa.Array]) -> NDArray[np.timedelta64]:
    def number(digits: pa.Array) -> NDArray[np.int64]:
        return np.asarray(pc.ascii_lpad(digits.fill_null(""), 1, "0").cast(pa.int64()))

    hour, minute, second = (number(fields[name]) for name in ("hour", "minute", "second"))
    fraction = number(pc.ascii_rpad(pc.utf8_slice_codeunits(fields["fraction"], 0, 6), 6, "0"))
    half = pc.binary_join_element_wise(fields["half_before"], fields["half"], "")
    of_twelve = flags(pc.not_equal(half, "")) & (hour <= 12)
    hour = np.where(of_twelve, hour % 12 + 12 * flags(pc.match_substring_regex(half, _AFTERNOON)), hour)
    clock = (((hour * 60 + minute) * 60 + second) * _SECOND + fraction).astype("timedelta64[us]")
    clock[(minute > 59) | (second > 60) | (clock > _LATEST_CLOCK)] = None
    return clock


def _offset(text: str, zone: ZoneInfo) -> timedelta | None:
    """An abbreviation such as CST means several things, so only those of the source's zone count."""
    if signed := re.search(r"([+-])([0-9]{1,2}?):?([0-9]{2})?$", text):
        return int(signed[1] + "1") * timedelta(hours=int(signed[2]), minutes=int(signed[3] or 0))
    seasons = (datetime(2025, month, 1, tzinfo=zone) for month in (1, 7))
    known = {season.tzname(): season.utcoffset() for season in seasons}
    return (known | dict.fromkeys(("Z", "UTC", "GMT"), timedelta(0))).get(text.upper())


def _read_numbers(cells: pa.Array) -> _Read:
    """Spreadsheet days, Unix times in any unit, and digits such as 202401311830: their sizes differ."""
    numbers = read_cells(pa.chunked_array([cells])).value.to_numpy()
    wall = np.full(len(numbers), None, "datetime64[us]")
    offset = np.full(len(numbers), None, "timedelta64[us]")

    serial = (numbers >= _SERIAL_DAYS[0]) & (numbers < _SERIAL_DAYS[1])
    days = numbers[serial]
    step = _SECOND if np.array_equal(days, days.round(7)) else 1000  # few decimals cannot hold milliseconds
    wall[serial] = SERIAL_ORIGIN + (np.round(days * (86_400 * _SECOND / step)).astype(np.int64) * step)

    for per_second in (1, 1e3, 1e6, 1e9):
        epoch = (numbers >= EPOCH_SECONDS[0] * per_second) & (numbers < EPOCH_SECONDS[1] * per_second)
        wall[epoch] = np.round(numbers[epoch] * (_SECOND / per_second)).astype(np.int64)
        offset[epoch] = 0

    for length in (8, 10, 12, 14):
        rows = np.flatnonzero(
            (numbers >= 1970 * 10.0 ** (length - 4)) & (numbers < 2100 * 10.0 ** (length - 4))
        )
        digits = pa.array(numbers[rows].astype(np.int64) * 10 ** (14 - length)).cast(pa.string())
        iso = pc.replace_substring_regex(digits, "(....)(..)(..)(..)(..)(..)", r"\1-\2-\3 \4:\5:\6")
        with suppress(pa.ArrowInvalid):
            wall[rows], offset[rows] = _as_times(iso.cast(pa.timestamp("us"))), None
    return _certain(wall, offset)


def possible_readings(columns: Sequence[Stamps], given: DateOrder | None) -> TimesByOrder:
    """The orders that can read every date whose order is open. Empty if the file has no such date."""
    chosen = [stamps.open & stamps.readable() for stamps in columns]
    pairs = list(zip(columns, chosen, strict=True))
    if not any(rows.any() for rows in chosen):
        return {}
    orders = [given] if given else ORDERS
    readings = {
        order: np.concatenate([stamps.walls[order][rows] for stamps, rows in pairs]) for order in orders
    }
    if possible := {order: times for order, times in readings.items() if not np.isnat(times).any()}:
        return possible

    def first_misfit(order: DateOrder) -> str:
        misfits = (stamps.cells.filter(rows & np.isnat(stamps.walls[order])) for stamps, rows in pairs)
        return quote(next(cells for cells in misfits if len(cells))[0])

    if given:
        raise SourceError(f'the date {first_misfit(given)} does not fit date_order = "{given}"')
    raise SourceError(
        f"the dates are not all in one order: {first_misfit('dmy')} is not day first, and "
        f"{first_misfit('mdy')} is not month first. Export the file again with one date format"
    )
