"""Why a share moved: the tag's effect on the KPI changed, or the tag moves more or less than it did."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plantrank.findings.departure import MIN_HISTORY, Estimate, departure, onset
from plantrank.findings.reference import Reference, Stretch
from plantrank.findings.slopes import slope_blocks
from plantrank.model.folds import block_starts, within_blocks
from plantrank.model.problem import Floats

_MOST_CHANGES = 8


@dataclass(frozen=True)
class EffectChange:
    z: float
    added: Floats  # per row: what the change adds to the baseline's prediction
    share_change: float  # what that alone does to the player's share of the KPI's variance
    first_row: int  # about where it began


def changed_effects(
    reference: Reference, stretch: Stretch, least_z: float, suspects: Collection[str] = ()
) -> dict[str, EffectChange]:
    """The players on whose movements the residual of these judged rows now leans.

    The surest change is taken out before the next is sought, so that a linked tag is not blamed too.
    `suspects` go first, which keeps an open finding from wandering to their neighbours.
    """
    if len(reference.windows) < MIN_HISTORY:
        return {}
    directions, owners = reference.directions.at(stretch.x), reference.directions.players
    suspected = np.isin(owners, list(suspects))
    found: dict[int, tuple[float, int]] = {}
    residual = left = reference.fast_residual(stretch)
    slopes: NDArray[np.floating] = np.zeros(0)
    for _ in range(min(_MOST_CHANGES, len(owners))):
        blocks = slope_blocks(directions, left)
        test = departure(Estimate.of(blocks), reference.slope_history)
        sure = np.where(np.abs(test.z) >= least_z, np.abs(test.z), 0)
        sure[list(found)] = 0
        if not sure.any():
            break
        best = int(np.argmax(sure * suspected if (sure * suspected).any() else sure))
        found[best] = (float(sure[best]), _first_row(directions[:, best], left))
        chosen = directions[:, list(found)]
        slopes = np.linalg.lstsq(within_blocks(chosen), within_blocks(residual[:, None])[:, 0])[0]
        left = residual - chosen @ slopes
    changes = {}
    for player in dict.fromkeys(owners[list(found)]):
        own = owners[list(found)] == player
        picked = np.array(list(found))[own]
        added = (directions[:, picked] - reference.usual_directions[picked]) @ slopes[own]
        z, first_row = max(found[direction] for direction in picked)
        changes[player] = EffectChange(z, added, _share_change(reference, stretch, player, added), first_row)
    return changes


def _first_row(direction: Floats, residual: Floats) -> int:
    leaning = within_blocks(np.column_stack([direction, residual])).prod(axis=1)
    starts = block_starts(len(residual))
    return int(starts[onset(np.add.reduceat(leaning, starts), 0.0)])


def _share_change(reference: Reference, stretch: Stretch, player: str, added: Floats) -> float:
    own = [column.player == player for column in reference.columns]
    before = reference.model.parts(stretch.x)[:, own].sum(axis=1)
    return float(((before + added).var() - before.var()) / max(stretch.actual.var(), np.finfo(float).tiny))


def changed_movement(reference: Reference, stretch: Stretch) -> dict[str, float]:
    """Each player's z: above zero where it varies more within blocks than it used to."""
    test = departure(reference.movement(stretch), reference.movement_history)
    return dict(zip(reference.players, test.z.tolist(), strict=True))
