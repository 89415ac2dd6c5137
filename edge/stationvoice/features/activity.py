"""Energy-based voice activity detection and level estimation within one utterance."""

import numpy as np

_SMOOTHING = 5  # frames
_MARGIN = 22  # frames kept on either side, for soft onsets and fading ends
_BACKGROUND_QUANTILE = 0.08
_RISE = 0.3  # the threshold lies this share of the way from the background to the peak ...
_RANGE_DB = 35.0  # ... and never further under the peak than this
_PEAK_RANK = 5  # the peak is the fifth loudest frame, so that a click does not set it
_SPEECH_RANGE_DB = 15.0  # frames this far under the peak do not count towards the level ...
_SPEECH_RAMP_DB = 10.0  # ... and those this much louder count in full


def decibels(energies: np.ndarray) -> np.ndarray:
    """Convert mel energies [frames, bands] to each frame's mean band energy in dB, [frames]."""
    return 10 * np.log10(energies.sum(axis=1, dtype=np.float64) / energies.shape[1] + 1e-20)


def speech_level(energies: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the mean band energy of the loud frames, and each frame's weight as speech, [frames] from 0 to 1."""
    loudness = decibels(energies)
    peak = np.sort(loudness)[-min(_PEAK_RANK, len(loudness))]
    weights = np.clip((loudness - peak + _SPEECH_RANGE_DB) / _SPEECH_RAMP_DB, 0, 1)
    return 10 ** (float((weights * loudness).sum() / weights.sum()) / 10), weights.astype(np.float32)


def signal_to_noise(energies: np.ndarray) -> float:
    """Estimate the SNR in dB, as the speech level over the quietest frames. It reads low in a clip with no pause."""
    return 10 * np.log10(speech_level(energies)[0]) - float(np.sort(decibels(energies))[len(energies) // 10])


def active_span(energies: np.ndarray) -> slice:
    """Return the frames of mel energies [frames, bands] from the first sound to the last, with a margin.

    Only these are recognised, so a result does not depend on how long the passenger waited.
    """
    if len(energies) <= max(_MARGIN, _SMOOTHING):
        return slice(0, len(energies))
    loudness = np.convolve(decibels(energies), np.full(_SMOOTHING, 1 / _SMOOTHING), "valid")
    ranked = np.sort(loudness)
    background, peak = ranked[int(_BACKGROUND_QUANTILE * len(ranked))], ranked[-1]
    active = np.flatnonzero(loudness >= max(background + _RISE * (peak - background), peak - _RANGE_DB))
    return slice(max(0, active[0] - _MARGIN), min(len(energies), active[-1] + _SMOOTHING + _MARGIN))
