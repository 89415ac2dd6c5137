"""The level meter: how loud each input channel is, as the device sends it."""

import numpy as np

from stationvoice.audio.clipping import live_clipped_share, live_peaks

_FRAME_SECONDS = 0.02
_HISTORY_FRAMES, _DEAD_FRAMES, _METER_FRAMES = 400, 150, 12
_FLOOR_QUANTILE = 0.1
_SILENT_POWER = 1e-10  # under the last bit of 16-bit audio


class LevelMeter:
    """Keeps each channel's power over the last 8 s."""

    def __init__(self, rate: int, channels: int) -> None:
        self._length = round(rate * _FRAME_SECONDS)
        self._pending = np.empty((channels, 0), np.float32)
        self._powers = np.empty((channels, 0), np.float32)
        self._peaks = np.empty((channels, 0, 2, 2))
        self.swings = np.zeros(channels)  # the largest peak-to-peak swing of any frame so far

    def add(self, channels: np.ndarray) -> None:
        """Take finite float32 [samples, channels]."""
        samples = np.concatenate([self._pending, channels.T], axis=1)
        whole = samples.shape[1] // self._length * self._length
        frames, self._pending = samples[:, :whole].reshape(len(samples), -1, self._length), samples[:, whole:]
        if whole:
            peaks = live_peaks(frames[:, -_METER_FRAMES:].reshape(-1, self._length)).reshape(len(samples), -1, 2, 2)
            self._peaks = np.concatenate([self._peaks, peaks], axis=1)[:, -_METER_FRAMES:]
            self._powers = np.concatenate([self._powers, frames.var(axis=2)], axis=1)[:, -_HISTORY_FRAMES:]
            self.swings = np.maximum(self.swings, np.ptp(frames, axis=2).max(axis=1))

    def is_dead(self, channel: int) -> bool:
        """No signal at all for 3 s. A live microphone always has some noise."""
        powers = self._powers[channel, -_DEAD_FRAMES:]
        return len(powers) == _DEAD_FRAMES and bool(powers.max() < _SILENT_POWER)

    def readings(self) -> list[dict[str, float]]:
        """For each channel, in dB of full scale, over the last quarter of a second; the floor is over the last 8 s."""
        readings = []
        for powers, peaks in zip(self._powers, self._peaks, strict=True):
            if len(powers):
                levels: dict[str, float] = {
                    "level_db": float(powers[-_METER_FRAMES:].mean()),
                    "floor_db": float(np.quantile(powers, _FLOOR_QUANTILE)),
                    "peak_db": peaks[..., 0].max() ** 2,
                }
                decibels = {name: round(10 * float(np.log10(x + _SILENT_POWER)), 1) for name, x in levels.items()}
                readings.append({**decibels, "clipped": live_clipped_share(peaks, len(peaks) * self._length)})
        return readings
