"""A changed effect as a reader is told of it: its share and its size, before and after."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from plantrank.analysis.effects import Bands, estimate, rounded
from plantrank.analysis.reading import Reading
from plantrank.analysis.shares import ranks
from plantrank.findings.effect_scan import Change, size_of
from plantrank.model.problem import Floats
from plantrank_reports.result import ChangedEffect, Move

_MATTERS = 0.1  # of the KPI's standard deviation
_MATTERS_SHARE = 0.05  # of its variance
_MATTERS_OF_EFFECT = 0.2
_INCREDIBLE = 2.5  # of the KPI's standard deviation: a reversal of all that moves the KPI is 2
_SHOWN = 0.7
_FEWEST_ROWS = 20
_GONE = 0.3  # an effect this small beside the other is as good as none
_CLEARER = 1.5  # for a pair of values other than the quartiles to be quoted

Standings = dict[str, tuple[float, int]]  # by player: its share and its rank


def matters(reading: Reading, change: Change) -> bool:
    """It moves the tag's share of the KPI's variation by five points, or would if it were not a reversal."""
    known, spread = reading.rows.known, reading.response.kpi_spread
    (size, error), before = size_of(change, known), reading.joint_part(change.tag)[known]
    share_change = max(abs((before + change.added[known]).var() - before.var()), size**2) / spread**2
    if size > _INCREDIBLE * max(spread, before.std()):
        return False  # a step of the KPI, laid on a slow tag that moved a little meanwhile
    # The tag must have moved enough since then to show it, too.
    shown = (
        change.added[known & (np.arange(len(known)) >= change.first_row)].std() >= _SHOWN * _MATTERS * spread
    )
    return bool(shown) and (
        size >= max(2 * error, _MATTERS * spread, _MATTERS_OF_EFFECT * before.std())
        and share_change >= _MATTERS_SHARE
    )


def shares_and_ranks(parts: dict[str, Floats], rest: float) -> Standings:
    variances = np.array([part.var() for part in parts.values()])
    shares = variances / max(variances.sum() + rest, np.finfo(float).tiny)
    return dict(zip(parts, zip(shares.tolist(), ranks(shares).tolist(), strict=True), strict=True))


def move_between(
    player: str,
    old: Standings,
    new: Standings,
    cause: Literal["effect", "movement"],
    effect: ChangedEffect | None = None,
) -> Move:
    (old_share, old_rank), (new_share, new_rank) = old[player], new[player]
    return Move(
        player=player,
        old_share=old_share,
        new_share=new_share,
        old_rank=old_rank,
        new_rank=new_rank,
        cause=cause,
        effect=effect,
    )


def by_player(reading: Reading, parts: dict[str, Floats]) -> dict[str, Floats]:
    summed = {player: np.zeros(len(reading.y)) for player in reading.rows.players}
    for tag, part in parts.items():
        player = reading.rows.player_of(tag)
        summed[player] = summed.get(player, 0) + part
    return summed


def effect_moves(reading: Reading, changes: Sequence[Change]) -> list[Move]:
    known, added = reading.rows.known, {change.tag: change.added for change in changes}
    before = by_player(reading, reading.parts)
    extra = by_player(reading, added)
    after = {player: part + extra.get(player, 0) for player, part in before.items()}
    earlier = reading.residual[: min(change.first_row for change in changes)]
    rest = float(np.nanvar(earlier if np.isfinite(earlier).sum() > 10 else reading.residual))
    old, new = (
        shares_and_ranks({player: part[known] for player, part in parts.items()}, rest)
        for parts in (before, after)
    )
    moves: dict[str, Move] = {}
    for change in changes:
        player = reading.rows.player_of(change.tag)
        moves.setdefault(player, move_between(player, old, new, "effect", _effect(reading, change)))
    return list(moves.values())


def _effect(reading: Reading, change: Change) -> ChangedEffect | None:
    known, values, state = (
        reading.rows.known,
        reading.rows.signals.lagged(change.lag),
        change.lag.column.state,
    )
    if state is None:
        seen = values[known & (np.arange(len(known)) >= change.first_row)]  # nothing is said beyond these
        within = known & (values >= seen.min()) & (values <= seen.max())
        bands = Bands.of_numbers(values, within if within.sum() >= _FEWEST_ROWS else known)
    else:
        bands = Bands([f"not {state}", state], [known & (values < 0.5), known & (values >= 0.5)])
    if len(bands.x) < 2 or not all(rows.any() for rows in bands.rows) or change.lag.column.name != change.tag:
        return None
    before, added = bands.means(reading.joint_part(change.tag)), bands.means(change.added)
    last = len(before) - 1
    pairs = [(last // 4, last - last // 4), (0, last // 2), (last // 2, last)]
    low, high = max(
        pairs, key=lambda pair: abs(added[pair[1]] - added[pair[0]]) * (_CLEARER if pair == pairs[0] else 1)
    )
    shapes = bands.means(change.shapes)
    amount, margin = change.amount(shapes[high] - shapes[low])
    was, part = float(before[high] - before[low]), reading.joint_part(change.tag)
    level = np.mean((reading.response.weights @ reading.design - part)[known])
    since = ~np.isnan(reading.residual) & (np.arange(len(known)) >= change.first_row)
    offset = (reading.residual - change.added)[since].mean() if since.any() else -change.added[known].mean()
    ends = [bands.x[low], bands.x[high]] if state else rounded([float(bands.x[low]), float(bands.x[high])])
    curves = {"x": bands.x, "y_before": (level + before).tolist()}
    curves["y_after"] = (level + before + added + offset).tolist()
    return ChangedEffect.model_validate(
        {"tag": change.tag, "how": _how(was, was + amount, margin), "low_x": ends[0], "high_x": ends[1]}
        | {"before": was, "after": estimate(was + amount, margin)}
        | ({} if state else curves)
    )


def _how(
    before: float, after: float, margin: float
) -> Literal["new", "lost", "reversed", "stronger", "weaker"]:
    if abs(before) < _GONE * abs(after):
        return "new"
    if abs(after) < max(_GONE * abs(before), min(margin, abs(before))):
        return "lost"
    return "reversed" if before * after < 0 else "stronger" if abs(after) > abs(before) else "weaker"
