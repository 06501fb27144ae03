"""What a source's files have shown of their spelling. It settles the files that are ambiguous alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.drafts.draft import Draft
from plantrank_connectors.quality import is_good, require_some_good
from plantrank_connectors.samples import TagInfo
from plantrank_connectors.spelling.dates import DateOrder
from plantrank_connectors.spelling.numbers import OTHER_MARK, Cells, proven_mark
from plantrank_connectors.spelling.roles import fold
from plantrank_connectors.spelling.stamps import TimesByOrder
from plantrank_connectors.spelling.text import quote

_CLEAR_LEAD = 5  # how many times more even the winner's spacing must be
_OVERNIGHT = np.timedelta64(12, "h")
_DAYS_FOR_SPACING = 3
_DAYS_FOR_SEQUENCE = 4


@dataclass
class Habits:
    """Plain JSON, so that it can be kept in a cursor."""

    date_orders: list[DateOrder] = field(default_factory=list)
    decimal_marks: list[str] = field(default_factory=list)
    latest: str | None = None  # the last time seen on a date such as 01/01, which the next file may continue
    tags: list[str] = field(default_factory=list)
    some_good: bool = False  # whether `good_quality` has ever accepted a row
    cell_units: dict[str, str] = field(default_factory=dict)  # of the tags whose cells carry one
    unended_files: int | None = None  # how many of the latest files, in a row, had no last line end

    def learn(self, drafts: Sequence[Draft]) -> None:
        for draft in drafts:
            if (order := _own_order(draft.readings)) and order not in self.date_orders:
                self.date_orders.append(order)
            if (mark := proven_mark(draft.cells)) and mark not in self.decimal_marks:
                self.decimal_marks.append(mark)
            if scheme := draft.options.good_quality:
                self.some_good |= any(is_good(code, scheme) for code in draft.quality_codes)
        if not self.date_orders:
            self._learn_from_spacing([draft for draft in drafts if draft.readings])

    def _learn_from_spacing(self, drafts: list[Draft]) -> None:
        """Daily files show together what none shows alone."""
        if not drafts:
            return
        before = np.array([self.latest] if self.latest else [], "datetime64[us]")
        orders = [order for order in drafts[0].readings if all(order in draft.readings for draft in drafts)]
        pooled = {
            order: np.concatenate([before, *(one.readings[order] for one in drafts)]) for order in orders
        }
        if order := orders[0] if len(orders) == 1 else _by_spacing(pooled):
            self.date_orders.append(order)
        for draft in drafts:
            if _all_agree(draft.readings):
                self.latest = str(next(iter(draft.readings.values())).max())

    def settle(self, draft: Draft) -> tuple[DateOrder, list[str]]:
        """The file's date order and each column's decimal mark. Raises if one of them is still open."""
        if (scheme := draft.options.good_quality) and not self.some_good:
            require_some_good(pa.array(draft.quality_codes, pa.string()), scheme, "the quality column")
        return self._date_order(draft), [self._decimal_mark(cells, draft) for cells in draft.cells]

    def _date_order(self, draft: Draft) -> DateOrder:
        if not draft.readings or _all_agree(draft.readings):
            return next(iter(draft.readings), "ymd")
        if order := _own_order(draft.readings):
            return order
        if len(usual := [order for order in self.date_orders if order in draft.readings]) == 1:
            return usual[0]
        stamps = next(block.stamps for block in draft.blocks if block.stamps and block.stamps.open.any())
        days = np.array([stamps.walls[order] for order in draft.readings], "datetime64[D]")
        place = int(np.argmax(stamps.open & (days != days[0]).any(axis=0) & ~np.isnat(days[0])))
        cell = stamps.cells[place].as_py()
        if "dmy" in draft.readings and re.match(r"\s*\d+\.\d+\.\d{4}", cell):
            return "dmy"  # no country writes month.day.year
        choices = " or ".join(
            f'"{order}" for {day}' for order, day in zip(draft.readings, days[:, place], strict=True)
        )
        line = draft.remarks.lines([int(np.argmax(stamps.codes == place))])
        raise SourceError(f"{line}: the date in {quote(cell)} is ambiguous; set `date_order` to {choices}")

    def _decimal_mark(self, cells: Cells, draft: Draft) -> str:
        if not cells.doubts:
            return "."
        if mark := draft.options.decimal or proven_mark([cells]) or proven_mark(draft.cells):
            return mark
        if draft.favours_point and "," not in cells.doubts:
            return "."
        if len(self.decimal_marks) == 1:
            return self.decimal_marks[0]
        mark, rows = next(iter(cells.doubts.items()))
        value = cells.value[int(rows[0])].as_py()
        shown, other = f"{value:.3f}".replace(".", mark), OTHER_MARK[mark]
        raise SourceError(
            f"{draft.remarks.lines(rows[:1])}: the number {shown} is ambiguous; "
            f'set `decimal` to "{mark}" for {value:g} or to "{other}" for {value * 1000:.0f}'
        )

    def tags_of(self, draft: Draft) -> tuple[TagInfo, ...]:
        """A tag keeps the letter case in which it first came, unless one file has it in both."""
        known = set(self.tags)
        absent = {fold(tag): tag for tag in self.tags if tag not in draft.units}
        names = [name if name in known else absent.pop(fold(name), name) for name in draft.units]
        self.tags += [name for name in names if name not in known]
        return tuple(map(TagInfo, names, draft.units.values()))


def _all_agree(readings: TimesByOrder) -> bool:
    first, *others = readings.values()
    return all(np.array_equal(first, other) for other in others)


def _own_order(readings: TimesByOrder) -> DateOrder | None:
    """The order that one file shows without help."""
    if len(readings) == 1:
        return next(iter(readings))
    return (_by_spacing(readings) or _by_sequence(readings)) if readings else None


def _by_spacing(readings: TimesByOrder) -> DateOrder | None:
    """Read in the wrong order, an unbroken record jumps by a month at each midnight."""
    times = {order: np.unique(reading) for order, reading in readings.items()}
    gaps = {order: np.diff(distinct) for order, distinct in times.items()}
    if len(gaps) < 2 or not all(len(steps) for steps in gaps.values()):
        return None
    unevenness = {order: steps.max() / np.median(steps) for order, steps in gaps.items()}
    best, second = sorted(unevenness, key=unevenness.__getitem__)[:2]
    n_days = len(np.unique(times[best].astype("datetime64[D]")))
    # Two visits a day apart look the same as two a month apart.
    convincing = n_days >= _DAYS_FOR_SPACING or gaps[best].max() <= _OVERNIGHT
    return best if convincing and unevenness[best] * _CLEAR_LEAD <= unevenness[second] else None


def _by_sequence(readings: TimesByOrder) -> DateOrder | None:
    """The only order in which the days run one way."""
    one_way = []
    for order, times in readings.items():
        days, first_rows = np.unique(times.astype("datetime64[D]"), return_index=True)
        steps = np.diff(first_rows)
        if len(days) >= _DAYS_FOR_SEQUENCE and ((steps > 0).all() or (steps < 0).all()):
            one_way.append(order)
    return one_way[0] if len(one_way) == 1 else None
