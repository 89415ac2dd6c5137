"""What the recognisers are given side by side: lists of names, and short and long clips."""

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

import tasks
from stationvoice.audio.convert import Resampler, as_channels, to_mono
from stationvoice_tools.corpus import audio
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.evaluation.conditions import Conditions
from worker import RATE, SAMPLE_BYTES

Item = TypeVar("Item")

FEW, USUAL, MANY = 10, 640, 10_000  # names
LONG_SECONDS = 5
_BACKGROUND_SNR = 30
_STEADY = 1.3  # a noise is steady if its louder half has no more than this times its mean power
_FULL_SCALE = 32767
_MAX_SENTENCE_SECONDS = 60


class NameList(NamedTuple):
    task: Path
    names: tuple[str, ...]


class Take(NamedTuple):
    """A clip as every recogniser gets it."""

    text: str
    pcm: bytes
    speech_end: float  # in seconds

    @classmethod
    def of(cls, text: str, samples: np.ndarray, rate: int = RATE, speech_end: float | None = None) -> Take:
        mono = Resampler(rate, RATE).push(to_mono(as_channels(samples)), last=True)
        pcm = np.round(mono / max(1.0, np.abs(mono).max()) * _FULL_SCALE).astype(np.int16)
        return cls(text, pcm.tobytes(), speech_end or len(pcm) / RATE)

    @property
    def seconds(self) -> float:
        return len(self.pcm) / SAMPLE_BYTES / RATE

    @property
    def samples(self) -> np.ndarray:
        return np.frombuffer(self.pcm, np.int16) / np.float32(_FULL_SCALE)


class Group(NamedTuple):
    """The clips of ten names, which are heard among those ten, and among each longer list."""

    lists: dict[int, NameList]  # by size
    short: list[Take]
    long: list[Take]  # the same words, each in the middle of a faint background


def evenly[Item](items: Sequence[Item], count: int) -> list[Item]:
    """That many, but at least one and at most all."""
    count = min(len(items), max(1, count))
    return [items[number * len(items) // count] for number in range(count)]


def name_list(task: Path, size: int = USUAL) -> NameList:
    """The task's own, filled up with place names."""
    names = [station.entry.name for station in tasks.stations(task)]
    return NameList(task, tuple(tasks.filled_up(names, task.parents[1], size)))


def words(task: Path, conditions: Conditions = tasks.CLEAN, every: int = 1) -> list[Take]:
    return [Take.of(*clip) for clip in tasks.in_vocabulary(task, conditions)[::every]]


def groups(task: Path, sizes: Sequence[int], count: int, every: int) -> list[Group]:
    """Of the names that have the most clips."""
    takes, random = words(task), np.random.default_rng(0)
    noises = audio.read_sounds(task.parents[1] / "noise/train", RATE)
    steady = [noise for noise in noises if audio.speech_power(noise, RATE) < _STEADY * np.square(noise).mean()]
    spoken = collections.Counter(random.permutation([take.text for take in takes]).tolist())
    count = min(count, len(spoken) // FEW)
    ranked, made = [name for name, _ in spoken.most_common(count * FEW)], []
    for number in range(count):
        few = NameList(task, tuple(ranked[number::count]))
        short = [take for take in takes if take.text in few.names][::every]
        long = [_in_background(take, steady[random.integers(len(steady))], random) for take in short]
        made.append(Group({size: few if size == FEW else name_list(task, size) for size in sizes}, short, long))
    return made


def _in_background(take: Take, noise: np.ndarray, random: np.random.Generator) -> Take:
    word, length = tasks.faded(take.samples, RATE), LONG_SECONDS * RATE
    before = (length - len(word)) // 2
    padded, power = np.pad(word, (before, length - len(word) - before)), audio.speech_power(word, RATE)
    mixed = audio.add_noise(padded, audio.excerpt(noise, length, random), power, _BACKGROUND_SNR)
    return Take.of(take.text, mixed, speech_end=(before + len(word)) / RATE)


def running_speech(data: Path, count: int) -> list[Take]:
    """Long clips with no silence to leave out, each by another speaker. No name is the right answer."""
    manifest, length = read_manifest(data / "speech/pansori/manifest.tsv"), LONG_SECONDS * RATE
    by_speaker: dict[str, Take] = {}
    for utterance in manifest:
        if len(by_speaker) < max(1, count) and utterance.speaker not in by_speaker:
            samples = audio.read_mono(utterance.path, RATE, _MAX_SENTENCE_SECONDS)
            if len(samples) >= length:
                by_speaker[utterance.speaker] = Take.of("", samples[:length])
    return list(by_speaker.values())
