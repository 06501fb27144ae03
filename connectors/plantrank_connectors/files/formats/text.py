"""CSV, TSV and other text to a grid."""

import codecs
import csv
import io
import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from plantrank_connectors.errors import SourceError
from plantrank_connectors.files.formats.grid import SECOND_HEADER, Grid, Remarks
from plantrank_connectors.files.formats.header import HEAD_ROWS, Header, find_header
from plantrank_connectors.files.settings import FileFormat
from plantrank_connectors.spelling.text import decoded, tidy

# With more to choose from, "°C" is taken for Korean.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_SET_ENCODING = (
    "set `encoding` to its code page: cp1250 (Central European), cp1251 (Cyrillic), cp1253 (Greek), "
    "cp1254 (Turkish), cp932 (Japanese), gbk (Simplified Chinese), cp950 (Traditional) or cp949 (Korean)"
)
_GARBLED = rb"[^\x00-\x7f\xa0]{4}"  # no Western word has so many accents in a row
_SEPARATORS = [",", ";", "\t", "|"]
_CELL = r'(?:"[^"]*"|, (?=\d{4} )|[^,;\t|\n])+'  # the comma in "Jan 31, 2024 18:30" separates nothing
_SAMPLE_BYTES = 8 << 20
_BLOCK_BYTES = 1 << 20
_LONGEST_LINE = 500_000
_SNIFFED_LINES = 10  # the last of the head, which are below any titles
_SHORT_BY_HABIT = 5  # this many short rows: the program leaves out empty cells at a row's end


def read_text(data: bytes, options: FileFormat) -> Grid:
    text, notes = _to_utf8(data, options.encoding)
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
    remarks = Remarks(skipped + 1, notes)
    rows = head[header.body :]
    is_plain = len(lines) < HEAD_ROWS and text.find(b'"', offset) < 0 and not options.columns
    if is_plain and {len(row) for row in rows} == {len(header.names or ())} != {0}:  # it is all split already
        columns = [pa.chunked_array([cells], pa.string()) for cells in zip(*rows, strict=True)]
    else:
        columns = _read_body(text, offset, separator, header, options, remarks)
    return Grid(header.names, header.units, columns, remarks, favours_point=separator in ", ")


def _to_utf8(data: bytes, given: str | None) -> tuple[bytes, list[str]]:
    """Also a note if the text was taken as Western, since no code page shows which it is."""
    found = given or chardet.detect(data, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    guessed = not given and found == "Windows-1252"
    with suppress(UnicodeError, pa.ArrowInvalid):
        text = data if not found or found.lower() in _ENCODINGS[:3] else data.decode(found).encode()
        if not text.isascii():  # checked in place, since a copy costs more than parsing does
            ends = pa.py_buffer(np.array([0, len(text)]))
            pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(text)).validate(full=True)
        if not (guessed and re.search(_GARBLED, data[:_LONGEST_LINE])):
            notes = [f"it is read as {found}; if names look wrong, {_SET_ENCODING}"] * guessed
            return text.removeprefix(codecs.BOM_UTF8), notes
    raise SourceError(f"the text is not all in {found or 'UTF-8'}; {_SET_ENCODING}")


def _first_lines(text: bytes) -> list[str]:
    stream = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    lines = list(islice(iter(lambda: stream.readline(_LONGEST_LINE), ""), HEAD_ROWS))
    if _LONGEST_LINE in map(len, lines):
        raise SourceError(f"a line is longer than {_LONGEST_LINE:,} characters, so this is not a table")
    return lines


def _find_separator(head: list[str]) -> str:
    """The sniffer sees each cell as 1 or a, since it knows few spellings of dates. No sign means spaces."""
    lines = [line.strip("\r\n") for line in head if line.strip("\0 \t\r\n")]
    sample = "\n".join(lines[len(lines) // 3 :][-_SNIFFED_LINES:])
    shape = re.sub(_CELL, lambda cell: "1" if re.search(r"\b\d", cell[0]) else "a", sample)
    return _sniff(shape)


@lru_cache(maxsize=64)
def _sniff(shape: str) -> str:
    dialect = clevercsv.Sniffer().sniff(shape, delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or " "


def _read_body(
    text: bytes, offset: int, separator: str, header: Header, options: FileFormat, remarks: Remarks
) -> list[pa.ChunkedArray]:
    names = options.columns or header.names or ()
    n_named = max((place + 1 for place, name in enumerate(names) if name), default=header.usual_length)
    if offset == len(text):
        return [pa.chunked_array([], pa.string())] * n_named
    if has_quotes := text.find(b'"', offset) >= 0:
        text = _without_stray_quotes(text, separator)
    table, odd = _parse(pa.py_buffer(text)[offset:], separator, header)
    if has_quotes:
        _refuse_open_quote(table, odd, separator, remarks)
    width = max(n_named, header.usual_length)
    columns = table.columns
    if width > len(columns):
        columns += [pa.chunked_array([pa.repeat("", len(table))])] * (width - len(columns))
    rows = {place: _split(line, separator) for place, line in odd.items()}
    if n_named > max([header.usual_length, *map(len, rows.values())]):
        raise SourceError(
            f"there are {n_named} column names, but rows such as {remarks.lines([0])} have "
            f"{header.usual_length} cells; set `columns` to name only those, or `separator`"
        )
    if not rows:
        return columns
    unended = None if text.endswith((b"\n", b"\r")) else len(table) + len(rows) - 1
    kept = _mend(rows, n_named, header, unended, remarks)
    return _insert(columns, {place: kept.get(place, []) for place in rows})


def _without_stray_quotes(text: bytes, separator: str) -> bytes:
    """A space for a mark at a line's start that the next cell's opening mark would close, joining the two."""
    sign = re.escape(separator.encode())
    return re.sub(rb'\n"(?=(?!%b)[^"\n]+%b"(?!%b)[^"\s])' % (sign, sign, sign), b"\n ", text)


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
                column_names=list(types),
                block_size=_BLOCK_BYTES,
                use_threads=not careful and len(body) > _BLOCK_BYTES,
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


def _refuse_open_quote(table: pa.Table, odd: dict[int, str], separator: str, remarks: Remarks) -> None:
    """A quotation mark that is never closed would swallow the rows below it without a sign."""
    swallowed = f"[\r\n](?:[^\r\n]*\\x{ord(separator):02x}){{{min(max(table.num_columns - 1, 1), 3)}}}"
    rows = [place for place, line in odd.items() if re.search(swallowed, line)]
    for column in table.columns:
        letters = (bytes(getattr(chunk, "dictionary", chunk).buffers()[2] or b"") for chunk in column.chunks)
        if any(b"\n" in block or b"\r" in block for block in letters):
            rows += np.flatnonzero(pc.match_substring_regex(decoded(column), swallowed))[:1].tolist()
    if rows:
        raise SourceError(f"{remarks.lines([min(rows)])}: a quotation mark is opened and not closed")


def _mend(
    rows: dict[int, list[str]], n_named: int, header: Header, unended: int | None, remarks: Remarks
) -> dict[int, list[str]]:
    """The odd rows whose cells can still be trusted to stand under the right names."""
    names = [name for name in header.names or () if name]
    for place, cells in rows.items():
        found = [tidy(cell) for cell in cells if cell.strip()]
        if len(found) > 1 and found[:1] == names[:1] and found != names:
            raise SourceError(f"{remarks.lines([place])}: {SECOND_HEADER}")
    rows = {place: cells for place, cells in rows.items() if re.search(r"\d", "".join(cells))}
    long = [place for place, cells in rows.items() if "".join(cells[n_named:]).strip()]
    short = [place for place, cells in rows.items() if len(cells) < min(n_named, header.usual_length)]
    if len(short) >= _SHORT_BY_HABIT:
        short = [place for place in short if place == unended]
    for places, fault in ((long, "more cells than there are columns"), (short, "cut short")):
        if places:
            remarks.problems.append(f"{remarks.lines(places)}: {fault}, so left out")
        for place in places:
            del rows[place]
    return rows


def _insert(columns: list[pa.ChunkedArray], rows: dict[int, list[str]]) -> list[pa.ChunkedArray]:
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
