"""Finds the column names, the units and the first row of data among a file's first rows."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import accumulate

from plantrank_connectors.errors import SourceError
from plantrank_connectors.spelling import roles
from plantrank_connectors.spelling.dates import is_clock, is_time
from plantrank_connectors.spelling.numbers import plain_number
from plantrank_connectors.spelling.text import tidy

HEAD_ROWS = 200  # the data must start within these
_DATA_ROWS_SEEN = 25  # enough to tell what the columns hold


@dataclass(frozen=True)
class Header:
    names: list[str] | None
    units: list[str | None]
    body: int  # the first row below it
    usual_length: int  # of a row of data, in cells
    repeating: frozenset[int] = frozenset()  # columns of a few times or words, again and again


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    filled: set[int]
    times: set[int]
    numbers: set[int]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def find_header(head: list[list[str]], *, spaced: bool = False) -> Header:
    """`spaced`: cells are set off by spaces, so a sentence is a row too, and names must match in number."""
    rows = _classify(head)
    time_columns, number_columns = _kinds(rows)

    def has_numbers(row: _Row) -> bool:
        return len(row.numbers & number_columns) * 2 >= max(len(row.filled & number_columns), 1)

    is_data = [bool(row.times & time_columns) if time_columns else has_numbers(row) for row in rows]
    start = _first_data_row(rows, is_data)
    if start is None:
        return _header_alone(rows)
    data = [row for row, flag in zip(rows[start:], is_data[start:], strict=True) if flag]
    length = Counter(len(row.cells) for row in data).most_common(1)[0][0]
    used = set().union(*(row.filled for row in data))
    candidates = [
        place
        for place, row in enumerate(rows[:start])
        if (len(row.cells) == length if spaced else _covers(row, used, time_columns))
    ]
    if not candidates:
        return Header(None, [], start, length)
    top = max(candidates, key=lambda place: _merit(rows, place, start, used, time_columns))
    body = next((place for place in range(top + 1, start) if has_numbers(rows[place])), start)
    repeating = frozenset(
        column for column in used - number_columns if len({row.cell(column) for row in data}) * 2 <= len(data)
    )
    names = _names(rows[top], rows[top - 1 : top], rows[top + 1 : body], time_columns)
    return Header(names, _units(rows[top + 1 : body]), body, length, repeating)


def _classify(head: list[list[str]]) -> list[_Row]:
    rows, n_data = [], 0
    for given in head:
        cells = [tidy(cell) for cell in given]
        filled = {column for column, cell in enumerate(cells) if cell}
        numbers = {column for column in filled if plain_number(cells[column])}
        times = {column for column in filled - numbers if is_time(cells[column])}
        rows.append(_Row(cells, filled, times, numbers))
        n_data += bool(times and numbers) or len(numbers) > 1
        if n_data == _DATA_ROWS_SEEN:
            break
    return rows


def _kinds(rows: list[_Row]) -> tuple[set[int], set[int]]:
    """The columns of times, and those of numbers. A date in a title does not make a column of times."""
    times = Counter(column for row in rows for column in row.times)
    numbers = Counter(column for row in rows for column in row.numbers)
    most = max([*times.values(), *numbers.values(), 0])
    time_columns = {
        column for column, count in times.items() if count * 2 >= most and count > numbers[column]
    }
    return time_columns, set(numbers) - time_columns


def _first_data_row(rows: list[_Row], is_data: list[bool]) -> int | None:
    """Export details such as "From,2024-01-01" look like data, but a wider row of words follows them."""
    start, widest = None, 0
    for place, row in enumerate(rows):
        if is_data[place] and start is None:
            start = place
        elif not is_data[place] and len(row.filled) > widest and not row.numbers and any(is_data[place:]):
            start = None
        widest = max(widest, len(row.filled))
    return start


def _header_alone(rows: list[_Row]) -> Header:
    """An export of a span in which nothing happened ends with its names, or with their units."""
    written = [row for row in rows if row.filled]
    if not written:
        raise SourceError("the file is empty")
    for place, row in enumerate(written):
        below = written[place + 1 :]
        is_names = len(row.filled) > 1 and roles.best_for(roles.TIME, row.cells)
        if is_names and (not below or (len(below) <= 2 and _is_units(below[0]))):
            return Header(row.cells, [], len(rows), len(row.cells))
    raise SourceError(
        f"no rows of times or numbers start in its first {HEAD_ROWS} lines. "
        "If they are there, set `separator` or `encoding`"
    )


def _covers(row: _Row, used: set[int], time_columns: set[int]) -> bool:
    """Where each tag has its own time column, its name may stand above that one."""
    wanted = (used - time_columns - ({0} - row.filled)) or used  # row numbers come first, with no name
    named = row.filled | (
        {column + 1 for column in row.filled & time_columns} if len(time_columns) > 1 else set()
    )
    return len(named & wanted) * 2 > len(wanted)


def _merit(
    rows: list[_Row], place: int, start: int, used: set[int], time_columns: set[int]
) -> tuple[int, ...]:
    """Names differ from each other and are not units. Of two equal rows, the second describes the first."""
    row = rows[place]
    names = [row.cells[column] for column in row.filled & (used - time_columns)]
    is_numbers = len(row.numbers) * 2 > len(row.filled) and not roles.suggests(roles.USUAL_TAG, row.cells[0])
    return (
        not row.times and not any(map(is_clock, row.cells)) and not is_numbers,
        bool(roles.best_for(roles.TIME, row.cells)) and not _is_units(row),
        used - time_columns - {0} <= row.filled,
        len({name for name in names if len(name) == 1 or not roles.is_unit(name)}),
        all(below.filled for below in rows[place:start]),
        not row.cells[0].startswith("#") and not row.cells[0].endswith(":"),
        -place,
    )


def _is_units(row: _Row) -> bool:
    return sum(map(roles.is_unit, row.cells)) * 3 >= max(len(row.filled), 1)


def _names(row: _Row, above: list[_Row], below: list[_Row], time_columns: set[int]) -> list[str]:
    """Columns that share a name, or a merged cell, take the label that tells them apart: "Line 1 Flow"."""
    names = list(row.cells)
    names[0] = names[0].removeprefix("#").removeprefix(";").strip() or names[0]
    parts = below[0].filled if below and not _is_units(below[0]) else set()
    sharing = defaultdict(list)
    for column in range(len(names)):
        if not names[column] and {column - 1, column} <= parts - time_columns:
            names[column] = names[column - 1]
        if names[column] and column not in time_columns:
            sharing[names[column]].append(column)
    labels = [list(accumulate(map(one.cell, range(len(names))), _fill_merged_cell)) for one in above]
    for name, columns in sharing.items():
        stem = "" if roles.suggests(roles.VALUE, name) else name
        choices = [[f"{label[column]} {stem}" for column in columns] for label in labels]
        choices += [[f"{stem} {one.cell(column)}" for column in columns] for one in below]
        distinct = next((choice for choice in choices if 1 < len(columns) == len(set(choice))), [])
        for column, own in zip(columns, distinct, strict=False):
            names[column] = own.strip() or name
    return names


def _fill_merged_cell(left: str, own: str) -> str:
    return own or left


def _units(below_names: list[_Row]) -> list[str | None]:
    row = next((row for row in below_names if _is_units(row)), None)
    cells = row.cells if row else []
    return [
        (cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "()") else cell).strip("- ") or None for cell in cells
    ]
