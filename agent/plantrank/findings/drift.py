"""Ranking drift: a tag's effect on the KPI surely changed, by enough to matter.

A tag that only varies more or less than it did is named when that is large, lasts and came suddenly.
"""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from plantrank.findings.case import Case
from plantrank.findings.effect_scan import Change, size_of
from plantrank.findings.life import Tracked, fading, resolved, updated
from plantrank.findings.movement import varying_tags
from plantrank.findings.moves import effect_moves, matters
from plantrank.findings.wording import Words
from plantrank_reports.result import Move

_BUDGET = 0.4  # of the false alerts
_YOUNG_DAYS = 14
_HOLD_DAYS = 7
_HOLD = 0.5  # of the size at which it was raised
_CLEAR = 3.0  # standard errors: a change of this size would show
# Of the KPI's standard deviation: a smaller change is part of a shift that began with it.
_BESIDE_A_SHIFT = 0.3


def follow(case: Case, known: list[Tracked], others: list[Tracked]) -> list[Tracked]:
    if not (case.reference and case.is_current):
        return [updated(tracked) for tracked in known]
    followed = [_follow_one(case, tracked) for tracked in known]
    lasting = [one for one in followed if one.finding.state != "resolved"]
    # Evidence on which tag it is keeps coming in, so a young finding is sought afresh.
    young = next((one for one in lasting if one.lags and _age(case, one) <= _YOUNG_DAYS), None)
    settled = case.changes([one for one in lasting if one is not young])
    spans = case.spans(case.past_troubles if lasting or _shifts(others) else case.troubles)
    found = [
        change
        for change in case.scan.find(spans, case.chance(_BUDGET), settled)
        if matters(case.scan.reading, change) and not _is_part_of_a_shift(case, change, others)
    ]
    # What comes back just as it is resolved has never gone.
    ended = (
        one
        for one in followed
        if one not in lasting and {change.tag for change in found} & set(one.finding.tags)
    )
    if found and (same := young or next(ended, None)):
        return [_restated(case, one, found) if one is same else one for one in followed]
    if found:
        began = min(_began(case, change) for change in found)
        return [*followed, _new(case, effect_moves(case.scan.reading, found), began, found)]
    if not lasting and (varying := varying_tags(case)):
        followed.append(_new(case, [move for move, _ in varying], varying[0][1], []))
    return followed


def _age(case: Case, tracked: Tracked) -> int:
    return case.reading.days.since(tracked.finding.raised or case.since)


def _shifts(others: Sequence[Tracked]) -> list[Tracked]:
    return [one for one in others if one.finding.kind == "kpi_shift" and one.finding.state != "resolved"]


def _began(case: Case, change: Change) -> datetime:
    return case.scan.reading.rows.times[change.first_row].to_pydatetime()


def _is_part_of_a_shift(case: Case, change: Change, others: Sequence[Tracked]) -> bool:
    """While the KPI runs at another level, the baseline's curves are a little off too."""
    size = size_of(change, case.scan.reading.rows.known)[0]
    return bool(_shifts(others)) and size < _BESIDE_A_SHIFT * case.reading.response.kpi_spread


def _new(case: Case, moves: list[Move], began: datetime, changes: list[Change]) -> Tracked:
    tags, words = _told(case, moves, began, changes)
    tracked = case.moment.new("ranking_drift", tags, words, moves=moves, began=began)
    return tracked.model_copy(update={"lags": [one.lag for one in changes], "size": _size(case, changes)})


def _told(
    case: Case, moves: list[Move], began: datetime | None, changes: list[Change]
) -> tuple[list[str], Words]:
    named = [move.player for move in moves]
    alike = (
        case.reading.rows.player_of(tag)
        for one in changes
        for tag in (*one.rivals, *case.reading.linked_to(one.tag))
    )
    rivals = [player for player in dict.fromkeys(alike) if player not in named]
    return named + rivals, case.wording.drift(moves, began, rivals)


def _size(case: Case, changes: Sequence[Change]) -> float:
    return max((size_of(one, case.scan.reading.rows.known)[0] for one in changes), default=0.0)


def _restated(case: Case, tracked: Tracked, changes: list[Change]) -> Tracked:
    moves = effect_moves(case.scan.reading, changes)
    tags, words = _told(case, moves, tracked.finding.began, changes)
    finding = updated(tracked, words, moves=moves, tags=tags).finding
    return Tracked(finding=finding, lags=[one.lag for one in changes], size=_size(case, changes))


def _follow_one(case: Case, tracked: Tracked) -> Tracked:
    rows = case.reading.rows
    players = [one for one in tracked.finding.tags if one in rows.table.tags or one in rows.groups]
    if not players:
        return resolved(tracked, "It is no longer among this KPI's tags.")
    if tracked.is_harmless:
        return _follow_movement(case, tracked)
    if not tracked.lags:  # version 0.1 kept none
        lags = [lag for lag in case.scan.watched if rows.player_of(lag.column.tag) in players]
        tracked = tracked.model_copy(update={"lags": lags})
    changes = case.changes([tracked])
    if not changes:
        return updated(tracked)
    size = tracked.size or _size(case, changes)
    for n_days in (_HOLD_DAYS, 4 * _HOLD_DAYS):
        first = case.scan.first_row(n_days)
        lately = case.scan.measure([(one.lag, max(first, one.first_row)) for one in changes])
        sizes, errors = np.array([size_of(one, case.scan.reading.rows.known) for one in lately]).T
        if ((sizes >= _HOLD * size) & (sizes >= 2 * errors)).any():
            lasting = any(matters(case.scan.reading, one) for one in changes)
            if lasting:
                return _restated(case, tracked, changes)
            break
        if (size >= _CLEAR * errors).any():
            break
    if not case.scan.can_judge(case.scan.first_row(1)):
        return updated(tracked)
    return fading(
        tracked, case.moment, _HOLD_DAYS * case.reading.days.length, "Its effect is back to what it was."
    )


def _follow_movement(case: Case, tracked: Tracked) -> Tracked:
    """Nothing is wrong with the model, so after four weeks it is simply how the plant is run."""
    if _age(case, tracked) > _YOUNG_DAYS:
        return resolved(tracked, "It is now taken as the usual way of running.")
    return updated(tracked)
