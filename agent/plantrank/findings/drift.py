"""Ranking drift: a player's share moved by enough to matter, and not by chance.

Chance is ruled out by `departure`, on the player's effect, movement or share. A share also moves when
others do, so a player is named for a cause of its own wherever one can be found.
"""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass
from datetime import timedelta
from typing import Literal

import numpy as np

from plantrank.analysis.shares import Shares, ranks, usual_shares
from plantrank.findings.causes import EffectChange, changed_effects, changed_movement
from plantrank.findings.departure import HOLD, MIN_HISTORY, Estimate, departure, onset, threshold
from plantrank.findings.reference import Reference, Stretch
from plantrank_reports.result import Move

MATTERS = 0.05  # of the KPI's variation
# Of the false alerts. With the shift's they come to under a third, since slow tags fatten the tails.
_EFFECT_BUDGET, _SHARE_BUDGET = 0.12, 0.01
_MOVEMENT_Z = 3.0
_FLOOR = 0.02  # keeps the square root from magnifying noise around zero


@dataclass(frozen=True)
class Mover:
    move: Move
    strength: float  # its weakest condition, as a multiple of what raises a finding
    began: float  # as a fraction of the window's rows


@dataclass(frozen=True)
class DriftTest:
    history: Sequence[Shares]  # the baseline's windows
    usual: Sequence[Shares]  # whose mean is the old ranking: those windows, or the baseline measured whole
    reference: Reference
    span: timedelta
    alerts_per_year: float

    def movers(
        self, now: Shares, stretch: Stretch, *, faulty: Collection[str], upset: bool, named: Collection[str]
    ) -> dict[str, Mover]:
        """Every player that can be tested, with the strength of the case that it drifted.

        `upset` says that something else changed, which moves all shares: then a cause is required.
        `named` are the players of open findings.
        """
        players = now.players
        old, new = usual_shares(self.usual, players)[0], np.array(now.values)
        old_ranks, new_ranks = ranks(old), ranks(new)
        history = Estimate.stack([_steadied(window, players) for window in self.history])
        share = departure(_steadied(now, players), history)
        share_z = threshold(_SHARE_BUDGET * self.alerts_per_year, self.span, len(players))
        effect_z = threshold(_EFFECT_BUDGET * self.alerts_per_year, self.span, len(players))
        effects = changed_effects(self.reference, stretch.judged_rows(), HOLD * effect_z, named)
        movement = changed_movement(self.reference, stretch)

        movers = {}
        for idx, player in enumerate(players):
            if player in faulty or np.isnan(old[idx]) or len(self._windows_with(player)) < MIN_HISTORY:
                continue
            size, way = abs(new[idx] - old[idx]) / MATTERS, np.sign(new[idx] - old[idx])
            by_effect = min(size, _effect_strength(effects.get(player), way, effect_z))
            # Where the tag's movement surely changed, its share need only lean the same way.
            leans, moves = way * share.z[idx] / share_z, way * movement.get(player, 0)
            by_share = min(size, max(leans, min(leans / HOLD, moves / share_z)))
            move = Move(
                player=player,
                cause=_cause(by_effect, moves),
                old_share=old[idx],
                new_share=new[idx],
                old_rank=old_ranks[idx],
                new_rank=new_ranks[idx],
            )
            by_slope = move.cause == "effect"
            began = stretch.fraction_at(effects[player].first_row) if by_slope else self._onset(now, player)
            movers[player] = Mover(move, float(max(by_effect, by_share)), began)
        return _without_bystanders(movers, upset or self._players_changed(now))

    def _windows_with(self, player: str) -> list[Shares]:
        return [window for window in self.history if player in window.players]

    def _players_changed(self, now: Shares) -> bool:
        """A player that matters is on one side only: a tag was added, removed or left out."""
        everyone = list(dict.fromkeys(player for window in (now, *self.history) for player in window.players))
        old, new = usual_shares(self.history, everyone)[0], now.values_for(everyone)
        seen = np.isfinite([window.values_for(everyone) for window in self.history]).mean(axis=0)
        return bool(((np.isnan(new) & (old >= MATTERS)) | ((seen < 0.5) & (new >= MATTERS))).any())

    def _onset(self, now: Shares, player: str) -> float:
        normal = np.mean([window.blocks_of(player).mean() for window in self._windows_with(player)])
        return onset(now.blocks_of(player), float(normal)) / len(now.blocks)


def _steadied(shares: Shares, players: Sequence[str]) -> Estimate:
    """On a square-root scale, where large and small shares are about equally noisy."""
    plain = Estimate.of(np.array(shares.blocks))
    root = np.sqrt(np.maximum(plain.mean, 0) + _FLOOR)
    return Estimate(*(shares.pick(part, players) for part in astuple(plain.rescaled(root, 0.5 / root))))


def _cause(effect_strength: float, movement_z: float) -> Literal["effect", "movement", "unclear"]:
    if effect_strength >= HOLD:
        return "effect"
    return "movement" if movement_z >= _MOVEMENT_Z else "unclear"


def _effect_strength(change: EffectChange | None, way: float, least_z: float) -> float:
    return min(change.z / least_z, way * change.share_change / MATTERS) if change else 0.0


def _without_bystanders(movers: dict[str, Mover], upset: bool) -> dict[str, Mover]:
    """A player with no cause of its own can keep a finding open. It raises one only if no other could."""
    if not upset and not any(m.strength >= HOLD and m.move.cause != "unclear" for m in movers.values()):
        return movers
    return {
        player: Mover(mover.move, min(mover.strength, HOLD), mover.began)
        if mover.move.cause == "unclear"
        else mover
        for player, mover in movers.items()
    }
