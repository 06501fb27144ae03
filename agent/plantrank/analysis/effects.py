"""How the KPI moves with a player: what was observed, and how much of that is the player's own.

Both are means over the same rows of the window, so nothing is said of a value that the plant did not run at.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from plantrank.analysis.players import KpiRows
from plantrank.model.encoding import as_number, common_states
from plantrank.model.problem import Flags, Floats, is_state
from plantrank.model.response import ResponseModel
from plantrank.model.structure import Structure
from plantrank_reports.formats import numbers
from plantrank_reports.result import Effect, Estimate

_BANDS = 10
_MOST_STATES = 8
_LEAST_SHARE, _LEAST_ROWS = 0.02, 5  # of a band or a state that is quoted
_ALONE = 0.1  # of its variance: a variance inflation factor of 10
_POINTS = 300


@dataclass(frozen=True)
class Bands:
    """Sets of rows in which a tag had about one value, or one state."""

    x: list[float] | list[str]
    rows: list[Flags]

    @classmethod
    def of_numbers(cls, values: Floats, among: Flags) -> "Bands":
        """Of about equal size, lowest first. A value that many rows share is a band of its own."""
        among = among & ~np.isnan(values)
        n_bands = int(np.clip(among.sum() // (3 * _LEAST_ROWS), 2, _BANDS))
        band = np.full(len(values), -1)
        band[among] = (pd.Series(values[among]).rank().to_numpy() - 0.5) * n_bands // max(among.sum(), 1)
        rows = [inside for idx in range(n_bands) if _is_enough(inside := band == idx, among)]
        return cls([float(np.median(values[inside])) for inside in rows], rows)

    @classmethod
    def of_states(cls, states: pd.Series, y: Floats, among: Flags) -> "Bands":
        """In the order of the KPI's mean in them."""
        rows = {
            state: among & (as_number(states, state) == 1) for state in common_states(states)[:_MOST_STATES]
        }
        order = sorted(
            (one for one in rows if _is_enough(rows[one], among)), key=lambda one: y[rows[one]].mean()
        )
        return cls(order, [rows[state] for state in order])

    def means(self, values: Floats) -> Floats:
        """(bands,) of (rows,); or (bands, series) of (series, rows)."""
        used = np.any(self.rows, axis=0)
        weights = np.array(self.rows)[:, used]
        return weights / weights.sum(axis=1, keepdims=True) @ np.compress(used, values, axis=-1).T


def _is_enough(inside: Flags, among: Flags) -> bool:
    return bool(inside.sum() >= max(_LEAST_ROWS, _LEAST_SHARE * among.sum()))


def estimate(value: float, margin: float) -> Estimate:
    return Estimate(value=value, low=value - margin, high=value + margin)


def tag_values(rows: KpiRows, tag: str, shift: int) -> pd.Series:
    """Over the model's rows, as it was so many of them earlier. An angle is in degrees."""
    frame, names = rows.rows.frame, rows.rows.columns_of[tag]
    values = frame[names[0]] if len(names) == 1 else np.degrees(np.arctan2(*frame[names].T.to_numpy())) % 360
    return pd.Series(values, frame.index).shift(shift)


def effects_of(
    rows: KpiRows, structure: Structure, model: ResponseModel, players: Sequence[str]
) -> dict[str, Effect]:
    design = model.design(rows.signals)
    found = {player: _effect(rows, structure, model, design, player) for player in players}
    return {player: effect for player, effect in found.items() if effect}


def _effect(
    rows: KpiRows, structure: Structure, model: ResponseModel, design: Floats, player: str
) -> Effect | None:
    tags, y = rows.players[player], rows.signals.y
    lag = structure.lag_of(tags[0])
    shift = round(lag.delay) if lag else 0
    values = tag_values(rows, tags[0], shift)
    if is_state(values):
        bands, fields = Bands.of_states(values, y, rows.known), dict[str, Any]()
        ends = bands.rows[:1] + bands.rows[-1:]
    else:
        bands = Bands.of_numbers(values.to_numpy(), rows.known)
        ends, fields = _quartiles(values.to_numpy(), y, rows.known)
    if len(bands.x) < 2 or not ends:
        return None
    linked = {other for tag in tags for other in structure.linked_to(tag)} - set(tags)
    own_terms = model.own([*tags, *linked])
    low, high = Bands([], ends).means(design) * own_terms
    own, margin = model.amount(high - low)
    # A controller's output answers the KPI, so a fit can give its effect the wrong sign.
    can_tell = own_terms.any() and set(tags).isdisjoint(structure.loops)
    can_tell = can_tell and moves_alone(model, design[:, rows.known], [*tags, *linked])
    can_tell = can_tell and margin < max(abs(own), abs(y[ends[1]].mean() - y[ends[0]].mean()))
    observed = bands.means(y)
    fields |= {"y": observed.tolist()}
    if can_tell:
        used = np.any(bands.rows, axis=0)
        changes = (bands.means(design) - design[:, used].mean(axis=1)) * own_terms
        curve, margins = np.array([model.amount(change) for change in changes]).T
        # A KPI that was never seen means that the other tags cannot really be held equal.
        can_tell = np.ptp(curve) <= np.ptp(y[used])
        curve += y[used].mean()
    if can_tell and not linked:
        fields |= {
            "y": curve.tolist(),
            "y_low": (curve - margins).tolist(),
            "y_high": (curve + margins).tolist(),
        }
    fields["linked_own" if linked else "own"] = estimate(own, margin) if can_tell else None
    return Effect(
        tag=tags[0],
        shifted=shift * rows.rows.stride,
        x=bands.x,
        observed=observed.tolist(),
        rows=[int(inside.sum()) for inside in bands.rows],
        together=bool(linked),
        **fields,
    )


def moves_alone(model: ResponseModel, design: Floats, tags: Sequence[str]) -> bool:
    """Whether the other tags leave these any movement of their own.

    If not, effects can be huge and cancel.
    """
    own, sample = model.own(tags), design[:, :: max(1, design.shape[1] // 3000)]
    part = model.weights[own] @ sample[own]
    others = np.vstack([sample[0], model.parts(sample)[~np.isin(model.terms.tags, tags)]])
    left = part - np.linalg.lstsq(others.T, part)[0] @ others
    return bool(left.var() >= _ALONE * part.var())


def _quartiles(values: Floats, y: Floats, known: Flags) -> tuple[list[Flags], dict[str, Any]]:
    """The rows up to and from two round numbers near the quartiles, and what is quoted of them."""
    known = known & ~np.isnan(values)
    if not known.any():
        return [], {}
    for tail in (0.25, 0.1, _LEAST_SHARE):  # further out where the tag mostly stands still
        exact = np.quantile(values[known], [tail, 1 - tail], method="nearest").tolist()
        for digits in range(3, 9):
            low_x, high_x = rounded(exact, digits)
            ends = [known & (values <= low_x), known & (values >= high_x)]
            if low_x < high_x and all(
                _is_enough(rows, known) and rows.sum() >= tail * known.sum() / 2 for rows in ends
            ):
                sample = np.random.default_rng(0).permutation(np.flatnonzero(known))[:_POINTS]
                points = [(float(f"{values[row]:.5g}"), float(f"{y[row]:.5g}")) for row in np.sort(sample)]
                levels = {"low_y": y[ends[0]].mean(), "high_y": y[ends[1]].mean()}
                return ends, {"low_x": low_x, "high_x": high_x, "points": points} | levels
    return [], {}


def rounded(values: Sequence[float], digits: int = 3) -> list[float]:
    """To what a reader is shown of them."""
    return [float(text.replace(",", "")) for text in numbers(values, digits)]
