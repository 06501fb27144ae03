"""CSV, TSV and other text to a grid."""

import codecs
import csv
import io
import re
from itertools import islice

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.grid import SECOND_HEADER, Column, Grid, Remarks, decoded, name_lines, tidy
from plantrank_connectors.files.header import HEAD_ROWS, Header, find_header, fit
from plantrank_connectors.files.settings import FileFormat

# In order of preference. With more to choose from, "°C" is taken for Korean.
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 8 << 20
_BLOCK_BYTES = 1 << 20
_LONGEST_LINE = 500_000
_SNIFFED_LINES = 6  # from each end of the head
_SHORT_BY_HABIT = 5  # this many short rows: the program leaves out empty cells at a row's end


def to_utf8(data: bytes, encoding: str | None) -> bytes:
    if encoding is None:
        start = data if len(data) <= _SAMPLE_BYTES else whole_lines(data[:_SAMPLE_BYTES])
        fitting = charset_normalizer.from_bytes(start, cp_isolation=_ENCODINGS, threshold=1.0)
        found = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if found is None:
            raise SourceError('this is not UTF-8, UTF-16 or Western text; set `encoding`, such as "cp949"')
        encoding = found.encoding
    if codecs.lookup(encoding).name == "utf-8" and data.isascii():
        return data
    try:
        return data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeError:
        raise SourceError(f"the text is not all in {encoding}; set `encoding`") from None


def whole_lines(data: bytes) -> bytes:
    """Up to the last line end, in any encoding."""
    end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    return data[
        : end + end % 2 if data[end : end + 1] == b"\0" else end
    ]  # in UTF-16, a line end is two bytes


def read_text(text: bytes, options: FileFormat, remarks: Remarks) -> Grid:
    """`text` is in UTF-8."""
    if b"\0" in text[:2]:
        raise SourceError('this is not text, or it needs `encoding`, such as "utf-16-le"')
    separator = options.separator or _find_separator(_first_lines(text))
    spaced = separator == " "
    if spaced:  # columns are lined up with runs of spaces
        text = re.sub(rb"(?m)^ | (?=\r|$)", b"", re.sub(rb"[ \t]+", b" ", text))
    lines = _first_lines(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head, starts = [], [0]
    for row in reader:
        head.append(row)
        starts.append(reader.line_num)
    header = find_header(head, spaced=spaced)
    skipped = starts[header.body]
    offset = len("".join(lines[:skipped]).encode())
    columns = _read_body(text, offset, separator, header, skipped + 1, options, remarks)
    return Grid(*fit(header, len(columns)), columns, skipped + 1, favours_point=separator in ", ")


def _first_lines(text: bytes) -> list[str]:
    stream = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    lines = list(islice(iter(lambda: stream.readline(_LONGEST_LINE), ""), HEAD_ROWS))
    if _LONGEST_LINE in map(len, lines):
        raise SourceError(f"a line is longer than {_LONGEST_LINE:,} characters, so this is not a table")
    return lines


def _find_separator(head: list[str]) -> str:
    """Dates, numbers and titles hold spaces and commas too, so those are offered last."""
    lines = [line.replace("\0", "").strip("\r\n") for line in head]
    rows = [line for line in lines if re.search(r"\d", line)][-_SNIFFED_LINES:] or lines
    signed = re.compile(f"[{_SEPARATORS}]").search
    if sum(bool(signed(row)) for row in rows) * 2 < len(rows):
        return " "
    lines = [line for line in lines if signed(line)]
    shown = lines[:_SNIFFED_LINES] + lines[_SNIFFED_LINES:][-_SNIFFED_LINES:]
    present = [sign for sign in _SEPARATORS if any(sign in line for line in shown)] or [","]
    candidates = [sign for sign in present if sign != "," and all(sign in line for line in shown)] or present
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv  # slow to import

    dialect = clevercsv.Sniffer().sniff("\n".join(shown), delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[0]


def _read_body(
    text: bytes,
    offset: int,
    separator: str,
    header: Header,
    first_line: int,
    options: FileFormat,
    remarks: Remarks,
) -> list[Column]:
    names = options.columns or header.names or ()
    n_named = max((place + 1 for place, name in enumerate(names) if name), default=header.usual_length)
    if offset == len(text):
        return [pa.chunked_array([], pa.string())] * n_named
    table, odd = _parse(pa.py_buffer(text)[offset:], separator, header)
    if text.find(b'"', offset) >= 0:
        _refuse_open_quote(table, odd, separator, first_line)
    width = max(n_named, header.usual_length)
    columns = table.columns
    if width > len(columns):
        columns += [pa.chunked_array([pa.repeat("", len(table))])] * (width - len(columns))
    rows = {place: _split(line, separator) for place, line in odd.items()}
    if n_named > max([header.usual_length, *map(len, rows.values())]):
        raise SourceError(
            f"there are {n_named} column names, but rows such as line {first_line} have "
            f"{header.usual_length} cells; set `columns` or `separator`"
        )
    if not rows:
        return columns
    unfinished = not text.endswith((b"\n", b"\r"))
    kept = _mend(
        rows, n_named, header, len(table) + len(rows) - 1 if unfinished else None, first_line, remarks
    )
    return _insert(columns, {place: kept.get(place, []) for place in rows})


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader(io.StringIO(line, newline=""), delimiter=separator, skipinitialspace=True), [])


def _parse(body: pa.Buffer, separator: str, header: Header) -> tuple[pa.Table, dict[int, str]]:
    """The rows of the usual length, as text, and the other rows by their position."""
    types = {
        str(place): pa.dictionary(pa.int32(), pa.string()) if place in header.repeating else pa.string()
        for place in range(header.usual_length)
    }
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    def read(*, careful: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(
                column_names=list(types), block_size=_BLOCK_BYTES, use_threads=not careful
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                ignore_empty_lines=False,
                newlines_in_values=careful,
                invalid_row_handler=set_aside if careful else None,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
        )

    try:
        return read(careful=False), odd
    except pa.ArrowInvalid:  # only a single thread knows the position of a row
        return read(careful=True), odd


def _refuse_open_quote(table: pa.Table, odd: dict[int, str], separator: str, first_line: int) -> None:
    """A quotation mark that is never closed would swallow the rows below it without a sign."""
    swallowed = f"[\r\n](?:[^\r\n]*\\x{ord(separator):02x}){{{min(max(table.num_columns - 1, 1), 3)}}}"
    rows = [place for place, line in odd.items() if re.search(swallowed, line)]
    for column in table.columns:
        letters = (bytes(getattr(chunk, "dictionary", chunk).buffers()[2] or b"") for chunk in column.chunks)
        if any(b"\n" in block or b"\r" in block for block in letters):
            rows += np.flatnonzero(pc.match_substring_regex(decoded(column), swallowed))[:1].tolist()
    if rows:
        raise SourceError(f"line {min(rows) + first_line}: a quotation mark is opened and not closed")


def _mend(
    rows: dict[int, list[str]],
    n_named: int,
    header: Header,
    unfinished: int | None,
    first_line: int,
    remarks: Remarks,
) -> dict[int, list[str]]:
    """The odd rows whose cells can still be trusted to stand under the right names."""
    names = [name for name in header.names or () if name]
    for place, cells in rows.items():
        found = [tidy(cell) for cell in cells if cell.strip()]
        if len(found) > 1 and found[:1] == names[:1] and found != names:
            raise SourceError(f"line {place + first_line}: {SECOND_HEADER}")
    rows = {place: cells for place, cells in rows.items() if re.search(r"\d", "".join(cells))}
    long = [place for place, cells in rows.items() if "".join(cells[n_named:]).strip()]
    short = [place for place, cells in rows.items() if len(cells) < min(n_named, header.usual_length)]
    if len(short) >= _SHORT_BY_HABIT:
        short = [place for place in short if place == unfinished]
    for places, fault in ((long, "more cells than there are columns"), (short, "cut short")):
        if places:
            remarks.problems.append(f"{name_lines(np.array(places) + first_line)}: {fault}, so left out")
        for place in places:
            del rows[place]
    return rows


def _insert(columns: list[Column], rows: dict[int, list[str]]) -> list[Column]:
    """Put rows back at their positions, filled up with empty cells."""
    n_usual = len(columns[0])
    order = np.insert(
        np.arange(n_usual), np.array(list(rows)) - np.arange(len(rows)), n_usual + np.arange(len(rows))
    )
    merged = []
    for place, column in enumerate(columns):
        cells = pa.array([row[place] if place < len(row) else "" for row in rows.values()], pa.string())
        merged.append(pa.chunked_array([*decoded(column).chunks, cells]).take(order))
    return merged
