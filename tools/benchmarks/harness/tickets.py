"""Synthetic ticket requests: the wordings of `wordings/`, with random stations, in spliced voices or eSpeak's."""

import functools
import io
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from benchmarks.harness import tasks
from benchmarks.harness.diphones import RATE, Voice
from stationvoice.bundle.format import BUNDLE, locate
from stationvoice_tools.corpus.audio import add_noise, excerpt, read_sounds, speech_power
from stationvoice_tools.corpus.manifest import Utterance, read_manifest
from stationvoice_tools.g2p.hangul import split
from stationvoice_tools.io.tables import read_table
from stationvoice_tools.stations.names import written_forms

_NOISY_EVERY, _SNR_DB = 3, 12.0
_MIN_UTTERANCES = 50  # of a speaker, to have enough diphones
_ESPEAK_VOICES = ("m1", "m3", "f2", "f4", "klatt", "klatt3")


class Ticket(NamedTuple):
    """A request's text, and the slots that it should fill."""

    text: str
    slots: dict[str, str | int]
    names: list[str]  # the stations, as they are said


def talks(data: Path, part: str) -> dict[str, list[Utterance]]:
    """The talks' utterances by speaker: the tuning speakers if `part` is "tune", or else the reporting ones."""
    task = "talk-words-tune" if part == "tune" else "talk-words"
    by_speaker: dict[str, list[Utterance]] = {u.speaker: [] for u in read_manifest(data / "tasks" / task / "test.tsv")}
    for utterance in read_manifest(data / "speech/pansori/manifest.tsv"):
        by_speaker.get(utterance.speaker, []).append(utterance)
    return by_speaker


def tickets(part: str, rounds: int = 2) -> list[Ticket]:
    """Each wording `rounds` times, with stations drawn evenly from the shipped list."""
    random = np.random.default_rng(len(part))
    stations = [entry.name for entry in BUNDLE.read(locate(None)).vocabulary.entries if entry.kind == "station"]
    rows = read_table(Path(__file__).parent / "wordings" / f"{part}.tsv", {"wording": (), "slots": ()}, ["wording"])
    made = []
    for row in rows * rounds:
        text, names = row.cells["wording"], []
        pairs = (pair.split("=") for pair in row.cells["slots"].split(";") if pair)
        slots: dict[str, str | int] = {k: int(v) if k in ("adults", "children", "seniors") else v for k, v in pairs}
        drawn = random.choice(stations, 3, replace=False).tolist()
        for slot, name in zip(("origin", "destination", "other"), drawn, strict=True):
            if f"{{{slot}}}" in text:
                names.append(written_forms(name)[0].replace(" ", ""))
                text = text.replace(f"{{{slot}}}", names[-1])
                slots |= {} if slot == "other" else {slot: name}
        made.append(Ticket(re.sub(r"(.)\{(\w+)\}", lambda m: m[1] + _particle(m[1], m[2]), text), slots, names))
    return made


def _particle(syllable: str, particle: str) -> str:
    """The form of `particle` that follows `syllable`."""
    coda = split(syllable).coda
    if particle == "로":
        return "로" if coda in ("", "ㄹ") else "으로"
    return {"이요": ("요", "이요"), "를": ("를", "을")}[particle][bool(coda)]


@functools.cache
def _voices(data: Path, part: str) -> list[Voice]:
    model = BUNDLE.read(locate(None)).model
    return [Voice(model, own) for own in talks(data, part).values() if len(own) >= _MIN_UTTERANCES]


def spoken(data: Path, part: str, voice: str, rounds: int = 2) -> list[tasks.Clip]:
    """One clip for each of `tickets`, in the voice "spliced" or "eSpeak". Every third is in noise."""
    random, clips = np.random.default_rng(0), []
    noises = read_sounds(data / ("noise/train" if part == "tune" else "noise/test"), RATE)
    for number, ticket in enumerate(tickets(part, rounds)):
        if voice == "spliced":
            voices = _voices(data, part)
            samples = voices[random.integers(len(voices))].say(ticket.text, random)
        else:
            command = ["espeak-ng", "-v", f"ko+{random.choice(_ESPEAK_VOICES)}", "-s", "165", "--stdout", ticket.text]
            samples, rate = soundfile.read(io.BytesIO(subprocess.check_output(command)), dtype="float32")
            samples = np.pad(soxr.resample(samples, rate, RATE), RATE // 4)
        noise = excerpt(noises[random.integers(len(noises))], len(samples), random)
        snr = _SNR_DB if number % _NOISY_EVERY == 0 else 45
        clips.append((ticket.text, add_noise(samples, noise, speech_power(samples, RATE), snr), RATE))
    return clips
