"""Tries every dead time at once, by FFT: how much of a whitened residual would a lagged series explain?

Every gain is a drop in the sum of squares.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import fft

from plantrank.model.filters import Whitener, retention
from plantrank.model.problem import Floats

TIME_CONSTANTS = (
    0.0,
    0.5,
    1.0,
    1.5,
    2.0,
    2.5,
    3.0,
    4.0,
    5.0,
    6.0,
    7.0,
    8.0,
    10.0,
    12.0,
    14.0,
    16.0,
    20.0,
    24.0,
    32.0,
)
COARSE = (0.0, 2.0, 6.0, 16.0)
_CELLS_AT_ONCE = 2**21


def time_constants(longest_delay: int, choices: Sequence[float] = TIME_CONSTANTS) -> Floats:
    """Where delays can be very long, so can the time constants."""
    longer = [length for length in 32 * 2.0 ** np.arange(1, 12) if length <= longest_delay / 4]
    return np.array([*(one for one in choices if one <= longest_delay), *longer])


def cost_of(delay: Any, time_constant: Any = 0.0) -> Any:
    """The χ² that a delay must earn, since there are so many to choose from."""
    return 3 * np.log1p(delay) + 2 * (time_constant > 0)


def delay_cost(constants: Floats, longest_delay: int) -> Floats:
    """(time constants, dead times)"""
    delays = constants[:, None] + np.arange(longest_delay + 1)
    return np.where(delays <= longest_delay, cost_of(delays, constants[:, None]), np.inf)


class Survey:
    """A rough look at many series, each straight and folded into a V."""

    def __init__(self, series: Floats, whitener: Whitener, longest_delay: int) -> None:
        self.constants, self._longest = time_constants(longest_delay, COARSE), longest_delay
        self._weights, self._reach = whitener.weights, longest_delay + int(4 * self.constants[-1])
        self._size = fft.next_fast_len(series.shape[1] + self._reach, real=True)
        used = whitener.weights > 0
        turn = np.exp(-2j * np.pi * np.fft.rfftfreq(self._size))
        kept = np.array([retention(one) for one in self.constants])[:, None]
        passed = (np.abs((1 - kept) / (1 - kept * turn)) ** 2).T.astype(np.float32)
        self._spectra, norms = [], []
        for part in np.array_split(series, -(-series.size // _CELLS_AT_ONCE)):
            line = part - part[:, used].mean(axis=1, keepdims=True)
            line /= np.maximum(np.abs(line).max(axis=1, keepdims=True), np.finfo(float).tiny)
            both = whitener.filtered(np.stack([line, np.abs(line)])).astype(np.float32)
            both -= both[..., used].mean(axis=-1, keepdims=True)
            # So that the gains of the two add up.
            overlap = (both[0] * both[1]).sum(axis=1) / np.maximum((both[0] ** 2).sum(axis=1), 1e-20)
            both[1] -= overlap[:, None] * both[0]
            self._spectra.append(fft.rfft(both, self._size).conj())
            norms.append(np.abs(self._spectra[-1]) ** 2 @ passed * 2 / self._size * used.mean())
        self._norms = np.concatenate(norms, axis=1).transpose(2, 0, 1)[..., None] + 1e-9
        lags = np.arange(self._reach + 1)
        self._fading = fft.rfft((1 - kept) * kept**lags, 2 * len(lags)).conj()

    def gains(self, residual: Floats) -> Floats:
        """(series, time constants, dead times)"""
        spectrum = fft.rfft((residual * self._weights).astype(np.float32), self._size)
        sums = np.concatenate(
            [fft.irfft(part * spectrum, self._size)[..., : self._reach + 1] for part in self._spectra], axis=1
        )
        # Smoothing a series smooths its sums along the lags.
        faded = fft.irfft(fft.rfft(sums, 2 * sums.shape[-1]) * self._fading[:, None, None])
        return (faded[..., : self._longest + 1] ** 2 / self._norms).sum(axis=1).transpose(1, 0, 2)


def chance_gain(series: Floats, residual: Floats, whitener: Whitener, nearest: int) -> float:
    """What a series typically gains by chance, from copies of it shifted at least `nearest` rows.

    Or, where that is more, from how large the residual is just when the series moves.
    """
    moves = whitener(series)
    used = whitener.weights > 0
    moves = np.where(used, moves - moves[used].mean(), 0)[used]
    left, norm = residual[used], float(moves @ moves) + np.finfo(float).tiny
    typical = max(float(left @ left) / len(left), float(moves**2 @ left**2) / norm)
    nearest = min(nearest + 1, len(left) // 4)
    far = fft.irfft(fft.rfft(moves).conj() * fft.rfft(left), len(left))[nearest:-nearest] ** 2 / norm
    if len(far) < 10:
        return typical
    return max(typical, float(far.mean()), float(far.max()) / (2 * np.log(len(far)) + 2))
