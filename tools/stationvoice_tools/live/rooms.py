"""Talkers at a chosen distance, in recorded or synthetic halls."""

import numpy as np
import scipy.signal

from stationvoice.audio.sources import RATE
from stationvoice.audio.steps import STEP_SAMPLES
from stationvoice_tools.corpus.audio import speech_power

NEAR_DRR_DB, FAR_DRR_DB = (3.0, 15.0), (-12.0, -3.0)  # the direct-to-reverberant ratios of passengers and of others
_DIRECT_SAMPLES = round(0.0025 * RATE)
_MAX_SAMPLES = round(1.5 * RATE)


def reverberated(samples: np.ndarray, room: np.ndarray, drr_db: float, level_db: float = 0.0) -> np.ndarray:
    """A sound through an impulse response that starts at its direct sound, with the reverberation's tail.

    The direct sound has `drr_db` more energy than the reverberation. That is measured on this very sound, since a
    room rings longer in some bands than in others. The speech power is `level_db`, where 0 dB is a power of 1.
    """
    direct = np.convolve(samples, room[:_DIRECT_SAMPLES])
    wet = scipy.signal.fftconvolve(samples, np.pad(room[_DIRECT_SAMPLES:_MAX_SAMPLES], (_DIRECT_SAMPLES, 0)))
    wet *= 10 ** (-drr_db / 20) * np.linalg.norm(direct) / (np.linalg.norm(wet) + 1e-20)
    wet[: len(direct)] += direct
    return wet * np.float32(10 ** (level_db / 20) / np.sqrt(speech_power(wet[: len(samples)], RATE) + 1e-20))


def trimmed(clip: np.ndarray) -> np.ndarray:
    """A clip without the silence or steady noise around its speech, but for 40 ms. It must last 20 ms or more."""
    powers = step_powers(clip)
    threshold = np.clip(6 * powers.min(), powers.max() * 10 ** (-3.0), powers.max() * 10 ** (-2.2))
    loud = np.flatnonzero(powers >= threshold)
    return clip[max(0, loud[0] - 2) * STEP_SAMPLES : (loud[-1] + 3) * STEP_SAMPLES]


def step_powers(samples: np.ndarray) -> np.ndarray:
    """The mean power of each whole step of 20 ms."""
    return np.square(samples[: len(samples) // STEP_SAMPLES * STEP_SAMPLES]).reshape(-1, STEP_SAMPLES).mean(axis=1)


def mix_into(scene: np.ndarray, sound: np.ndarray, start: int) -> None:
    """Add `sound` to `scene` from sample `start`, in place. What falls outside the scene is dropped."""
    part = scene[max(0, start) : max(0, start + len(sound))]
    part += sound[max(0, -start) :][: len(part)]


def synthetic_hall(random: np.random.Generator) -> np.ndarray:
    """An impulse response: the direct sound, a few early echoes, and noise that decays, the treble first."""
    seconds, times = 0.25 * 14 ** random.random(), np.arange(_MAX_SAMPLES) / RATE  # the reverberation time
    treble, bass = random.standard_normal((2, len(times)))
    bass = scipy.signal.lfilter([random.uniform(0.1, 0.8)], [1, -random.uniform(0.3, 0.92)], bass)
    room = (bass + treble * 10 ** (-random.uniform(0, 3) * times / seconds)) * 10 ** (-3 * times / seconds)
    room *= 1 - np.exp(-times / random.uniform(0.001, 0.03))  # echoes take time to become dense
    echoes = random.integers(_DIRECT_SAMPLES, RATE // random.integers(12, 60), size=random.integers(1, 12))
    room[echoes] += random.normal(0, random.uniform(0, 0.3) * np.linalg.norm(room), len(echoes))
    room[:_DIRECT_SAMPLES] = 0
    room[0] = 1
    return room.astype(np.float32)
