"""From a table to the players that are ranked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from plantrank.errors import UsageError
from plantrank.model.problem import Problem, make_problem
from plantrank.table.rows import model_rows
from plantrank.table.table import Table
from plantrank_connectors.settings import nearest

# How the KPI is explained: by the tags; by the tags and their delayed averages; or, with those, its changes.
Response = Literal["plain", "delays", "change"]
RESPONSES: tuple[Response, ...] = ("plain", "delays", "change")


@dataclass(frozen=True)
class Players:
    frame: pd.DataFrame
    target: pd.Series
    tags: dict[str, list[str]]  # by player
    columns_of: dict[str, list[str]]  # of `frame`, by tag
    left_out: dict[str, str]  # the reason, by tag

    @property
    def columns(self) -> dict[str, list[str]]:
        """By player."""
        return {
            player: [name for tag in tags for name in self.columns_of[tag]]
            for player, tags in self.tags.items()
        }

    def problem(self) -> Problem:
        return make_problem(self.frame, self.target, self.columns)


def choose_players(
    table: Table, groups: Mapping[str, Sequence[str]], response: Response, *, keep_all: bool = False
) -> Players:
    rows = model_rows(table, delays=response != "plain", change=response == "change", keep_all=keep_all)
    left_out = dict(rows.left_out)
    group_of = {tag: group for group, members in groups.items() for tag in members}
    tags: dict[str, list[str]] = {}
    for tag in rows.columns_of:
        if table.tags[tag].role == "consequence":
            left_out[tag] = 'its role is "consequence"'
        else:
            tags.setdefault(group_of.get(tag, tag), []).append(tag)
    return Players(rows.frame, rows.target, tags, rows.columns_of, left_out)


def check_groups(table: Table, groups: Mapping[str, Sequence[str]]) -> None:
    for group, members in groups.items():
        if group in table.tags:
            raise UsageError(f"the group {group!r} has the name of a tag; give it another")
        for tag in members:
            if tag not in table.tags:
                raise UsageError(
                    f"the group {group!r} has no tag {tag!r}; the nearest is {nearest(tag, table.tags)!r}"
                )
