"""What the rows of a historian's export carry beside the value: tag, unit and quality."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import Remarks
from plantrank_connectors.files.layout.fields import Field, first_called
from plantrank_connectors.files.layout.sections import Section
from plantrank_connectors.spelling import roles
from plantrank_connectors.spelling.numbers import Cells, read_cells
from plantrank_connectors.spelling.stamps import SERIAL_ORIGIN, Stamps, TimesByOrder
from plantrank_connectors.spelling.text import Flags, Rows, encode, encode_labels, quote

MARKER = re.compile(r"\$RT_[A-Z_]+\$")  # WinCC's rows for a stop, a lost connection and the row count
_WINCC_UNITS_A_DAY = 1e6
_ROWS_SEEN = 500_000
_FEWEST_ROWS = 4  # of a series, to show its usual step
_ZIGZAG = 5  # times the usual step


def series_of(keys: list[Field]) -> tuple[Rows, list[str]]:
    """Each row's position among the series, and their names. A row with no first key has no name."""
    codes, names = encode_labels(keys[0].column)
    for key in keys[1:]:
        own, labels = encode_labels(key.column)
        pairs, codes = np.unique(codes.astype(np.int64) * len(labels) + own, return_inverse=True)
        halves = (divmod(pair, len(labels)) for pair in pairs.tolist())
        names = [names[first] and f"{names[first]} {labels[second]}".strip() for first, second in halves]
        merged, names = encode_labels(pa.chunked_array([names]))
        codes = merged[codes]
    return codes, names


def refuse_mixed_series(others: list[Field], series: Rows, stamps: Stamps, cells: Cells) -> None:
    """Two machines under one tag make its values zigzag, and the column that names them undoes that."""
    for other in others:
        labels, distinct = encode(other.column[:_ROWS_SEEN])
        n_rows, label_of = len(labels), np.zeros(int(series.max()) + 1, labels.dtype)
        label_of[series[:n_rows]] = labels
        if len(distinct) > n_rows / _FEWEST_ROWS or (label_of[series[:n_rows]] == labels).all():
            continue
        columns = {"tag": series[:n_rows], "label": labels, "value": cells.value[:n_rows].to_numpy()}
        rows = pd.DataFrame(columns).iloc[
            np.argsort(stamps.walls["dmy"][stamps.codes[:n_rows]], kind="stable")
        ]
        mixed, apart = (
            rows.groupby(by)["value"].diff().abs().groupby(rows["tag"]).agg(["median", "count"])
            for by in (["tag"], ["tag", "label"])
        )
        zigzags = (mixed["median"] > _ZIGZAG * apart["median"]) & (apart["median"] > 0)
        if (zigzags & (apart["count"] >= 2 * _FEWEST_ROWS)).any():
            raise SourceError(
                f"column {quote(other.name)} tells apart series that share a tag; "
                "set `tag_column` to the tags' column and this one, with a comma between them"
            )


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


def units_of_series(kept: Flags, codes: Rows, n_series: int, unit: Field | None) -> dict[int, str | None]:
    """Each series that has rows, with the unit in its last."""
    if unit is None:
        return dict.fromkeys(np.sort(pa.array(codes if kept.all() else codes[kept]).unique()).tolist())
    last_row = np.full(n_series, -1)
    last_row[codes[kept]] = np.flatnonzero(kept)
    cells = {code: unit.column[row].as_py() for code, row in enumerate(last_row.tolist()) if row >= 0}
    return {code: str(cell or "").strip() or None for code, cell in cells.items()}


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
