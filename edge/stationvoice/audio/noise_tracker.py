"""The noise estimate, and how far each 20 ms frame stands over it.

Each band is measured against its own noise, so speech shows through a rumble that is louder than it is.
"""

from typing import Any, NamedTuple

import numpy as np

from stationvoice.audio.clipping import clipped_samples, peaks_of

FRAME_SECONDS = 0.02
_HISTORY = 400  # frames: a lasting rise in the noise becomes the background within this time
_BAND_EDGES_HZ = np.array([150, 300, 500, 750, 1050, 1400, 1850, 2400, 3100, 3900, 5000, 7000])
_QUIETEST = 1e-10  # power: under the last bit of 16-bit audio
_LOW, _TYPICAL = 0.1, 0.35  # quantiles that are still background when prompts and speech fill most of the history
_ONSET_SPREADS, _HOLD_SPREADS = 2.2, 1.5  # babble swings more than steady noise does, so it is given more room
_HOLD_SHARE = 0.6  # of the least onset margin
_MAX_SPREAD_DB = 2.5
_METER_FRAMES = 12
_DEAD_FRAMES = 150
_FULL_SCALE = 0.99  # an audio server's resampler leaves clipped samples near full scale, not at it
_LEAST_CLIPPED_PEAK = 0.01  # a faint signal has so few levels that many of its samples are at its peak


class Thresholds(NamedTuple):
    noise: np.ndarray  # power in each band
    typical: float  # the background's own height
    onset: float
    hold: float


class NoiseTracker:
    """Keeps band powers of the last 8 s. No speech can be rebuilt from them."""

    def __init__(self, rate: int) -> None:
        self.rate, self.length = rate, round(rate * FRAME_SECONDS)
        self._window = np.hanning(self.length).astype(np.float32)
        self._edges = np.round(_BAND_EDGES_HZ[rate / 2 > _BAND_EDGES_HZ] * FRAME_SECONDS).astype(int)
        self._pending = np.empty(0, np.float32)
        self.bands = np.empty((0, len(self._edges) - 1), np.float32)  # [frames, bands], the newest last
        self._levels = np.empty(0, np.float32)  # [frames] power
        self._peaks = np.empty((0, 2, 2))  # of the frames that the meter shows

    def add(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The frames that these samples complete: their samples [frames, length] and their band powers."""
        samples = np.concatenate([self._pending, samples])
        whole = len(samples) // self.length * self.length
        frames, self._pending = samples[:whole].reshape(-1, self.length), samples[whole:]
        safe = np.fmin(np.fmax(frames, -4), 4)  # nor NaN
        spectra = np.abs(np.fft.rfft(safe * self._window)[:, : self._edges[-1]]) ** 2
        bands = np.add.reduceat(spectra, self._edges[:-1], axis=1) / self.length**2 + _QUIETEST / 10
        peaks = peaks_of(safe[-_METER_FRAMES:].clip(-_FULL_SCALE, _FULL_SCALE))
        self._peaks = np.concatenate([self._peaks, peaks])[-_METER_FRAMES:]
        self.bands = np.concatenate([self.bands, bands])[-_HISTORY:]
        self._levels = np.concatenate([self._levels, safe.var(axis=1)])[-_HISTORY:]
        return frames, bands

    def thresholds(self, onset_db: float) -> Thresholds:
        """Needs at least one frame of history."""
        noise = np.sort(self.bands, axis=0)[int(_TYPICAL * len(self.bands))]
        ranked = np.sort(heights(self.bands, noise))
        low, typical = (float(ranked[int(quantile * len(ranked))]) for quantile in (_LOW, _TYPICAL))
        spread = min(typical - low, _MAX_SPREAD_DB)
        onset, hold = max(onset_db, _ONSET_SPREADS * spread), max(_HOLD_SHARE * onset_db, _HOLD_SPREADS * spread)
        return Thresholds(noise, typical, typical + onset, typical + hold)

    @property
    def dead(self) -> bool:
        """No signal at all for 3 s. A live microphone always has some noise."""
        return len(self._levels) >= _DEAD_FRAMES and bool(self._levels[-_DEAD_FRAMES:].max() < _QUIETEST)

    def meter(self) -> dict[str, float]:
        """In dB of full scale, for the last quarter of a second; the floor is for the last 8 s."""
        if not len(self._levels):
            return {}
        power, peak = self._levels[-_METER_FRAMES:], self._peaks[..., 0].max()
        clipped = max(0, clipped_samples(self._peaks) - 2) * (
            peak >= _LEAST_CLIPPED_PEAK
        )  # less the two peaks themselves
        powers: dict[str, Any] = {
            "level_db": power.mean(),
            "floor_db": np.quantile(self._levels, _LOW),
            "peak_db": peak**2,
        }
        decibels = {name: round(10 * float(np.log10(value + _QUIETEST)), 1) for name, value in powers.items()}
        return {**decibels, "clipped": float(clipped / (len(power) * self.length))}


def heights(bands: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """[frames, bands] -> dB over the noise."""
    return 10 * np.log10((bands / noise).mean(axis=1))
