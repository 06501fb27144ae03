"""Tags that move after the KPI: its results, and the outputs of its controllers."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from plantrank.model.encoding import Column
from plantrank.model.filters import Whitener, shifted
from plantrank.model.lag_fit import LagFit
from plantrank.model.lag_scan import cost_of
from plantrank.model.problem import Floats

_LEAST_ECHO = 0.15  # the correlation of whitened rows; a weaker one tells the reader nothing
_LEAST_ANSWER = 0.2  # the same, for a driver to count as a controller's output
_LEAST_LIKENESS = 0.5  # the correlation of a follower with the KPI as it was
_COPY = 0.9  # the same: a late copy of the KPI predicts it a little, but does not drive it
_AFTER_OVER_BEFORE = 2.0  # in χ²
_OUTWEIGHS = 10.0  # what a follower takes from the KPI, over what it seems to give


@dataclass(frozen=True)
class _Echo:
    """How much of a series' surprises a tag repeats later."""

    rows: int
    share: float  # the squared correlation there
    share_before: float  # the largest where the tag is not later
    is_sure: bool


def find_followers(fit: LagFit) -> tuple[dict[str, int], list[str]]:
    """How many rows each follower comes after the KPI; and the drivers that answer it, in a control loop."""
    signals = fit.signals
    columns = [one for one in signals.x if one.state is None and one.tag not in signals.timed]
    if not (signals.longest_delay and columns):
        return {}, []
    whitener = Whitener.of(signals.y, 0.0)
    surprises = whitener(np.nan_to_num(signals.y - np.nanmean(signals.y)))
    place = {lag.column: idx for idx, lag in enumerate(fit.lags)}
    followers, loops = {}, []
    for column in columns:
        echo = _echo(fit, column, surprises, whitener)
        is_late = echo.is_sure and echo.share > _AFTER_OVER_BEFORE * echo.share_before
        likeness = _likeness(fit, column, echo.rows) if is_late else 0.0
        follows = likeness >= _LEAST_LIKENESS
        if column in place:
            answer = _echo(fit, column, fit.residual, _own_whitener(fit, column))
            gives = fit.gain(place[column]) / fit.squares
            is_driver = fit.surplus(place[column], fit.chance(place[column])) > 0
            follows &= not is_driver or likeness >= _COPY or _OUTWEIGHS * gives < min(answer.share, 0.2)
            if answer.is_sure and answer.share >= _LEAST_ANSWER**2 and not follows:
                loops.append(column.tag)
        if follows and column.tag not in signals.decided:
            followers[column.tag] = echo.rows
    return followers, loops


def _own_whitener(fit: LagFit, column: Column) -> Whitener:
    """A controller's output is smooth: only its own surprises show what it answers."""
    return Whitener.of(np.where(np.isnan(fit.signals.y), np.nan, fit.signals.raw(column)), 0.0)


def _echo(fit: LagFit, column: Column, surprises: Floats, whitener: Whitener) -> _Echo:
    longest, used = fit.signals.longest_delay, whitener.weights > 0
    moves = whitener.filtered(fit.signals.unit(column))
    # A few start-ups, in which everything jumps one after another, must not decide it.
    limit = 4 * moves[used].std()
    moves = np.where(used, np.clip(moves - moves[used].mean(), -limit, limit), 0.0)
    size = fft.next_fast_len(len(moves) + longest, real=True)
    sums = fft.irfft(fft.rfft(moves, size) * fft.rfft(surprises, size).conj(), size)
    shares = sums**2 / max(float(moves @ moves) * float(surprises @ surprises), np.finfo(float).tiny)
    rows = 1 + int(np.argmax(shares[1 : longest + 1]))
    far = shares[longest + 1 : -longest].max(initial=0)
    chi_square = shares[rows] * used.sum() - cost_of(rows)
    is_sure = chi_square > fit.bar and shares[rows] > max(2 * far, _LEAST_ECHO**2)
    return _Echo(rows, float(shares[rows]), float(max(shares[0], shares[-longest:].max())), bool(is_sure))


def _likeness(fit: LagFit, column: Column, rows: int) -> float:
    kpi, tag = shifted(fit.signals.y, rows), fit.signals.raw(column)
    known = ~np.isnan(kpi + tag)
    return float(abs(np.corrcoef(kpi[known], tag[known])[0, 1])) if known.sum() > 2 else 0.0
