"""Signs of a dead or overdriven input."""

import numpy as np

_MAX_SAMPLE = 2.0**31  # floats on a 32-bit integer scale are still audio, and their energies still fit float32


class Extremes:
    """The highest and lowest sample so far, and how many sit exactly there, as clipped ones do at any gain."""

    def __init__(self) -> None:
        self._peaks, self._counts = [-np.inf, -np.inf], [0.0, 0.0]

    def add(self, channels: np.ndarray) -> bool:
        """False if some sample is NaN, infinite or absurd."""
        for side, sign, extreme in ((0, 1, channels.max()), (1, -1, channels.min())):
            if not abs(extreme) <= _MAX_SAMPLE:
                return False
            if (peak := sign * float(extreme)) > self._peaks[side]:
                self._peaks[side], self._counts[side] = peak, 0.0
            if peak == self._peaks[side] and peak > 0:
                self._counts[side] += np.count_nonzero(channels == extreme) / channels.shape[1]
        return True

    @property
    def swing(self) -> float:
        return sum(self._peaks)

    @property
    def pinned(self) -> float:
        return sum(self._counts)
