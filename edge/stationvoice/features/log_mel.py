"""The log-mel spectrogram that a Whisper encoder takes."""

import numpy as np

from stationvoice.features.activity import speech_level
from stationvoice.features.filterbank import Filterbank, filterbank

RATE, BANDS = 16000, 80
_FLOOR = 1e-5  # of the speech level
_SPEECH_LOG_POWER = -3.25  # puts the level of speech where a typical recording has it


def whisper_bank() -> Filterbank:
    return filterbank(RATE, BANDS, whisper=True)


def log_mel(energies: np.ndarray) -> np.ndarray:
    """Whisper's input, but at one level of speech whatever the gain. float64 hides how each core takes a log."""
    flattening = whisper_bank().flattening
    floored = energies * (flattening / speech_level(energies)[0]) + _FLOOR * np.sqrt(flattening)
    return ((np.log10(floored) + (_SPEECH_LOG_POWER + 4)) / 4).astype(np.float32)
