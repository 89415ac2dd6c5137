"""Reading test clips, as recorded or with repeatable reverberation, noise and resampling."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stationvoice.audio.channels import main_channel
from stationvoice.audio.convert import Resampler, check_rate
from stationvoice.errors import StationVoiceError
from stationvoice_bridge.protocol.messages import MAX_SPEECH_SECONDS
from stationvoice_tools.corpus import audio
from stationvoice_tools.corpus.manifest import Utterance

_ECHO_SECONDS = 0.2  # of padding, for the reverberation after the word

_noises, _rooms = functools.lru_cache(4)(audio.read_sounds), functools.lru_cache(4)(audio.read_rooms)


@dataclass(frozen=True)
class Conditions:
    """How to degrade test clips: noise at `snr` dB, room impulse responses, and a sample rate in Hz."""

    noise: Path | None = None
    snr: float = 10.0
    rooms: Path | None = None
    rate: int | None = None

    def __post_init__(self) -> None:
        if not -50 <= self.snr <= 100:
            raise StationVoiceError(f"the SNR must be -50 to 100 dB, not {self.snr}")
        if self.rate is not None:
            check_rate(self.rate)
        audio.sound_files(self.noise)
        audio.sound_files(self.rooms)

    def __str__(self) -> str:
        changes = (
            self.rooms and "in rooms",
            self.noise and f"in noise at {self.snr:g} dB",
            self.rate and f"at {self.rate} Hz",
        )
        return ", ".join(map(str, filter(None, changes))) or "as recorded"

    def clip(self, utterance: Utterance, number: int) -> tuple[np.ndarray, int]:
        """Read and degrade one clip. Returns its samples and their rate.

        `number` selects the room and seeds the choice of noise.
        """
        channels, rate = audio.read_recording(utterance.path, MAX_SPEECH_SECONDS, utterance.start, utterance.end)
        if not (self.noise or self.rooms or self.rate) or not len(channels) or not np.isfinite(channels).all():
            return channels, rate
        samples, random = main_channel(channels), np.random.default_rng(number)
        if rooms := _rooms(self.rooms, rate):
            room = rooms[number % len(rooms)]
            samples = audio.convolve(np.pad(samples, (0, round(_ECHO_SECONDS * rate))), room / np.linalg.norm(room))
        if noises := _noises(self.noise, rate):
            noise = audio.excerpt(noises[random.integers(len(noises))], len(samples), random)
            samples = audio.add_noise(samples, noise, audio.speech_power(samples, rate), self.snr)
        return Resampler(rate, self.rate or rate).push(samples, last=True), self.rate or rate
