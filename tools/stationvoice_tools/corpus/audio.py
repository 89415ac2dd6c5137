"""Reading recordings, noises and room impulse responses, and mixing them. Used by training and by evaluation."""

from pathlib import Path

import numpy as np
lazy from scipy.signal import fftconvolve

from stationvoice.audio.channels import main_channel
from stationvoice.audio.clipping import clipped_samples, peaks_of
from stationvoice.audio.convert import Resampler, as_channels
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
    """The SNR in dB, as the recogniser estimates it. NaN if the audio is too short or not finite."""
    if len(samples) < rate // 10 or not np.isfinite(samples).all():
        return np.nan
    bank = FeatureConfig().bank
    return signal_to_noise(
        bank.energies(Resampler(rate, bank.rate).push(main_channel(as_channels(samples)), last=True))
    )


def read_mono(path: Path, rate: int, max_seconds: float, start: float = 0.0, end: float | None = None) -> np.ndarray:
    """float32 [samples] at `rate`, from `start` to `end` seconds of a file."""
    channels, source_rate = read_recording(path, max_seconds, start, end)
    return Resampler(source_rate, rate).push(main_channel(channels), last=True)


def sound_files(place: str | Path | None) -> list[Path]:
    """The audio file `place`, or all those in that folder and below it, sorted."""
    if place is None:
        return []
    files = [Path(place)] if Path(place).is_file() else sorted(Path(place).rglob("*"))
    files = [path for path in files if path.suffix.lower() in _AUDIO_SUFFIXES and not path.name.startswith(".")]
    if not files:
        raise StationVoiceError(f"{place} is neither an audio file nor a folder with some")
    return files


def read_sounds(place: str | Path | None, rate: int) -> list[np.ndarray]:
    """Each of `sound_files(place)` as mono at `rate`, cut to a minute."""
    sounds = []
    for path in sound_files(place):
        sounds.append(read_mono(path, rate, _MAX_SECONDS))
        if not (sounds[-1].any() and np.isfinite(sounds[-1]).all()):
            raise StationVoiceError(f"{path} is silent, or holds samples that are not numbers")
    return sounds


def read_rooms(place: str | Path | None, rate: int) -> list[np.ndarray]:
    """Room impulse responses, each cut to start at its direct sound, so that it adds no delay."""
    return [room[np.abs(room).argmax() :] for room in read_sounds(place, rate)]


def convolve(samples: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Convolve with an impulse response. The result has the length of `samples`."""
    # The extra zero sets the FFT size with which released models were trained, and so keeps their last bits.
    return fftconvolve(samples, np.pad(room[: len(samples)], (0, 1)))[: len(samples)]


def speech_power(samples: np.ndarray, rate: int) -> float:
    """The mean power of the louder half of the 20 ms frames. Every SNR in the tools is relative to this."""
    length = min(rate // 50, len(samples))
    powers = np.sort(np.square(samples[: len(samples) // length * length].reshape(-1, length)).mean(axis=1))
    return float(powers[len(powers) // 2 :].mean())


def excerpt(sound: np.ndarray, length: int, random: np.random.Generator) -> np.ndarray:
    """`length` samples of `sound` from a random start, wrapping round at its end."""
    start = int(random.integers(len(sound)))
    return np.resize(np.concatenate([sound[start : start + length], sound[: min(start, length)]]), length)


def add_noise(samples: np.ndarray, noise: np.ndarray, power: float, snr_db: float) -> np.ndarray:
    """Add `noise`, scaled to lie `snr_db` under `power`, which is that of the speech."""
    noise_power = float(np.square(noise).mean(dtype=np.float64))
    if noise_power < 1e-20:
        return samples
    return samples + noise * np.float32(np.sqrt(power / noise_power / 10 ** (snr_db / 10)))


def faded(samples: np.ndarray, rate: int) -> np.ndarray:
    """Mono, with 10 ms fades that remove the clicks of a clip that was cut from running speech."""
    ramp = np.minimum(1, np.arange(len(samples), dtype=np.float32) / (0.01 * rate))
    return main_channel(as_channels(samples)) * ramp * ramp[::-1]


def between_silences(samples: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    """The clip with half a second of silence on either side, in white noise at an SNR of 25 to 50 dB."""
    speech = faded(samples, rate)
    padded = np.pad(speech, rate // 2)
    noise = random.standard_normal(len(padded), np.float32)
    return add_noise(padded, noise, speech_power(speech, rate), random.uniform(25, 50))
