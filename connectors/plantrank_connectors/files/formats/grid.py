"""A file's table, whatever its format: named columns of cells, and what to tell the user of it."""

from dataclasses import dataclass, field

import pyarrow as pa

from plantrank_connectors.spelling.text import Rows

SECOND_HEADER = "a second header names other columns; put each export in a file of its own"
MAX_CELLS = 200_000_000  # of a sheet or a Parquet file


@dataclass
class Remarks:
    """What to tell the user of one file."""

    first_line: int = 1  # of its first row of data
    notes: list[str] = field(default_factory=list)  # how the file was understood
    problems: list[str] = field(default_factory=list)  # data that was left out

    def lines(self, rows: Rows | list[int]) -> str:
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return f"line {rows[0] + self.first_line}{more}"


@dataclass(frozen=True)
class Grid:
    names: list[str] | None  # None: the file has no header. "", or none at all: that column has no name.
    units: list[str | None]
    columns: list[pa.ChunkedArray]  # text as found (a dictionary where it repeats), or Parquet's own types
    remarks: Remarks
    favours_point: bool = False  # no program that writes decimal commas uses this file's separator
