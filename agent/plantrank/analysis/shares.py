"""One window's shares with their per-block values: all that the drift test keeps of a measurement."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from plantrank.model.problem import Floats, Indices


class Shares(BaseModel):
    players: list[str]
    values: list[float]
    blocks: list[list[float]]  # (blocks, players), scored after subtracting each block's mean
    r2: float

    @classmethod
    def of(cls, players: Sequence[str], values: Floats, blocks: Floats, r2: float) -> "Shares":
        return cls(players=list(players), values=values.tolist(), blocks=blocks.round(5).tolist(), r2=r2)

    def values_for(self, players: Sequence[str]) -> Floats:
        """NaN for a player that this window did not have."""
        return self.pick(np.array(self.values), players)

    def blocks_of(self, player: str) -> Floats:
        idx = self.players.index(player)
        return np.array([block[idx] for block in self.blocks])

    def pick(self, values: Floats, players: Sequence[str]) -> Floats:
        position = {player: idx for idx, player in enumerate(self.players)}
        return np.append(values, np.nan)[[position.get(player, -1) for player in players]]


def usual_shares(windows: Sequence[Shares], players: Sequence[str]) -> tuple[Floats, Floats]:
    """Each player's mean and standard deviation over the windows that had it; NaN where none did."""
    values = np.ma.masked_invalid([window.values_for(players) for window in windows])
    return values.mean(axis=0).filled(np.nan), values.std(axis=0).filled(np.nan)


def ranks(values: Floats) -> Indices:
    """1 for the largest. Equal values keep their order, and NaN comes last."""
    return np.argsort(np.argsort(-values, kind="stable")) + 1


def kendall_tau(before: Floats, after: Floats) -> float | None:
    one, other = (np.sign(values[:, None] - values) for values in (before, after))
    untied = np.sqrt(np.abs(one).sum() * np.abs(other).sum())
    return float((one * other).sum() / untied) if untied else None


def ndcg(before: Floats, after: Floats) -> float | None:
    """How much of the earlier importance the new order keeps near its top: the cloud vendors' score."""
    gain = np.maximum(before, 0)
    best = (gain / np.log2(ranks(before) + 1)).sum()
    return float((gain / np.log2(ranks(after) + 1)).sum() / best) if best else None
