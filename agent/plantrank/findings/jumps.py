"""A tag that jumped and stayed, more abruptly than it ever did, like a setpoint that was moved.

Daily means would hide that for days, since tags also wander as far.
"""

from datetime import datetime

import numpy as np
import pandas as pd

from plantrank.analysis.reading import Reading
from plantrank.model.filters import Whitener, filled, moving_mean
from plantrank.model.problem import Floats

_BEYOND_RECORD = 1.15  # times the surest earlier jump
_UNUSUAL = 4.5  # standard deviations
_FEWEST_DAYS = 7
_MISFIT = 1e-4  # of the tag's variance


def tag_jump(reading: Reading, tag: str, n_days: int) -> datetime | None:
    """When the effect arrived of such a jump in the last days."""
    assert reading.structure and reading.rows.pace
    lag, day = reading.structure.lag_of(tag), max(1, reading.days.length // reading.rows.pace)
    if lag is None or lag.column.state is not None:
        return None
    values, first = reading.rows.signals.raw(lag.column), int(reading.days.starts[-n_days]) - round(lag.delay)
    stop = int(np.flatnonzero(reading.rows.known)[-1] - lag.dead_time - reading.days.counts[-1] // 2) + 1
    if first < _FEWEST_DAYS * day or stop <= first or pd.Series(values[:first]).nunique() < 2:
        return None
    row = first + int(np.argmax(_step_scores(values, day, first, day)[0][first:stop]))
    # Earlier jumps are seen for only as long as this one has been.
    scores, spread = _step_scores(values, day, first, min(day, len(values) - row))
    if scores[row] <= max(_BEYOND_RECORD * scores[day : first - day // 2].max(), _UNUSUAL * spread):
        return None
    return reading.rows.times[row + lag.dead_time].to_pydatetime()


def _step_scores(values: Floats, day: int, n_usual: int, horizon: int) -> tuple[Floats, float]:
    """Per row: how surely a step begins there, times the part of it that lasts. And their usual scale."""
    rows = np.arange(len(values))
    swing = pd.Series(values - moving_mean(values, day))[:n_usual].groupby(rows[:n_usual] % day).mean()
    left = values - swing.fillna(0).to_numpy()[rows % day]
    left -= np.nanmean(left[:n_usual])
    memory = Whitener.of(left[:n_usual], _MISFIT * float(np.nanvar(left[:n_usual])), slow=True).memory
    # No row is an outlier here: those are what is sought.
    whitener, lead = Whitener.given(memory, left, np.inf), len(memory.coefficients) + 1
    step = Whitener(memory, np.ones(lead + horizon))(np.repeat([0.0, 1.0], [lead, horizon]))[lead:]
    sums, squares = (
        np.correlate(np.r_[series, np.zeros(horizon - 1)], shape, "valid")
        for series, shape in ((whitener(np.nan_to_num(left)), step), (whitener.weights, step**2))
    )
    held, squares = pd.Series(filled(left)), np.maximum(squares, 1e-9)
    lasting = held[::-1].rolling(horizon, 1).mean()[::-1] - held.rolling(day, 1).mean().shift(fill_value=0)
    scores = np.minimum(np.abs(sums), np.maximum(lasting.to_numpy() * np.sign(sums), 0) * squares) / np.sqrt(
        squares
    )
    return scores, float(np.sqrt(np.mean((sums**2 / squares)[:n_usual])))
