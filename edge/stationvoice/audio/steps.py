"""Live audio as listeners get it: one channel at 16 kHz, in steps of 20 ms, with its mel energies."""

from typing import NamedTuple

import numpy as np

from stationvoice.audio.sources import RATE
from stationvoice.features.filterbank import EnergyStream, filterbank

BANK = filterbank(RATE, 48)
FRAMES_PER_STEP = 2
STEP_SAMPLES = FRAMES_PER_STEP * BANK.hop
STEP_SECONDS = STEP_SAMPLES / RATE


class Steps(NamedTuple):
    """Some consecutive steps."""

    samples: np.ndarray  # [steps, STEP_SAMPLES]
    energies: np.ndarray  # [FRAMES_PER_STEP * steps, bands]
    powers: np.ndarray  # [steps]
    echo_powers: np.ndarray  # [steps] of the kiosk's own sound, which was taken out of the samples
    clipped: float  # the share of the device's samples
    lost_before: bool  # samples were dropped just before them


class StepCutter:
    """Cuts blocks of any length into whole steps."""

    def __init__(self) -> None:
        self._pending, self._lost = np.empty((2, 0), np.float32), False
        self._energies = EnergyStream(BANK)
        self._energies.push(np.zeros(BANK.length - BANK.hop, np.float32))  # so that each step completes its frames

    def push(self, samples: np.ndarray, echo: np.ndarray, clipped: float, lost_before: bool) -> Steps:
        """The steps that this block completes, which may be none."""
        both = np.concatenate([self._pending, [samples, echo]], axis=1)
        whole = both.shape[1] // STEP_SAMPLES * STEP_SAMPLES
        (samples, echo), self._pending = both[:, :whole].reshape(2, -1, STEP_SAMPLES), both[:, whole:]
        lost = self._lost or lost_before
        self._lost = lost and not whole
        energies = self._energies.push(samples.ravel())
        return Steps(samples, energies, samples.var(axis=1), echo.var(axis=1), clipped, lost)
