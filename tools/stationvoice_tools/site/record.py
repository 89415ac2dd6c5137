"""Recording one speaker at a site: capturing, checking and storing utterances."""

import hashlib
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from stationvoice import Recognizer, Result
from stationvoice.audio.capture import Capture
from stationvoice.audio.sources import RATE, Source
from stationvoice.endpoint.endpointer import EndpointSettings
from stationvoice.endpoint.listen import Listen
from stationvoice.endpoint.warm_up import warm_up_listening
from stationvoice.errors import AudioError, StationVoiceError
from stationvoice_bridge.atomic import write_atomically
from stationvoice_tools.corpus.audio import measured_snr
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.evaluation.scoring import AnswerKey
from stationvoice_tools.io.tables import read_text

_HEADER = "path\tspeaker\ttext"
_GUARD_SECONDS = 0.15  # ignored at the start, for the click of the key
_PATIENCE_SECONDS = 6.0  # for the speaker to begin
_ENDPOINTING = EndpointSettings(pause_ms=500)
_MIN_PEAK, _MIN_SNR_DB, _MAX_CLIPPED = 0.01, 10.0, 0.001


class Recording(NamedTuple):
    """One endpointed utterance: mono samples, their rate in Hz, and what it was recognised as."""

    samples: np.ndarray
    rate: int
    result: Result
    clipped: float  # the share of the microphone's samples


class RecordingSession:
    """One speaker's recordings in a site's folder. The manifest is written after each, so stopping loses nothing."""

    def __init__(self, recognizer: Recognizer, source: Source, folder: Path, speaker: str, channel: int | None) -> None:
        if source.trouble:
            raise AudioError(source.trouble)
        self.speaker = speaker
        self.manifest = folder / "manifest.tsv"
        self._recognizer = recognizer
        warm_up_listening()
        self._capture = Capture(source, channel)
        self._key = AnswerKey(recognizer.bundle.vocabulary.entries)
        self._text = _HEADER
        self._rows: list[tuple[str, str]] = []  # speaker and text
        if self.manifest.exists():  # it is only ever added to, so that columns of the user's own are kept
            self._text = read_text(self.manifest).rstrip("\r\n")
            if not self._text.startswith(_HEADER):
                raise StationVoiceError(
                    f"{self.manifest} must begin with the columns path, speaker and text, with tabs"
                )
            self._rows = [(u.speaker, u.text) for u in read_manifest(self.manifest)]

    @property
    def own(self) -> list[str]:
        """The names that this speaker has recorded, in order."""
        return [text for speaker, text in self._rows if speaker == self.speaker]

    @property
    def others(self) -> list[str]:
        """The names that other speakers have recorded."""
        return [text for speaker, text in self._rows if speaker != self.speaker]

    def listen(self) -> Recording | None:
        """Capture one utterance. Returns None if nobody speaks in time."""
        listen = self._capture.listen(
            lambda noise: Listen(self._recognizer, noise, _ENDPOINTING, _GUARD_SECONDS, _PATIENCE_SECONDS),
            _GUARD_SECONDS,
        )
        if listen.result is None:
            return None
        if not listen.phrases:  # it was rejected before any was heard
            return Recording(np.empty(0, np.float32), RATE, listen.result, clipped=0.0)
        return Recording(listen.samples, RATE, listen.result, max(p.clipped for p in listen.phrases))

    def save(self, recording: Recording, name: str) -> None:
        """Write a recording as FLAC and list it in the manifest. It replaces this speaker's earlier one of `name`."""
        path = f"{self.speaker}/{hashlib.sha256(name.encode()).hexdigest()[:12]}.flac"
        data = io.BytesIO()
        soundfile.write(data, recording.samples.clip(-1, 1), recording.rate, "PCM_16", format="FLAC")
        write_atomically(self.manifest.parent / path, data.getvalue())
        if f"\n{path}\t" not in self._text:
            self._text += f"\n{path}\t{self.speaker}\t{name}"
            self._rows.append((self.speaker, name))
            write_atomically(self.manifest, f"{self._text}\n".encode())

    def problem_with(self, recording: Recording, name: str) -> str | None:
        """Why a recording of `name` may be unusable, as a sentence for the speaker, or None if it seems good."""
        samples, rate, result, clipped = recording
        if clipped > _MAX_CLIPPED:
            return "It is clipped: turn the gain down, or stand further back"
        if np.abs(samples).max() < _MIN_PEAK:
            return "It is very quiet: turn the gain up, or stand closer"
        if measured_snr(samples, rate) < _MIN_SNR_DB:
            return "There is nearly as much noise as speech"
        if not self._key.codes(name) & {candidate.code for candidate in result.candidates}:
            return f"It sounded more like {result.candidates[0].name if result.candidates else 'something else'}"
        return None
