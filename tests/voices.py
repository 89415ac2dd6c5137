"""Synthetic speech for the tests: a small formant synthesiser that speaks the project's own phones."""

from typing import NamedTuple

import numpy as np
import scipy.signal

from stationvoice_tools.g2p.phones import phones_of
from stationvoice_tools.g2p.rules import spoken_forms

RATE = 16000
_FORMANTS = {
    "a": (800, 1300, 2600), "v": (560, 950, 2700), "o": (400, 720, 2500), "u": (300, 850, 2250),
    "y": (340, 1450, 2450), "i": (280, 2300, 3100), "e": (500, 1900, 2600),
    "n": (250, 1600, 2700), "m": (230, 1000, 2100), "nx": (260, 2100, 2900), "l": (380, 1500, 3200),
    "r": (420, 1650, 2200),
}  # fmt: skip
_HISS_HERTZ = {"g": 1900, "d": 3600, "b": 800, "z": 4500, "s": 6200, "h": 1300}
_ASPIRATED = {"k": "g", "t": "d", "p": "b", "c": "z"}


class Voice(NamedTuple):
    pitch: float
    size: float
    pace: float

    @classmethod
    def numbered(cls, number):
        random = np.random.default_rng(number)
        return cls(random.uniform(95, 230), random.uniform(0.93, 1.1), random.uniform(0.85, 1.2))


def say(text, voice, seed=0):
    """Korean words, with a pause at each space and at either end."""
    return say_phones([phones_of(spoken_forms(word)[0]) for word in text.split()], voice, seed)


def say_phones(words, voice, seed=0):
    random = np.random.default_rng(seed)
    parts = [_quiet(0.25)]
    for word in words:
        parts += [part for phone in word for part in _sounds(phone, voice, random)] + [_quiet(0.2)]
    samples = np.concatenate(parts)
    return (0.08 * samples + 2e-4 * random.standard_normal(len(samples))).astype(np.float32)


def _sounds(phone, voice, random):
    pace = voice.pace * random.uniform(0.85, 1.15)
    if phone in ("gq", "dq", "bq"):
        return [_hiss(_HISS_HERTZ[phone[0]], 0.05 * pace, voice, random) / 4, _quiet(0.02)]
    if phone[0] in _HISS_HERTZ or phone in _ASPIRATED:
        plain = _ASPIRATED.get(phone, phone[0])
        hiss = _hiss(_HISS_HERTZ[plain], 0.06 * pace, voice, random)
        breath = [_hiss(_HISS_HERTZ["h"], 0.05, voice, random)] if phone in _ASPIRATED else []
        return [_quiet(0.04 * len(phone) * (plain not in "sh")), hiss * len(phone), *breath]
    if (consonant := phone.removesuffix("q")) in ("n", "m", "nx", "l", "r"):
        return [_voiced(consonant, 0.08 * pace, voice) / 2]
    glide = [_voiced({"j": "i", "w": "u", "y": "y"}[phone[0]], 0.05, voice)] if len(phone) == 2 else []
    return [*glide, _voiced(phone[-1], 0.12 * pace, voice)]


def _quiet(seconds):
    return np.zeros(round(seconds * RATE))


def _resonate(source, hertz, width):
    return scipy.signal.lfilter(*scipy.signal.iirpeak(hertz, hertz / width, fs=RATE), source)


def _shaped(samples):
    return samples / samples.std() * scipy.signal.windows.tukey(len(samples), 0.15)


def _voiced(phone, seconds, voice):
    pulses = np.diff(np.floor(np.arange(round(seconds * RATE) + 1) * voice.pitch / RATE + 0.99))
    return _shaped(sum(_resonate(pulses, hertz * voice.size, 90) / (1 + i) for i, hertz in enumerate(_FORMANTS[phone])))


def _hiss(hertz, seconds, voice, random):
    return 0.35 * _shaped(_resonate(random.standard_normal(round(seconds * RATE)), hertz * voice.size, hertz / 5))
