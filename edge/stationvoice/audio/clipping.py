"""Clipping, defined once: samples that sit exactly at a signal's highest or lowest value.

That holds at any gain, so it also finds a recording that was clipped first and turned down afterwards.
"""

import numpy as np

_MAX_SAMPLE = 2.0**31  # floats on a 32-bit integer scale are still audio, and their energies still fit float32
_FULL_SCALE = 0.99  # an audio server's resampler leaves clipped samples near full scale, not at it
_LEAST_LIVE_PEAK = 0.01  # a fainter signal has so few levels that many of its samples are at its peak


def peaks_of(parts: np.ndarray) -> np.ndarray:
    """[parts, samples] -> [parts, 2, 2]: for the upper and the lower side, the peak's size and the samples at it."""
    sides = np.stack([parts, -parts], axis=1)
    sizes = sides.max(axis=2)
    return np.stack([sizes, (sides == sizes[..., None]).sum(axis=2) * (sizes > 0)], axis=2)


def merge_peaks(peaks: np.ndarray) -> np.ndarray:
    """The `peaks_of` consecutive parts -> [2, 2], those of the whole."""
    sizes = peaks[..., 0].max(axis=0)
    return np.stack([sizes, (peaks[..., 1] * (peaks[..., 0] == sizes)).sum(axis=0)], axis=1)


def clipped_samples(peaks: np.ndarray) -> float:
    """How many samples are clipped, from the `peaks_of` a signal's parts. Any signal has a few: its peaks."""
    return float(merge_peaks(peaks)[:, 1].sum())


def live_peaks(parts: np.ndarray) -> np.ndarray:
    """The `peaks_of` audio from a device, whose full scale is known."""
    return peaks_of(parts.clip(-_FULL_SCALE, _FULL_SCALE))


def live_clipped_share(peaks: np.ndarray, samples: int) -> float:
    """The share of so many samples that is clipped, from their `live_peaks`."""
    return max(0.0, clipped_samples(peaks) - 2) / samples if peaks[..., 0].max() >= _LEAST_LIVE_PEAK else 0.0


class PeakMeter:
    """The peaks of a signal that arrives in blocks."""

    def __init__(self) -> None:
        self._peaks = np.array([[[-np.inf, 0], [-np.inf, 0]]])

    def add(self, samples: np.ndarray) -> bool:
        """Take float32 [samples]. False if some sample is NaN, infinite or absurdly large."""
        peaks = peaks_of(samples[None])
        if not (np.abs(peaks[..., 0]) <= _MAX_SAMPLE).all():
            return False
        self._peaks = merge_peaks(np.concatenate([self._peaks, peaks]))[None]
        return True

    @property
    def swing(self) -> float:
        """From the lowest sample to the highest."""
        return float(self._peaks[..., 0].sum())

    @property
    def clipped(self) -> float:
        """How many samples are clipped."""
        return clipped_samples(self._peaks)
