"""A table as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plantrank.table.table import Table
from plantrank_reports.formats import plain
from plantrank_reports.spreadsheet import safe_cell

_CELLS_AT_ONCE = 500_000


def as_csv(table: Table) -> Iterator[bytes]:
    """UTF-8, with every digit of each number. Rows with no times have no `time` column."""
    frame, timed = table.frame, isinstance(table.frame.index, pd.DatetimeIndex)
    yield (",".join(map(_cell, ["time"] * timed + list(frame.columns))) + "\n").encode()
    times = frame.index.tz_convert(None).to_numpy() if timed else None
    whole_seconds = times is not None and (times == times.astype("datetime64[s]")).all()
    step = max(_CELLS_AT_ONCE // frame.shape[1], 1)
    for rows in (slice(at, at + step) for at in range(0, len(frame), step)):
        cells = [_cells(column) for _, column in frame.iloc[rows].items()]
        if times is not None:
            cells.insert(
                0, pa.array(np.datetime_as_string(times[rows], "s" if whole_seconds else "us", "UTC"))
            )
        lines = pc.binary_join_element_wise(*(column.fill_null("") for column in cells), ",")
        yield ("\n".join(lines.to_pylist()) + "\n").encode()


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype != "category":
        return pa.array(column.to_numpy(), from_pandas=True).cast(pa.string())
    codes = column.cat.codes.to_numpy()
    states = pa.array([_cell(str(state)) for state in column.cat.categories], pa.string())
    return states.take(pa.array(codes, mask=codes < 0))


def _cell(text: str) -> str:
    """Semicolons are quoted too, since many spreadsheets split on them."""
    written = io.StringIO()
    writer = csv.writer(
        written, lineterminator="", quoting=csv.QUOTE_ALL if ";" in text else csv.QUOTE_MINIMAL
    )
    writer.writerow([safe_cell(plain(text))])
    return written.getvalue()
