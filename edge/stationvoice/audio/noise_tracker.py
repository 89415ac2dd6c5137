"""The noise tracker: the last few seconds of mel energies, and how far a sound stands over them."""

import numpy as np

from stationvoice.audio.steps import BANK, FRAMES_PER_STEP, Steps

_HISTORY_FRAMES = 200 * FRAMES_PER_STEP  # 4 s
_NOISE_QUANTILE = 0.3  # still noise when prompts and speech fill most of the history


class NoiseTracker:
    """Keeps band energies, and no samples."""

    def __init__(self) -> None:
        self.energies = np.empty((0, BANK.bands), np.float32)  # [frames, bands], the newest last
        self.power = 0.0  # of the background, in the samples
        self._powers = np.empty(0, np.float32)

    def add(self, steps: Steps) -> None:
        """Take the next steps."""
        if len(steps.samples):
            self.energies = np.concatenate([self.energies, steps.energies])[-_HISTORY_FRAMES:]
            self._powers = np.concatenate([self._powers, steps.powers])[-_HISTORY_FRAMES // FRAMES_PER_STEP :]
            self.power = float(np.sort(self._powers)[int(_NOISE_QUANTILE * len(self._powers))])

    def rise_db(self, energies: np.ndarray) -> float:
        """How far the loudest of these frames stands over the noise.

        Each band is measured against its own noise, so speech shows through a rumble that is louder than it is.
        """
        noise = np.sort(self.energies, axis=0)[int(_NOISE_QUANTILE * len(self.energies))] + np.float32(1e-12)
        return 10 * float(np.log10((energies / noise).mean(axis=1).max() + 1e-12))
