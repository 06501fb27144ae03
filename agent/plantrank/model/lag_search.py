"""Times a column exactly, beside the other terms of a fit."""

from collections.abc import Iterator, Sequence

import numpy as np

from plantrank.model.encoding import Column
from plantrank.model.filters import shifted
from plantrank.model.lag_fit import LagFit, steadied
from plantrank.model.lag_scan import cost_of, time_constants
from plantrank.model.problem import Floats
from plantrank.model.signals import Lag

INTERVAL = 7.0  # χ²: 6 is 95% for a dead time and a time constant together, and the curve is not known either
_MOST_TRIED = 150

Cell = tuple[int, int]  # a dead time, and the place of a time constant


class Place:
    """The fit without its term at `idx`. Scores are in χ², given what a term gains there by `chance`."""

    def __init__(self, fit: LagFit, idx: int, chance: float) -> None:
        self._fit, self._chance = fit, chance
        self._others = np.delete(np.arange(len(fit.design)), fit.own(idx))
        self._inverse = np.linalg.inv(steadied(fit.gram[np.ix_(self._others, self._others)]))
        self._weights = self._inverse @ fit.sums[self._others]
        self._constants = time_constants(fit.signals.longest_delay)
        self._shapes: dict[tuple[Column, float], Floats] = {}

    def score(self, lag: Lag) -> float:
        fit, key = self._fit, (lag.column, lag.time_constant)
        if key not in self._shapes:
            self._shapes[key] = fit.shapes(lag)
        white = fit.whitener(fit.gated(shifted(self._shapes[key], lag.dead_time), lag))
        shared = (fit.design @ white.T)[self._others]
        sums = white @ fit.white_y - self._weights @ shared
        gain = sums @ np.linalg.solve(steadied(white @ white.T) - shared.T @ self._inverse @ shared, sums)
        # The term is there, so only the choice between delays is left to pay for.
        return float(gain / self._chance - cost_of(lag.delay, lag.time_constant) / 2)

    def timed(self, starts: Sequence[Lag], width: float = 0.0) -> tuple[Lag, float]:
        """The best delay near these of one column, and its score. Its interval has those within `width`."""
        first, signals = starts[0], self._fit.signals
        if first.column.tag in signals.timed or not signals.longest_delay:
            return first, self.score(first)

        def lag_at(cell: Cell) -> Lag:
            return first.model_copy(
                update={"dead_time": cell[0], "time_constant": float(self._constants[cell[1]])}
            )

        scores, searched = dict[Cell, float](), set[Cell]()
        cells = [(one.dead_time, int(np.abs(self._constants - one.time_constant).argmin())) for one in starts]
        while True:
            scores |= {cell: self.score(lag_at(cell)) for cell in dict.fromkeys(cells) if cell not in scores}
            best = max(scores, key=scores.__getitem__)
            likely = [cell for cell, score in scores.items() if score >= scores[best] - width]
            waiting = sorted(
                (cell for cell in likely if cell not in searched), key=lambda cell: lag_at(cell).delay
            )
            if not waiting or len(scores) > _MOST_TRIED:
                break
            # Past the best, the ends of the interval are what is sought.
            centres = [best] if best in waiting else [waiting[0], waiting[-1]]
            searched.update(centres)
            cells = [near for centre in centres for near in self._around(centre)]
        delays = [lag_at(cell).delay for cell in likely]
        margin = 0.5 + self._constants[best[1]] / 8  # no finer than the rows and the time constants
        ends = {"low": max(0.0, float(min(delays) - margin)), "high": float(max(delays) + margin)}
        return lag_at(best).model_copy(update=ends), scores[best]

    def _around(self, cell: Cell) -> Iterator[Cell]:
        """Dead time can also be traded for time constant, at the same delay."""
        (dead_time, place), constants = cell, self._constants
        leap = max(3, dead_time // 3)
        near = [(dead_time + rows, place) for rows in (-leap, -1, 1, leap)]
        for other in (
            other for other in (place - 3, place - 1, place + 1, place + 3) if 0 <= other < len(constants)
        ):
            traded = constants[place] - constants[other]
            near += [(dead_time, other), (dead_time + int(np.sign(traded) * np.ceil(abs(traded))), other)]
        longest = self._fit.signals.longest_delay
        return (cell for cell in near if cell[0] >= 0 and cell[0] + constants[cell[1]] <= longest)
