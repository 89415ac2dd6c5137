"""Audio files in any format that libsndfile reads: WAV, FLAC, Ogg Vorbis and Opus, MP3, AIFF and more."""

from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from stationvoice.audio.convert import MAX_CHANNELS, check_rate
from stationvoice.errors import AudioError

_MAX_SAMPLES = 64_000_000  # over all channels: 256 MB as floats


def read_audio(
    path: Path, max_seconds: float, start: float = 0.0, end: float | None = None, **raw: Any
) -> tuple[np.ndarray, int]:
    """float32 [samples, channels] and their rate. Reading stops one sample past `max_seconds`.

    For a file with no header, `raw` tells soundfile its format.
    """
    try:
        with path.open("rb") as file, soundfile.SoundFile(file.fileno(), closefd=False, **raw) as sound:
            rate = check_rate(sound.samplerate)
            first = round(start * rate)
            if first and first >= sound.frames:
                raise AudioError(f"it ends at {sound.frames / rate:.2f} s, before the start at {start} s")
            last = sound.frames if end is None else min(sound.frames, round(end * rate))
            count = min(last - first, int(max_seconds * rate) + 1)
            if sound.channels > MAX_CHANNELS or count * sound.channels > _MAX_SAMPLES:
                raise AudioError(f"{sound.channels} channels at {rate} Hz are too many")
            if first:
                sound.seek(first)
            return sound.read(count, dtype="float32", always_2d=True), rate
    except OSError as error:
        raise AudioError(f"{path}: {error.strerror}") from None
    except soundfile.LibsndfileError as error:
        raise AudioError(f"{path}: not audio that can be read ({error.error_string.rstrip('.')})") from None
    except AudioError as error:
        raise AudioError(f"{path}: {error}") from None
