"""Multi-condition augmentation: reverberation, noise, babble, and the response of cheap microphones."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import scipy.signal
from msgspec import Meta, Struct

from stationvoice.features.filterbank import Filterbank
from stationvoice.kernels.arrays import require
from stationvoice_tools.corpus.audio import add_noise, convolve, excerpt, read_rooms, read_sounds

Share = Annotated[float, Meta(ge=0, le=1)]
Factor = Annotated[float, Meta(ge=0.3, le=3)]
Decibels = Annotated[float, Meta(ge=-20, le=100)]

_ROOM_SECONDS = 0.7
_DIRECT_SECONDS = 0.003
_NOISE_SHARES = {"recorded": 0.35, "babble": 0.35, "hiss": 0.24, "beeps": 0.06}
_BABBLE_VOICES = (4, 13)
_KNOCK_SHARE, _OVERLOAD_SHARE, _SUPPRESSION_SHARE = 0.12, 0.08, 0.12
_TELEPHONE_HZ = (250, 3750)


class Augmentation(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[augment]` table of a recipe. A pair is a range, from which each segment draws a value."""

    copies: Annotated[int, Meta(ge=1, le=1000)] = 8
    noise: str | None = None  # a folder of recordings; babble and coloured noise need none
    rooms: str | None = None  # a folder of impulse responses, to go with the synthetic rooms
    speed: tuple[Factor, Factor] = (0.87, 1.13)  # speed perturbation, which changes the voice too
    tempo: tuple[Factor, Factor] = (0.7, 1.35)  # keeps the voice
    rhythm: Annotated[float, Meta(ge=0, le=1)] = 0.2  # the spread of each phone's own log tempo
    pitch: Annotated[float, Meta(ge=0, le=0.5)] = 0.12  # the spread of the change in log pitch
    final_lengthening: Annotated[float, Meta(ge=0.3, le=6)] = 3.5  # the most that a lone word's end is drawn out
    room_share: Share = 0.6
    direct_db: tuple[Decibels, Decibels] = (0.0, 15.0)  # direct sound over reverberation
    noise_share: Share = 0.7
    snr_db: tuple[Decibels, Decibels] = (8.0, 35.0)
    channel_db: Annotated[float, Meta(ge=0, le=30)] = 4.0  # the size of a microphone's random tilt and ripple
    telephone_share: Share = 0.1
    isolated_share: Share = 0.5  # segments that stand between silences; the rest keep their neighbours' echo
    fragment_share: Share = 0.4  # sentences that are cut into made-up words instead of their own
    max_words: Annotated[int, Meta(ge=1, le=100)] = 2

    def __post_init__(self) -> None:
        for name in ("speed", "tempo", "direct_db", "snr_db"):
            low, high = getattr(self, name)
            require(low <= high, f"{name} must be [lowest, highest]")


class Environment:
    """The rooms, noises and channels of one recipe."""

    def __init__(self, settings: Augmentation, rate: int) -> None:
        self.settings, self._rate = settings, rate
        random = np.random.default_rng(0)
        self._noises = read_sounds(settings.noise, rate)
        synthetic = [self._synthetic_room(seconds, random) for seconds in np.geomspace(0.12, 1.5, 60)]
        recorded = [room[: round(_ROOM_SECONDS * rate)] for room in read_rooms(settings.rooms, rate)]
        self._rooms = (recorded or synthetic, synthetic)
        self._hiss = random.standard_normal(10 * rate, np.float32)

    def reverberate(self, samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Convolve with a random room, or return the samples as they are. There is no delay, so alignments hold."""
        if random.random() >= self.settings.room_share:
            return samples
        return self._in_room(samples, random.uniform(*self.settings.direct_db), random)

    def _in_room(self, samples: np.ndarray, direct_db: float, random: np.random.Generator) -> np.ndarray:
        rooms = self._rooms[random.integers(2)]
        room = rooms[random.integers(len(rooms))][: len(samples)].copy()
        room[: round(_DIRECT_SECONDS * self._rate)] = 0
        room *= 10 ** (-direct_db / 20) / (np.sqrt(np.square(room).sum()) + 1e-12)
        room[0] = 1
        return convolve(samples, room)

    def disturb(
        self, samples: np.ndarray, power: float, voices: Sequence[np.ndarray], random: np.random.Generator
    ) -> np.ndarray:
        """At random, add a transient and background noise. `power` is the speech's; `voices` are for babble."""
        if random.random() < _KNOCK_SHARE * self.settings.noise_share:
            samples = samples + self._knock(len(samples), power, random)
        if random.random() >= self.settings.noise_share:
            return samples
        noise = self.background(len(samples), voices, random)
        return add_noise(samples, noise, power, random.uniform(*self.settings.snr_db))

    def background(self, length: int, voices: Sequence[np.ndarray], random: np.random.Generator) -> np.ndarray:
        """`length` samples of recorded noise, hiss, beeps, or babble of `voices`, with a random spectral tilt."""
        kind = random.choice(list(_NOISE_SHARES), p=list(_NOISE_SHARES.values()))
        if kind == "beeps":
            return self._beeps(length, random)
        sources = voices if kind == "babble" else self._noises if kind == "recorded" and self._noises else [self._hiss]
        layers = random.integers(*_BABBLE_VOICES) if kind == "babble" else random.integers(1, 3)
        noise = np.zeros(length, np.float32)
        for source in random.integers(len(sources), size=layers):
            noise += excerpt(sources[source], length, random)
        if kind == "babble":
            noise = self._in_room(noise, random.uniform(-10, 5), random)
        # Halls and trains are heavy in the bass, and hiss needs more tilt to get there than recordings do.
        pole = 1 - 10 ** random.uniform(-1.8 if kind == "hiss" else -0.9, 0.1)
        return scipy.signal.lfilter(np.ones(1, np.float32), np.array([1, -pole], np.float32), noise)

    def capture(self, samples: np.ndarray, bank: Filterbank, random: np.random.Generator) -> np.ndarray:
        """Mel energies [frames, bands] through a random microphone, with occasional overload and noise suppression."""
        if random.random() < _OVERLOAD_SHARE:
            samples = np.tanh(samples * np.float32(random.uniform(1, 4) / (np.abs(samples).max(initial=0) + 1e-9)))
        energies = bank.energies(samples)
        if len(energies) and random.random() < _SUPPRESSION_SHARE:
            noise = np.sort(energies, axis=0)[len(energies) // 8] * np.float32(random.uniform(1, 6)) + 1e-20
            energies *= np.maximum(energies / (energies + noise), random.uniform(0.05, 0.4)) ** 2
        return energies * self._channel_gains(bank.centres, random)

    def _channel_gains(self, centres: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A microphone's power response in each mel band."""
        orders = np.arange(1, 6)
        shapes = np.cos(np.outer(np.linspace(0, np.pi, len(centres)), orders))
        gains = 10 ** (shapes @ (random.normal(0, self.settings.channel_db, len(orders)) / orders) / 10)
        if random.random() < self.settings.telephone_share:
            low, high = _TELEPHONE_HZ
            gains /= (1 + (low * random.random() / centres) ** 4) * (1 + (centres / high) ** random.uniform(40, 150))
        return gains.astype(np.float32)

    def _knock(self, length: int, power: float, random: np.random.Generator) -> np.ndarray:
        """One short transient at a random time: a click, a bump or a breath."""
        sound = np.zeros(length, np.float32)
        part = sound[random.integers(max(1, length)) :][: round(log_uniform((0.01, 0.3), random) * self._rate)]
        pole, decay = random.uniform(-0.5, 0.98), np.exp(-np.linspace(0, random.uniform(1, 6), len(part)))
        noise = scipy.signal.lfilter([np.sqrt(1 - pole**2)], [1, -pole], excerpt(self._hiss, len(part), random))
        part += noise * decay * np.sqrt(power) * 10 ** (random.uniform(-25, 0) / 20)
        return sound

    def _beeps(self, length: int, random: np.random.Generator) -> np.ndarray:
        """Tones like those of gates, card readers and the kiosk itself, over faint hiss."""
        sound = excerpt(self._hiss, length, random) * np.float32(10 ** random.uniform(-3, -1))
        for _ in range(random.integers(1, 4)):
            note = sound[random.integers(length) :][: round(random.uniform(0.05, 0.6) * self._rate)]
            times, hertz = np.arange(len(note)) / self._rate, 250 * 14 ** random.random()
            wave = np.tanh(random.choice([0.3, 3]) * np.sin(2 * np.pi * hertz * times))
            note += (wave * np.exp(-times * random.uniform(0, 8))).astype(np.float32)
        return sound

    def _synthetic_room(self, reverberation_seconds: float, random: np.random.Generator) -> np.ndarray:
        """An impulse response of this RT60: a few early reflections, and decaying noise whose treble dies first."""
        times = np.arange(round(_ROOM_SECONDS * self._rate)) / self._rate
        treble, bass = random.standard_normal((2, len(times)))
        bass = scipy.signal.lfilter([0.5], [1, -random.uniform(0.5, 0.9)], bass)
        room = (bass + treble * 10 ** (-2 * times / reverberation_seconds)) * 10 ** (-3 * times / reverberation_seconds)
        room[random.integers(self._rate // 25, size=8)] += random.normal(0, 8, 8)
        return room.astype(np.float32)


def log_uniform(limits: tuple[float, float], random: np.random.Generator) -> float:
    """Draw a number whose logarithm is uniform between those of `limits`."""
    return float(limits[0] * (limits[1] / limits[0]) ** random.random())
