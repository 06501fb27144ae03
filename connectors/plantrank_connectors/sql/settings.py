"""The keys of a `sql` source."""

import re
from datetime import date
from typing import Literal, Self

from pydantic import Field, model_validator

from plantrank_connectors.database_urls import DatabaseUrl, url_secrets
from plantrank_connectors.quality import ServerQualitySettings
from plantrank_connectors.remote import EARLIEST, RemoteSettings
from plantrank_connectors.settings import Name
from plantrank_connectors.sql.parameters import parameters_of


class DatabaseSettings(RemoteSettings):
    """How to reach a database."""

    url: DatabaseUrl
    schema_name: Name | None = Field(default=None, alias="schema")

    @property
    def written_secrets(self) -> list[str]:
        return url_secrets(self.url)


class SqlSettings(DatabaseSettings, ServerQualitySettings):
    connector = "plantrank_connectors.sql.connector:SqlConnector"

    table: Name | None = None
    query: Name | None = None
    tags_query: Name | None = None  # gives each tag's name and, optionally, its unit
    time_column: Name
    tag_column: Name | None = None
    value_column: Name | None = None
    time_format: Name | None = None  # for text times that are not ISO 8601
    openquery_time_format: Name = "%Y-%m-%d %H:%M:%S"  # of :start and :end inside OPENQUERY
    decimal: Literal[".", ","] | None = None  # for numbers stored as text
    history_from: date = EARLIEST.date()  # nothing earlier is asked for

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either table or query")
        if (self.tag_column is None) != (self.value_column is None):
            raise ValueError("give tag_column and value_column together, or neither for a column per tag")
        if self.tags_query and not self.tag_column:
            raise ValueError("tags_query needs tag_column; without it, the columns are the tags")
        if self.time_format and not re.search("%[Yy]", self.time_format):
            raise ValueError('time_format must be a pattern with a year, such as "%d/%m/%Y %H:%M"')
        return self

    @model_validator(mode="after")
    def _check_query(self) -> Self:
        if self.query is None:
            return self
        parameters = parameters_of(self.query)
        if unknown := parameters - {"start", "end", "tags"}:
            raise ValueError(f"query has the parameter :{min(unknown)}; it may use :start, :end and :tags")
        if not parameters >= {"start", "end"}:
            raise ValueError("query must use :start and :end, as in WHERE ts >= :start AND ts < :end")
        if "tags" in parameters and not self.tags_query:
            raise ValueError("a query that uses :tags needs tags_query, to list them")
        if self.schema_name:
            raise ValueError("schema goes with table; in a query, write it before the table's name")
        if self.time_format:
            raise ValueError("time_format goes with table; in a query, convert the text to a time in SQL")
        return self
