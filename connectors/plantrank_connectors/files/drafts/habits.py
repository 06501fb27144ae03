"""What a source's files have shown of their spelling. It settles the files that are ambiguous alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.drafts.date_order import all_agree, by_spacing, own_order
from plantrank_connectors.files.drafts.draft import Draft
from plantrank_connectors.quality import is_good, require_some_good
from plantrank_connectors.samples import TagInfo
from plantrank_connectors.spelling.dates import DateOrder
from plantrank_connectors.spelling.numbers import OTHER_MARK, Cells, proven_mark
from plantrank_connectors.spelling.roles import fold
from plantrank_connectors.spelling.text import quote


@dataclass
class Habits:
    """Plain JSON, so that it can be kept in a cursor."""

    date_orders: list[DateOrder] = field(default_factory=list)
    decimal_marks: list[str] = field(default_factory=list)
    latest: str | None = None  # the last time seen on a date such as 01/01, which the next file may continue
    tags: list[str] = field(default_factory=list)
    some_good: bool = False  # whether `good_quality` has ever accepted a row

    def learn(self, drafts: Sequence[Draft]) -> None:
        for draft in drafts:
            if (order := own_order(draft.readings)) and order not in self.date_orders:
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
        if order := orders[0] if len(orders) == 1 else by_spacing(pooled):
            self.date_orders.append(order)
        for draft in drafts:
            if all_agree(draft.readings):
                self.latest = str(next(iter(draft.readings.values())).max())

    def settle(self, draft: Draft) -> tuple[DateOrder, list[str]]:
        """The file's date order and each column's decimal mark. Raises if one of them is still open."""
        if (scheme := draft.options.good_quality) and not self.some_good:
            require_some_good(pa.array(draft.quality_codes, pa.string()), scheme, "the quality column")
        return self._date_order(draft), [self._decimal_mark(cells, draft) for cells in draft.cells]

    def _date_order(self, draft: Draft) -> DateOrder:
        if not draft.readings or all_agree(draft.readings):
            return next(iter(draft.readings), "ymd")
        if order := own_order(draft.readings):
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
