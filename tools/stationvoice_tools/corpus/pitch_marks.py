"""Pitch marks for TD-PSOLA, found by normalised cross-correlation of neighbouring periods."""

from typing import NamedTuple

import numpy as np
import scipy.signal

from stationvoice.kernels.jit import kernel

_PITCH_HZ = (65, 450)
_TRACKED_HZ = 1200  # periods are clearest under this
_VOICED_MATCH = 0.6  # the least correlation of one period with the next
_QUIET = 0.01  # of the peak
_UNVOICED_SECONDS = 0.004  # between marks where there is no pitch


class Marks(NamedTuple):
    """Pitch marks: one for each glottal pulse, and evenly spaced where the speech is unvoiced."""

    places: np.ndarray  # int32 samples, ascending
    voiced: np.ndarray  # bool, for each mark


def pitch_marks(samples: np.ndarray, rate: int) -> Marks:
    """The pitch marks of mono `samples`, including the first and the last sample."""
    low = scipy.signal.sosfiltfilt(scipy.signal.butter(2, (50, _TRACKED_HZ), "band", fs=rate, output="sos"), samples)
    low = (low * np.sign((low**3).sum()) / (np.abs(low).max() + 1e-20)).astype(np.float32)  # pulses point upwards
    return Marks(*_find_marks(low, rate // _PITCH_HZ[1], rate // _PITCH_HZ[0], round(_UNVOICED_SECONDS * rate)))


@kernel
def _match(samples: np.ndarray, first: int, lag: int, length: int) -> float:
    """The normalised correlation, -1 to 1, of `length` samples from `first` with those `lag` later."""
    one, other = samples[first : first + length], samples[first + lag : first + lag + length]
    product, power = np.float32(0), np.float32(1e-12)
    for i in range(length):
        product += one[i] * other[i]
        power += one[i] * one[i] + other[i] * other[i]
    return float(2 * product / power)


@kernel
def _find_marks(low: np.ndarray, shortest: int, longest: int, even: int) -> tuple[np.ndarray, np.ndarray]:
    """Step through the low-passed signal period by period. The periods and the `even` step are in samples."""
    places, voiced = np.zeros(len(low) // min(shortest // 2, even) + 2, np.int32), np.zeros(len(low), np.bool_)
    count, at, period = 1, even, 0
    while at < len(low) - 1:
        found, best = 0, _VOICED_MATCH
        if longest <= at < len(low) - 3 * longest and low[at : at + longest].max() > _QUIET:
            for lag in range(shortest, longest):
                length = max(lag, longest // 2)
                match = _match(low, at - length // 2, lag, length) - 0.15 * lag / longest  # twice a period fits too
                if period:  # prefer to go on as before, and to stay on the pulses
                    match += 0.15 * (abs(lag - period) < 0.2 * period) + 0.05 * low[at + lag] / (abs(low[at]) + _QUIET)
                if match > best:
                    found, best = lag, match
        if found and not period:
            at += int(low[at : at + found].argmax())
        places[count], voiced[count] = at, found > 0 or period > 0
        count, at, period = count + 1, at + (found or even), found
    places[count] = len(low) - 1
    return places[: count + 1].copy(), voiced[: count + 1].copy()
