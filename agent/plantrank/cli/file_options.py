"""What the commands that read files share: the options that say how a file is spelled, and its table."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

import typer

from plantrank.cli.common import about_option

if TYPE_CHECKING:
    from plantrank.config.clock import Clock
    from plantrank.table.table import Table

IntervalOption = Annotated[
    str | None,
    typer.Option(help="The length of a row, such as 15min. Picked if not given.", metavar="LENGTH"),
]

_OPTIONS = {
    "date_order": ("dmy|mdy|ymd", "The order of a date's parts, where the file leaves it open."),
    "decimal": (".|,", "The decimal mark, where the file leaves it open."),
    "separator": ("SIGN", 'What separates the columns: one sign, "tab" or "space".'),
    "encoding": ("NAME", "The text's encoding, such as cp949."),
    "sheet": ("NAME", "The workbook's sheet."),
    "columns": ("A,B,...", "The columns' names, for a file with no header."),
    "time_column": ("NAME", "The column of times, or several: Date,Hour."),
    "tag_column": ("NAME", "The column that names each row's tag, or several: Field,Machine."),
    "value_column": ("NAME", "The column of values, where there is a row per sample."),
    "file_tag": ("PATTERN", "Name the tags after their files, such as {tag} or {tag}_*.csv."),
    "quality_column": ("NAME", 'The column of quality codes, or "" if there is none.'),
    "good_quality": ("CODES", "The codes that mean good, such as 192,216, or a scheme such as opc_da."),
}


def takes_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command those options. Its keyword `file_keys` gets the given ones, as a config has them."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {key: text for key in _OPTIONS if (text := arguments.pop(key)) is not None}
        command(**arguments, file_keys={key: _as_setting(key, text) for key, text in given.items()})

    parameters = inspect.signature(command, eval_str=True).parameters
    own = [one for one in parameters.values() if one.name != "file_keys"]
    added = [
        inspect.Parameter(
            key,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, typer.Option(help=text, metavar=metavar)],
        )
        for key, (metavar, text) in _OPTIONS.items()
    ]
    with_options.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    with_options.__annotations__ = {one.name: one.annotation for one in own + added}
    return with_options


def clock_for(timezone: str) -> Clock:
    from plantrank.config.clock import Clock
    from plantrank_connectors.settings import check_zone

    with about_option("--timezone"):
        return Clock(ZoneInfo(check_zone(timezone)))


def read_table(
    files: Sequence[Path], target: str | None, clock: Clock, interval: str | None, file_keys: dict[str, Any]
) -> Table:
    """The files' table, with every tag. What was left out of them is told on standard error."""
    from plantrank.config.messages import validated
    from plantrank_connectors.durations import parse_duration
    from plantrank_connectors.files.settings import FileFormat

    options = validated(FileFormat, file_keys, "")
    with about_option("--interval"):
        length = None if interval is None else parse_duration(interval)
        if length is not None and length.total_seconds() < 0.001:
            raise ValueError("must be at least a millisecond")

    from plantrank.ingest.loose_files import table_from_files

    table = table_from_files(files, target, clock, length, options)
    tell([*table.notes, *tag_notes(table)])
    return table


def tag_notes(table: Table) -> list[str]:
    return [f"{tag}: {note}" for tag, facts in table.tags.items() for note in facts.notes]


def tell(notes: Iterable[str]) -> None:
    from plantrank_reports.formats import plain

    for note in notes:
        print(f"Note: {plain(note)}", file=sys.stderr)


def _as_setting(key: str, text: str) -> Any:
    from plantrank_connectors.quality import SCHEMES

    items = [item.strip() for item in text.split(",")]
    if key == "good_quality" and text not in SCHEMES:
        return [int(item) if item.isdecimal() else item for item in items]
    return items if key == "columns" else text
