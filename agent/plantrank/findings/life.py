"""The life of a KPI shift or a drift: new once, then open, then resolved.

Successive windows overlap, so a signal hovers around any threshold for days. A finding is therefore
raised at strength 1, lasts while the strength stays above `HOLD`, and is resolved only when it has
stayed below that for half a window of running time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256

import pandas as pd
from pydantic import BaseModel

from plantrank.findings.departure import HOLD
from plantrank.findings.drift import Mover
from plantrank.findings.shift import ShiftSignal
from plantrank.findings.wording import Wording, Words
from plantrank_reports.result import Finding, FindingKind, Period

_QUIET = 0.5  # of a window
_SAME_CAUSE = 2  # windows: a player that drifts this soon after a finding joins it


class Tracked(BaseModel):
    """A finding that is not yet resolved, as it was last shown."""

    finding: Finding
    quiet: timedelta = timedelta(0)
    spans: dict[str, Period] = {}  # of an instrument finding: each tag's latest fault


@dataclass(frozen=True)
class Moment:
    """The window being judged."""

    kpi: str
    window: Period
    ran_for: timedelta  # since the previous window's end, stops left out
    wording: Wording

    def new(self, kind: FindingKind, tags: list[str], words: Words, **facts: object) -> Tracked:
        # An instrument finding is one of several that a window can raise; the others are one of a kind.
        which = sorted(tags) if kind == "instrument" else ""
        identity = f"{self.kpi}\n{kind}\n{self.window.end.isoformat()}\n{which}"
        fields = {"id": sha256(identity.encode()).hexdigest()[:8], "raised": self.window.end, **facts}
        return Tracked(
            finding=Finding.model_validate(
                {"kind": kind, "tags": tags, "state": "new", **words.fields, **fields}
            )
        )


def updated(tracked: Tracked, words: Words | None = None, **facts: object) -> Tracked:
    changes = {"state": "open", **(words.fields if words else {}), **facts}
    return tracked.model_copy(update={"finding": tracked.finding.model_copy(update=changes)})


def resolved(tracked: Tracked, why: str) -> Tracked:
    return updated(tracked, Words(tracked.finding.headline, why, ""), state="resolved")


def _fading(tracked: Tracked, moment: Moment, why: str) -> Tracked:
    quiet = tracked.quiet + moment.ran_for
    if moment.ran_for and quiet >= _QUIET * (moment.window.end - moment.window.start):
        return resolved(tracked, why)
    return Tracked(finding=updated(tracked).finding, quiet=quiet)


def _time_at(times: pd.Index, fraction: float) -> datetime:
    return times[min(len(times) - 1, round(fraction * len(times)))].to_pydatetime()


def follow_shift(
    known: list[Tracked], signal: ShiftSignal | None, times: pd.Index, moment: Moment
) -> list[Tracked]:
    """`signal` is None where the window could not be judged, which resolves nothing."""
    if signal is None:
        return [updated(tracked) for tracked in known]
    followed, continues = [], False
    for tracked in known:
        before, began = tracked.finding.shift, tracked.finding.began
        way = 1 if before and before.actual > before.expected else -1
        if way * signal.strength >= HOLD:
            words = moment.wording.shift(signal.shift, began)
            followed.append(Tracked(finding=updated(tracked, words, shift=signal.shift).finding))
            continues = True
        elif way * signal.strength <= -1:
            followed.append(resolved(tracked, "It has since moved the other way."))
        else:
            followed.append(_fading(tracked, moment, "It is back to what the baseline predicts."))
    if abs(signal.strength) >= 1 and not continues:
        began = _time_at(times, signal.began)
        words = moment.wording.shift(signal.shift, began)
        followed.append(
            moment.new("kpi_shift", [moment.wording.target], words, shift=signal.shift, began=began)
        )
    return followed


def follow_drift(
    known: list[Tracked],
    movers: dict[str, Mover] | None,
    times: pd.Index,
    moment: Moment,
    watched: Callable[[str], bool],
) -> list[Tracked]:
    """`movers` is None where the window could not be judged, and lacks the players that could not be."""
    if movers is None:
        return [updated(tracked) for tracked in known]
    named = {player for tracked in known for player in tracked.finding.tags}
    fresh = [mover for player, mover in movers.items() if mover.strength >= 1 and player not in named]
    followed = []
    for tracked in known:
        age = moment.window.end - (tracked.finding.raised or moment.window.end)
        joins = age <= _SAME_CAUSE * (moment.window.end - moment.window.start)
        followed.append(_follow_one_drift(tracked, movers, fresh if joins else [], moment, watched))
        fresh = [] if joins else fresh
    if fresh:
        fresh.sort(key=lambda mover: -mover.strength)
        moves, began = [mover.move for mover in fresh], _time_at(times, fresh[0].began)
        words = moment.wording.drift(moves, began)
        followed.append(
            moment.new("ranking_drift", [move.player for move in moves], words, moves=moves, began=began)
        )
    return followed


def _follow_one_drift(
    tracked: Tracked,
    movers: dict[str, Mover],
    joining: list[Mover],
    moment: Moment,
    watched: Callable[[str], bool],
) -> Tracked:
    players = [player for player in tracked.finding.tags if watched(player)]
    held = {
        player: movers[player].move
        for player in players
        if player in movers and movers[player].strength >= HOLD
    }
    if held or joining:
        # A player keeps the cause that raised it: on a weak day the evidence for it may not show.
        moves = [
            held[move.player].model_copy(update={"cause": move.cause})
            if move.player in held and move.cause != "unclear"
            else held.get(move.player, move)
            for move in tracked.finding.moves
        ] + [mover.move for mover in joining]
        words = moment.wording.drift(moves, tracked.finding.began)
        return Tracked(
            finding=updated(tracked, words, moves=moves, tags=[move.player for move in moves]).finding
        )
    if not players:
        return resolved(tracked, "It is no longer among this KPI's tags.")
    if any(player not in movers for player in players):
        return updated(tracked)
    return _fading(tracked, moment, "The shares are back within their usual range.")
