"""`record`: one speaker, prompted through part of a station list."""

import contextlib
import hashlib
import io
import re
from pathlib import Path

import filelock
import numpy as np
import soundfile
from msgspec.structs import replace

from stationvoice import Reason, Recognizer, Result
from stationvoice.audio.capture import Capture
from stationvoice.audio.microphone import Microphone
from stationvoice.audio.sources import FilePlayer, Source
from stationvoice.cli.loading import load_recognizer
from stationvoice.endpoint.endpointer import Endpointer, EndpointSettings
from stationvoice.errors import AudioError, StationVoiceError
from stationvoice_bridge.atomic import write_atomically
from stationvoice_tools.corpus.audio import is_clipped, measured_snr
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.evaluation.scoring import AnswerKey
from stationvoice_tools.g2p.normalisation import normalise
from stationvoice_tools.g2p.phones import phones_of
from stationvoice_tools.graph.lexicon import build_vocabulary
from stationvoice_tools.io.tables import Selection, read_text
from stationvoice_tools.site.prompts import Prompts
from stationvoice_tools.stations.station_list import read_stations

_HEADER = "path\tspeaker\ttext"
_GUARD_SECONDS, _PATIENCE_SECONDS = 0.15, 6.0  # for the click of the key; for the speaker to start
_ENDPOINTING = EndpointSettings(pause_ms=500)
_MIN_PEAK, _MIN_SNR_DB = 0.01, 10.0


def record(
    stations: Path,
    output: Path,
    speaker: str,
    count: int,
    bundle: str | None,
    device: str | None,
    audio: list[Path] | None,
    columns: list[tuple[str, str]],
    where: list[tuple[str, str]],
    sheet: str | None,
) -> None:
    if not re.fullmatch(r"\w[\w-]{0,39}", speaker := normalise(speaker)):
        raise StationVoiceError("--speaker must be one word of letters and digits, up to 40")
    old = load_recognizer(bundle).bundle
    if old.model.provenance.language != "korean":
        raise StationVoiceError("record needs a Korean bundle")
    listed, _ = read_stations(stations, commands=True, derive_codes=True, selection=Selection(columns, where, sheet))
    recognizer = Recognizer(replace(old, vocabulary=build_vocabulary(old.model.tying, listed, None), language=None))
    forms = (station.korean_forms[0][0] for station in listed)
    prompts = Prompts({written: phones_of(spoken) for written, spoken in forms})
    (output / speaker).mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(output / ".lock", blocking=False):
            source: Source = FilePlayer(audio) if audio else Microphone(device)
            with contextlib.closing(source):
                _Sitting(recognizer, source, output, speaker).run(prompts, count)
    except filelock.Timeout:
        raise StationVoiceError(f"someone else is recording into {output}") from None


class _Sitting:
    """The manifest is written after every take, so stopping at any moment loses nothing."""

    def __init__(self, recognizer: Recognizer, source: Source, folder: Path, speaker: str) -> None:
        if source.trouble:
            raise AudioError(source.trouble)
        self._recognizer, self._capture, self._speaker = recognizer, Capture(source), speaker
        self._key, self._manifest = AnswerKey(recognizer.bundle.vocabulary.entries), folder / "manifest.tsv"
        self._text, self._rows = _HEADER, []
        if self._manifest.exists():  # it is only ever added to, so that columns of the user's own are kept
            self._text = read_text(self._manifest).rstrip("\r\n")
            if not self._text.startswith(_HEADER):
                raise StationVoiceError(
                    f"{self._manifest} must begin with the columns path, speaker and text, with tabs"
                )
            self._rows = [(u.speaker, u.text) for u in read_manifest(self._manifest)]

    def run(self, prompts: Prompts, count: int) -> None:
        print("Press Enter, then say the name once, as you would to a ticket machine.")
        print("Before Enter, type r to record the last name again, s to skip this one, or q to stop.")
        skipped: list[str] = []
        while len(own := [text for speaker, text in self._rows if speaker == self._speaker]) < count:
            name = prompts.next(own, [text for speaker, text in self._rows if speaker != self._speaker], skipped)
            if name is None or (answer := _ask(f"[{len(own) + 1}/{count}] {name}")) == "q":
                break
            if answer == "s":
                skipped.append(name)
            elif answer == "r" and own:
                print(f"again: {own[-1]}")
                self._take(own[-1])
            elif not answer:
                self._take(name)
        print(f"{self._manifest}: {len(own)} takes by {self._speaker}, {len(self._rows)} in all")

    def _take(self, name: str) -> None:
        endpointer = self._capture.listen(
            lambda noise: Endpointer(self._recognizer, noise, _ENDPOINTING, _GUARD_SECONDS, _PATIENCE_SECONDS),
            _GUARD_SECONDS,
        )
        rate = self._capture.noise_tracker.rate
        if endpointer.result is None or endpointer.result.reason in (Reason.TOO_LONG, Reason.LOST_AUDIO):
            print(f"  not kept: {endpointer.result.reason if endpointer.result else 'nothing was heard'}")
            return
        doubt = self._doubt(name, endpointer.samples, rate, endpointer.result)
        if doubt and _ask(f"  {doubt}. Type k to keep it, or just Enter to drop it") != "k":
            return
        path, data = f"{self._speaker}/{hashlib.sha256(name.encode()).hexdigest()[:12]}.flac", io.BytesIO()
        soundfile.write(data, endpointer.samples.clip(-1, 1), rate, "PCM_16", format="FLAC")
        write_atomically(self._manifest.parent / path, data.getvalue())
        if f"\n{path}\t" not in self._text:
            self._text += f"\n{path}\t{self._speaker}\t{name}"
            self._rows.append((self._speaker, name))
            write_atomically(self._manifest, f"{self._text}\n".encode())
        print("  kept")

    def _doubt(self, name: str, samples: np.ndarray, rate: int, result: Result) -> str | None:
        if is_clipped(samples):
            return "It is clipped: turn the gain down, or stand further back"
        if np.abs(samples).max() < _MIN_PEAK:
            return "It is very quiet: turn the gain up, or stand closer"
        if measured_snr(samples, rate) < _MIN_SNR_DB:
            return "There is nearly as much noise as speech"
        if not self._key.codes(name) & {candidate.code for candidate in result.candidates}:
            return f"It sounded more like {result.candidates[0].name if result.candidates else 'something else'}"
        return None


def _ask(prompt: str) -> str:
    """The keys of a Korean layout count too. The end of the input stops the sitting."""
    try:
        return input(f"{prompt} > ").strip().lower().translate(str.maketrans("ㄱㄴㅂㅏ", "rsqk"))
    except EOFError:
        return "q"
