"""Checking a caller's samples, and converting their type and rate."""

import numpy as np
import soxr
from numpy.typing import ArrayLike

from stationvoice.errors import AudioError

RATES = range(1_000, 768_001)
MAX_CHANNELS = 64


def check_rate(rate: float) -> int:
    """The sample rate in whole hertz. Raises `AudioError` if it is out of range."""
    if not isinstance(rate, int | float | np.number) or not RATES.start <= rate < RATES.stop:
        raise AudioError(f"the sample rate must be {RATES.start} to {RATES.stop - 1} Hz, not {rate!r}")
    return round(rate)


def as_channels(samples: ArrayLike) -> np.ndarray:
    """[samples] or [samples, channels] -> [samples, channels], of the same type and without a copy."""
    array = np.asarray(samples)
    if array.dtype.kind != "f" and array.dtype not in (np.uint8, np.int8, np.int16, np.int32):
        raise AudioError(f"samples must be an array of floats, or of 8, 16 or 32-bit integers, not {array.dtype}")
    if array.ndim == 1:
        return array[:, None]
    if array.ndim != 2 or not 0 < array.shape[1] <= MAX_CHANNELS:
        raise AudioError(f"audio must be [samples] or [samples, 1 to {MAX_CHANNELS} channels], not {array.shape}")
    return array


def to_float(samples: np.ndarray) -> np.ndarray:
    """Convert floats or PCM integers to float32 with full scale at 1."""
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return samples.astype(np.float32, copy=False)
    half_range = 2 ** (8 * samples.itemsize - 1)
    return samples.astype(np.float32) / np.float32(half_range) - (samples.dtype.kind == "u")


class Resampler:
    """Resamples mono float32 that arrives in blocks of any length."""

    def __init__(self, source_rate: int, target_rate: int) -> None:
        self._stream = soxr.ResampleStream(source_rate, target_rate, 1) if source_rate != target_rate else None

    def push(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        """The resampled audio that is ready. `last` flushes the rest."""
        return samples if self._stream is None else self._stream.resample_chunk(samples, last=last)
