"""Tags for the user to decide on: likely consequences of the KPI, and duplicates of each other."""

import numpy as np
import pandas as pd

from plantrank.analysis.measures import Measurer
from plantrank.analysis.players import Players
from plantrank.model.links import link_strengths, linked_sets
from plantrank.model.problem import is_state
from plantrank.table.table import Table
from plantrank_reports.formats import listing, percent
from plantrank_reports.result import Halves, Suspect

_COPY_CORRELATION = 0.97
_EXPLAINS_NEARLY_ALL = 0.9
_MOST_DUPLICATE_SETS = 5


def copies_of_target(table: Table, players: Players) -> list[str]:
    """Tags with no role that the KPI is computed from, or that are all but the KPI in another unit."""
    undecided = [tag for tags in players.tags.values() for tag in tags if table.tags[tag].role is None]
    inputs = [tag for tag in undecided if tag in table.tags[table.target].inputs]
    if is_state(players.target):
        return inputs
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = _numbers(players, undecided).corrwith(players.target).abs()
    return [tag for tag in undecided if tag in inputs or likeness.get(tag, 0) >= _COPY_CORRELATION]


def find_suspects(
    table: Table, players: Players, halves: dict[str, Halves], measurer: Measurer
) -> list[Suspect]:
    single = [player for player, tags in players.tags.items() if tags == [player]]
    copies = copies_of_target(table, players)
    strong = [
        tag
        for tag in single
        if tag in copies or (halves[tag].alone >= _EXPLAINS_NEARLY_ALL and table.tags[tag].role is None)
    ]
    duplicates = _duplicates(players, sorted(single, key=lambda tag: -halves[tag].alone))
    dropped = [tags for tags in (strong, *(tags[1:] for tags in duplicates)) if tags]
    if not dropped:
        return []
    coalitions = np.array([[player not in tags for player in players.tags] for tags in dropped])
    r2_without = [
        float(measurer.r2_of(coalition[None])[0]) if coalition.any() else 0.0 for coalition in coalitions
    ]
    suspects = [_consequence(table, strong, r2_without.pop(0))] if strong else []
    return suspects + [_duplicate(table, tags, r2) for tags, r2 in zip(duplicates, r2_without, strict=True)]


def _numbers(players: Players, tags: list[str]) -> pd.DataFrame:
    return players.frame[[tag for tag in tags if tag in players.frame and not is_state(players.frame[tag])]]


def _duplicates(players: Players, tags: list[str]) -> list[list[str]]:
    """Sets of tags that rise and fall together, each in the order given."""
    return linked_sets(link_strengths(_numbers(players, tags)))[:_MOST_DUPLICATE_SETS]


def _consequence(table: Table, tags: list[str], r2: float) -> Suspect:
    names, kpi = listing([table.tags[tag].label for tag in tags]), table.tags[table.target].label
    follows, it = ("follows", "it") if len(tags) == 1 else ("follow", "them")
    message = (
        f"{names} {follows} {kpi} so closely that one may be computed from the other, or be its result. "
        f"Without {it}, the other tags explain {percent(max(r2, 0))} of the variation. "
        f'For a result, set role = "consequence" or exclude {it}; for a true driver, set role to '
        f'"adjustable" or "disturbance".'
    )
    return Suspect(kind="consequence", tags=tags, r2_without=r2, message=message)


def _duplicate(table: Table, tags: list[str], r2: float) -> Suspect:
    labels = [table.tags[tag].label for tag in tags]
    message = (
        f"{listing(labels)} carry nearly the same information, so they split one share. "
        f"With only {labels[0]} kept, the model explains {percent(max(r2, 0))} of the variation. "
        "Put them in a group, or keep one."
    )
    return Suspect(kind="duplicate", tags=tags, r2_without=r2, message=message)
