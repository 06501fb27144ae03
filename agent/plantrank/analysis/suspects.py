"""Tags with no role that may be results of the KPI, though they move at the same moment as it does."""

import numpy as np

from plantrank.analysis.players import KpiRows
from plantrank.analysis.ranking import Ranker
from plantrank.model.links import correlations
from plantrank_reports.formats import listing, percent
from plantrank_reports.result import Halves, Suspect

_COPY_CORRELATION = 0.97
_EXPLAINS_NEARLY_ALL = 0.9
_REMAINS = 1 / 3  # of the R²: with less than this left without it, the ranking rests on one tag


def copies_of_target(rows: KpiRows) -> list[str]:
    """Tags with no role that the KPI is computed from, or that are all but the KPI in another unit."""
    signals, inputs = rows.signals, rows.table.tags[rows.table.target].inputs
    columns = [column for column in signals.x if column.tag not in signals.decided]
    every = max(1, len(signals.y) // 20_000)
    likeness = correlations(
        np.column_stack([one[::every] for one in (signals.y, *map(signals.raw, columns))]), 20
    )
    copies = [
        one.tag
        for one, alike in zip(columns, likeness[0, 1:], strict=True)
        if abs(alike) >= _COPY_CORRELATION
    ]
    return list(dict.fromkeys(one.tag for one in columns if one.tag in inputs or one.tag in copies))


def find_suspects(ranker: Ranker, halves: dict[str, Halves], r2: float) -> list[Suspect]:
    rows = ranker.rows
    undecided = [
        tag
        for tag in ranker.playing
        if rows.players[tag] == [tag] and tag not in rows.signals.decided
        if not ((lag := ranker.structure.lag_of(tag)) and lag.low > 0)  # what comes first is no result
    ]
    copies = copies_of_target(rows)
    plain = [tag for tag in undecided if tag in copies or halves[tag].alone >= _EXPLAINS_NEARLY_ALL]
    tags = plain or [
        tag for tag in undecided if min(halves[tag].unique, halves[tag].alone) >= (1 - _REMAINS) * r2 > 0.1
    ]
    if not tags:
        return []
    others = [player for player in rows.players if player not in tags]
    without = (
        float(ranker.measurer(others).r2_of(np.ones((1, len(others)), dtype=bool))[0]) if others else 0.0
    )
    rests = without < (1 - _REMAINS) * r2
    return [_consequence(rows, tags, without, rests)] if plain or without < _REMAINS * r2 else []


def _consequence(rows: KpiRows, tags: list[str], r2: float, rests: bool) -> Suspect:
    names, kpi = listing([rows.label(tag) for tag in tags]), rows.label(rows.table.target)
    has, moves, it = ("has", "moves", "it") if len(tags) == 1 else ("have", "move", "them")
    subject = f"The ranking rests on {names}, which" if rests else names
    message = (
        f"{subject} {has} no role and {moves} {'' if rests else 'closely '}with {kpi} at the same moment, so "
        f"may be a result of it. Without {it}, the other tags explain {percent(max(r2, 0))} of the "
        f'variation. For a result, set role = "consequence" or exclude {it}; for a true driver, set role to '
        f'"adjustable" or "disturbance".'
    )
    return Suspect(kind="consequence", tags=tags, r2_without=r2, message=message)
