"""KPI shift: the KPI departs from what a model of the baseline predicts for these conditions."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from plantrank.findings.causes import changed_effects
from plantrank.findings.departure import MIN_HISTORY, Estimate, departure, onset, threshold
from plantrank.findings.reference import Reference, Stretch
from plantrank.findings.slopes import MIN_ROWS
from plantrank.model.folds import MIN_BLOCKS
from plantrank.model.problem import Floats
from plantrank_reports.result import Shift

_SPANS = (1 / 7, 1 / 2, 1)  # the window's last part: a large shift shows soon, and a small one in the end
_BUDGET = 0.15  # of the false alerts
_MATTERS_OF_ERROR, _MATTERS_OF_SPREAD = 0.3, 0.05  # of the model's typical error; of the KPI's own spread
_EFFECT_Z = 2.0


@dataclass(frozen=True)
class ShiftSignal:
    shift: Shift
    strength: float  # signed; its weakest condition, as a multiple of what raises a finding
    began: float  # as a fraction of the window's rows


def find_shift(
    reference: Reference, stretch: Stretch, span: timedelta, alerts_per_year: float
) -> ShiftSignal | None:
    """The surest shift that is still going on. None where too few recent rows can be judged."""
    usual = reference.baseline.judged_rows().residual
    strengths: list[float] = []
    changes: list[float] = []
    for part in _SPANS:
        wanted = max(MIN_ROWS, round(part * max(len(stretch.judged), reference.window_rows)))
        judged = stretch.take(slice(-wanted, None)).judged_rows()
        n_rows = len(judged.actual)
        if n_rows < max(MIN_ROWS, wanted / 2) or len(usual) < MIN_HISTORY * n_rows:
            continue
        least_z = threshold(_BUDGET * alerts_per_year, span * part, len(_SPANS))
        strength, change = _strength(reference, judged, usual, least_z)
        # A shift that the latest rows no longer show is over.
        still_on = np.clip(2 * changes[0] / change, 0, 1) if changes and change else 1.0
        strengths.append(strength * still_on)
        changes.append(change)
    if not strengths:
        return None
    judged = stretch.judged_rows()
    first = min(onset(judged.residual, 0.0), len(judged.actual) - MIN_BLOCKS)
    shift = Shift(
        actual=judged.actual[first:].mean(),
        expected=judged.expected[first:].mean(),
        judged=stretch.judged.mean(),
    )
    strength = float(max(strengths, key=abs))
    if strength * (shift.actual - shift.expected) < 0:
        strength = 0.0
    return ShiftSignal(shift, strength, stretch.fraction_at(first))


def _strength(reference: Reference, judged: Stretch, usual: Floats, least_z: float) -> tuple[float, float]:
    """The shift's signed strength and size. What a tag's changed effect accounts for is drift instead."""
    n_rows = len(judged.actual)
    history = _means(usual[len(usual) % n_rows :].reshape(-1, n_rows))
    matters = max(_MATTERS_OF_ERROR * usual.std(), _MATTERS_OF_SPREAD * reference.kpi_spread)

    def strength_of(residual: Floats) -> float:
        test = departure(_means(residual), history)
        return float(np.sign(test.z[0]) * min(abs(test.z[0]) / least_z, abs(test.change[0]) / matters))

    plain = strength_of(judged.residual)
    if abs(plain) >= 1:
        drift = [change.added for change in changed_effects(reference, judged, _EFFECT_Z).values()]
        left = strength_of(judged.residual - np.sum(drift, axis=0))
        plain = float(np.clip(left, min(0, plain), max(0, plain)))
    return plain, float(judged.residual.mean() - usual.mean())


def _means(residual: Floats) -> Estimate:
    """Of the last axis, cut into blocks."""
    blocks = [block.mean(axis=-1) for block in np.array_split(residual, MIN_BLOCKS, axis=-1)]
    return Estimate.of(np.stack(blocks, axis=-1)[..., None])
