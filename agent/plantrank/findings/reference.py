"""What the baseline says the KPI should be, and what is left over in any stretch of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from plantrank.findings.departure import Estimate
from plantrank.findings.slopes import Directions, FastModel, movement_blocks, slope_blocks
from plantrank.model.encoding import as_numbers, numeric_columns
from plantrank.model.kpi_model import KpiModel, fit_kpi_model
from plantrank.model.problem import Flags, Floats
from plantrank.table.arrays import only_rises

TIME_OF_DAY = "(time of day)"  # a player of this model alone: a daily cycle is no shift, and no tag's doing
_HOUR_COLUMNS = (f"{TIME_OF_DAY} sine", f"{TIME_OF_DAY} cosine")
_MARGIN = 0.1  # of a column's range in the baseline: conditions this near it still count as covered
_INFLUENTIAL = 0.1  # of the KPI's standard deviation
_SAMPLE_ROWS = 5000
_STILL = 0.01  # of a column's standard deviation: less movement than this is as good as none


@dataclass(frozen=True)
class Stretch:
    """Rows in time order, as the baseline's model sees them."""

    times: pd.Index
    x: Floats
    actual: Floats
    expected: Floats
    judged: Flags  # the baseline covers this row's conditions

    @property
    def residual(self) -> Floats:
        return self.actual - self.expected

    def take(self, rows: slice | Flags) -> "Stretch":
        return Stretch(
            self.times[rows], self.x[rows], self.actual[rows], self.expected[rows], self.judged[rows]
        )

    def judged_rows(self) -> "Stretch":
        return self.take(self.judged)

    def fraction_at(self, judged_row: int) -> float:
        """How far into all the rows this one of the judged rows lies."""
        return float(np.flatnonzero(self.judged)[judged_row] / len(self.judged))


class Reference:
    """A model of the baseline. `windows` are positions of its rows, and do not overlap."""

    def __init__(
        self, frame: pd.DataFrame, y: Floats, players: Mapping[str, Sequence[str]], windows: Sequence[slice]
    ) -> None:
        frame, players = _with_hours(frame), {**players, TIME_OF_DAY: _HOUR_COLUMNS}
        counters = [tag for tag in frame.select_dtypes("number") if only_rises(frame[tag].to_numpy(float))]
        # Every later row of a counter would lie outside the baseline.
        self.columns = [column for column in numeric_columns(frame, players) if column.name not in counters]
        x = as_numbers(frame, self.columns)
        self.model: KpiModel = fit_kpi_model(x, y)
        self.kpi_spread = float(y.std())
        self.players = list(dict.fromkeys(column.player for column in self.columns))
        sample = x[np.random.default_rng(0).permutation(len(x))[:_SAMPLE_ROWS]]
        self._influence = self.model.parts(sample).std(axis=0)
        self._influential = self._influence >= _INFLUENTIAL * self.kpi_spread
        self.directions = Directions(self.model, self.columns, self._influential)
        self.usual_directions = self.directions.at(sample).mean(axis=0)
        self.baseline = Stretch(frame.index, x, y, self.model.held_out, self._covers(x))
        self.windows = windows
        self.window_rows = int(np.median([rows.stop - rows.start for rows in windows] or len(x)))

    def see(self, frame: pd.DataFrame, y: Floats) -> Stretch:
        x = as_numbers(_with_hours(frame), self.columns)
        return Stretch(frame.index, x, y, self.model.predict(x), self._covers(x))

    def fast_residual(self, stretch: Stretch) -> Floats:
        return self._fast_model.residual(stretch.x, stretch.actual)

    @cached_property
    def _fast_model(self) -> FastModel:
        return FastModel(self.model, self.baseline.x, self.baseline.actual, self._influence)

    @cached_property
    def slope_history(self) -> Estimate:
        """How the residual leaned on each direction in each of the baseline's windows."""
        windows = [self.baseline.take(rows).judged_rows() for rows in self.windows]
        return Estimate.stack(
            [
                Estimate.of(slope_blocks(self.directions.at(window.x), self.fast_residual(window)))
                for window in windows
            ]
        )

    @cached_property
    def movement_history(self) -> Estimate:
        return Estimate.stack([self.movement(self.baseline.take(rows)) for rows in self.windows])

    def movement(self, stretch: Stretch) -> Estimate:
        """The logarithm of how much each player varies within blocks."""
        owns = np.array([[column.player == player for player in self.players] for column in self.columns])
        moved = Estimate.of(movement_blocks(self.model.curves.scaled(stretch.x)) @ owns)
        lifted = moved.mean + _STILL
        return moved.rescaled(np.log(lifted), 1 / lifted)

    def _covers(self, x: Floats) -> Flags:
        curves = self.model.curves
        margin = _MARGIN * (curves.high - curves.low)
        inside = (x >= curves.low - margin) & (x <= curves.high + margin)
        return np.asarray(inside[:, self._influential].all(axis=1))


def _with_hours(frame: pd.DataFrame) -> pd.DataFrame:
    angle = (frame.index.hour + frame.index.minute / 60).to_numpy() * np.pi / 12
    return pd.concat(
        [frame, pd.DataFrame(np.column_stack([np.sin(angle), np.cos(angle)]), frame.index, _HOUR_COLUMNS)],
        axis=1,
    )
