"""What the rows of a historian's export carry beside the value: tag, unit and quality."""

import re

import numpy as np
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import Remarks
from plantrank_connectors.files.layout.fields import Field, first_called
from plantrank_connectors.files.layout.sections import Section
from plantrank_connectors.quality import GoodQuality, judge_quality
from plantrank_connectors.spelling import roles
from plantrank_connectors.spelling.numbers import read_cells
from plantrank_connectors.spelling.stamps import SERIAL_ORIGIN, Stamps, TimesByOrder
from plantrank_connectors.spelling.text import Flags, Rows, encode_labels, quote

MARKER = re.compile(r"\$RT_[A-Z_]+\$")  # WinCC's rows for a stop, a lost connection and the row count
_WINCC_UNITS_A_DAY = 1e6


def merge_letter_case(codes: Rows, tags: list[str], stamps: Stamps) -> Rows:
    """Each row's tag, where "FLOW" is "Flow" typed differently, unless the two ever share a time."""
    alike: dict[str, list[int]] = {}
    for code, name in enumerate(tags):
        alike.setdefault(roles.fold(name), []).append(code)
    for group in (group for group in alike.values() if len(group) > 1):
        times = [np.unique(stamps.codes[codes == code]) for code in group]
        if len(np.unique(np.concatenate(times))) == sum(map(len, times)):
            usual = group[int(np.argmax([len(one) for one in times]))]
            codes = np.where(np.isin(codes, group), usual, codes)
    return codes


def tagged_rows(kept: Flags, codes: Rows, tags: list[str], remarks: Remarks) -> Flags:
    if "" not in tags or not len(nameless := np.flatnonzero(kept & (codes == tags.index("")))):
        return kept
    if len(nameless) == np.count_nonzero(kept):
        raise SourceError("the column of tags is empty; if they are in another, set `tag_column`")
    remarks.problems.append(f"{remarks.lines(nameless)}: no tag, so left out")
    return kept & (codes != tags.index(""))


def units_of_tags(kept: Flags, codes: Rows, tags: list[str], unit: Field | None) -> dict[str, str | None]:
    last_row = np.full(len(tags), -1)
    last_row[codes[kept]] = np.flatnonzero(kept) if unit else 0
    return {
        tag: (str(unit.column[row].as_py() or "").strip() or None) if unit else None
        for tag, row in zip(tags, last_row.tolist(), strict=True)
        if row >= 0
    }


def good_rows(
    quality: Field, kept: Flags, good_quality: GoodQuality | None
) -> tuple[Flags | None, list[str]]:
    """Whether each row is good, and the codes that the kept rows have."""
    rows, codes = encode_labels(quality.column)
    found = [codes[place] for place in np.flatnonzero(np.bincount(rows[kept], minlength=len(codes)))]
    if good_quality is None:
        if not any(found):
            return None, found
        good_quality, codes = _evident_scheme(quality.name, found), [roles.fold(code) for code in codes]
    return judge_quality(pa.array(codes), good_quality).to_numpy(zero_copy_only=False)[rows], found


def _evident_scheme(column: str, codes: list[str]) -> GoodQuality:
    """Only codes that mean the same to every vendor: 0 is good for some and bad for others."""
    keys = [roles.key(code) for code in codes]
    if roles.key(column) == "validity" and all(key.isdigit() for key in keys):
        return "wincc"
    if all(re.match("$|good|ok$|bad|uncertain|questionable", key) for key in keys):
        return ("ok", *(roles.fold(code) for code in codes if roles.key(code).startswith("good")))
    if "192" in keys:
        return "opc_da"
    raise SourceError(
        f"column {quote(column)} holds quality codes such as {', '.join(map(quote, codes[:5]))}; "
        "set `good_quality` to the ones that mean good"
    )


def ask_wincc_clock(readings: TimesByOrder, section: Section, stamps: Stamps, kept: Flags) -> TimesByOrder:
    """WinCC writes each time again in Time_ms, as a count of days, which tells the date order."""
    clock = first_called(section.others, ["timems"])
    if clock is None or len(readings) < 2:
        return readings
    row = int(np.argmax(kept))
    days = (read_cells(clock.column[row : row + 1]).value[0].as_py() or 0) / _WINCC_UNITS_A_DAY
    return {
        order: times
        for order, times in readings.items()
        if abs((stamps.walls[order][stamps.codes[row]] - SERIAL_ORIGIN) / np.timedelta64(1, "D") - days) < 0.5
    } or readings
