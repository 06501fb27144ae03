"""The keys of a `files` source. Only `path` is needed: the rest settle what a file leaves open."""

from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, Field

from plantrank_connectors.quality import QualitySettings
from plantrank_connectors.settings import Name, SourceSettings
from plantrank_connectors.spelling.dates import DateOrder

ColumnNames: TypeAlias = str | Annotated[tuple[str, ...], Field(min_length=1)]


def _check_encoding(name: str) -> str:
    try:
        "text".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f'unknown encoding {name!r}; examples are "utf-8", "cp1252" and "cp949"') from None
    return name


def _check_separator(given: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
        raise ValueError(f'{given!r} is not a separator; give one sign, such as ";", or "tab" or "space"')
    return separator


def _check_file_tag(pattern: str) -> str:
    if pattern and pattern.count("{tag}") != 1:
        raise ValueError('must be a file name with {tag} in it, such as "{tag}" or "{tag}_*.csv"')
    return pattern


class FileFormat(QualitySettings):
    """How a file is spelled. Whatever is not given is read from the file."""

    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    separator: Annotated[str, AfterValidator(_check_separator)] | None = None
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = None
    sheet: str | None = None
    columns: Annotated[tuple[str, ...], Field(min_length=1)] | None = None  # "" leaves a column out
    time_column: ColumnNames | None = None
    tag_column: ColumnNames | None = None
    value_column: str | None = None
    file_tag: Annotated[str, AfterValidator(_check_file_tag)] | None = None  # "": the files are one record


class FilesSettings(SourceSettings, FileFormat):
    connector = "plantrank_connectors.files.connector:FilesConnector"

    path: Name  # a file, a folder, or a pattern such as "drops/**/*.csv"
