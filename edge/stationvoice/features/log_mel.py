"""The log-mel spectrogram that a Whisper encoder takes."""

import numpy as np

from stationvoice.features.activity import speech_level
from stationvoice.features.filterbank import Filterbank, filterbank

RATE, BANDS = 16000, 80
_FLOOR = 1e-5  # of the speech level
_SPEECH_LOG_POWER = -3.25  # puts the level of speech where a typical recording has it


def whisper_bank() -> Filterbank:
    """Return the 80-band filterbank that Whisper was trained on."""
    return filterbank(RATE, BANDS, whisper=True)


def log_mel(energies: np.ndarray) -> np.ndarray:
    """Convert mel energies [frames, BANDS] to Whisper's input, float32 of the same shape.

    Speech is normalised to one level, whatever the gain. The log is taken in float64, so that CPUs agree on the float32
    result.
    """
    flattening = whisper_bank().flattening
    floored = energies * (flattening / speech_level(energies)[0]) + _FLOOR * np.sqrt(flattening)
    return ((np.log10(floored) + (_SPEECH_LOG_POWER + 4)) / 4).astype(np.float32)
