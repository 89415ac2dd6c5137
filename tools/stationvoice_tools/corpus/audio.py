"""Recordings of noises and rooms, and mixing them into speech. Training and evaluation both use these."""

from pathlib import Path

import numpy as np
import scipy.fft

from stationvoice.audio.clipping import clipped_samples, peaks_of
from stationvoice.audio.convert import Resampler, as_channels, to_mono
from stationvoice.audio.files import read_audio
from stationvoice.errors import StationVoiceError
from stationvoice.features.activity import signal_to_noise
from stationvoice.features.mfcc import FeatureConfig

_AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff"}
_KSPON_PCM = {"format": "RAW", "subtype": "PCM_16", "endian": "LITTLE", "samplerate": 16000, "channels": 1}
_CLIPPED_SAMPLES, _CLIPPED_SHARE = 20, 0.001
_MAX_SECONDS = 60.0  # of each noise or room


def read_recording(path: Path, max_seconds: float, start: float, end: float | None) -> tuple[np.ndarray, int]:
    """As `read_audio`, and also KsponSpeech's headerless files."""
    return read_audio(path, max_seconds, start, end, **(_KSPON_PCM if path.suffix.lower() == ".pcm" else {}))


def is_clipped(channels: np.ndarray) -> bool:
    """Whether enough of a recording's samples are clipped to matter."""
    return clipped_samples(peaks_of(channels.reshape(1, -1))) > max(_CLIPPED_SAMPLES, _CLIPPED_SHARE * channels.size)


def measured_snr(samples: np.ndarray, rate: int) -> float:
    """In dB, as the recogniser judges it. NaN if there is nothing to judge."""
    if len(samples) < rate // 10 or not np.isfinite(samples).all():
        return np.nan
    bank = FeatureConfig().bank
    return signal_to_noise(bank.energies(Resampler(rate, bank.rate).push(to_mono(as_channels(samples)), last=True)))


def read_mono(path: Path, rate: int, max_seconds: float, start: float = 0.0, end: float | None = None) -> np.ndarray:
    channels, source_rate = read_recording(path, max_seconds, start, end)
    return Resampler(source_rate, rate).push(to_mono(channels), last=True)


def sound_files(place: str | Path | None) -> list[Path]:
    """One file, or all in a folder and below it."""
    if place is None:
        return []
    files = [Path(place)] if Path(place).is_file() else sorted(Path(place).rglob("*"))
    files = [path for path in files if path.suffix.lower() in _AUDIO_SUFFIXES and not path.name.startswith(".")]
    if not files:
        raise StationVoiceError(f"{place} is neither an audio file nor a folder with some")
    return files


def read_sounds(place: str | Path | None, rate: int) -> list[np.ndarray]:
    sounds = []
    for path in sound_files(place):
        sounds.append(read_mono(path, rate, _MAX_SECONDS))
        if not (sounds[-1].any() and np.isfinite(sounds[-1]).all()):
            raise StationVoiceError(f"{path} is silent, or holds samples that are not numbers")
    return sounds


def read_rooms(place: str | Path | None, rate: int) -> list[np.ndarray]:
    """Impulse responses from their direct sound on, so that they delay nothing."""
    return [room[np.abs(room).argmax() :] for room in read_sounds(place, rate)]


def convolve(samples: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Cut to the length of `samples`."""
    room = room[: len(samples)]
    size = scipy.fft.next_fast_len(len(samples) + len(room), real=True)
    return scipy.fft.irfft(scipy.fft.rfft(samples, size) * scipy.fft.rfft(room, size), size)[: len(samples)]


def speech_power(samples: np.ndarray, rate: int) -> float:
    """The mean power of the louder half of the 20 ms frames: the S of every SNR here."""
    length = min(rate // 50, len(samples))
    powers = np.sort(np.square(samples[: len(samples) // length * length].reshape(-1, length)).mean(axis=1))
    return float(powers[len(powers) // 2 :].mean())


def excerpt(sound: np.ndarray, length: int, random: np.random.Generator) -> np.ndarray:
    """From a random place, going round again if need be."""
    start = int(random.integers(len(sound)))
    return np.resize(np.concatenate([sound[start : start + length], sound[: min(start, length)]]), length)


def add_noise(samples: np.ndarray, noise: np.ndarray, power: float, snr_db: float) -> np.ndarray:
    """`power` is that of the speech."""
    noise_power = float(np.square(noise).mean(dtype=np.float64))
    if noise_power < 1e-20:
        return samples
    return samples + noise * np.float32(np.sqrt(power / noise_power / 10 ** (snr_db / 10)))
