"""What the recognisers are given side by side: lists of names, and short and long clips."""

import collections
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import tasks
from benchmarks.harness.worker import RATE, SAMPLE_BYTES
from stationvoice.audio.channels import main_channel
from stationvoice.audio.convert import Resampler, as_channels
from stationvoice_tools.corpus import audio
from stationvoice_tools.corpus.audio import faded
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.evaluation.conditions import Conditions

FEW, USUAL, MANY = 10, 640, 10_000  # names
LONG_SECONDS = 5
_BACKGROUND_SNR = 30
_STEADY = 1.3  # a noise is steady if its louder half has no more than this times its mean power
_FULL_SCALE = 32767
_MAX_SENTENCE_SECONDS = 60


class NameList(NamedTuple):
    """A list of names, and the task that it belongs to."""

    task: Path
    names: tuple[str, ...]


class PcmClip(NamedTuple):
    """A clip as every recogniser gets it: 16 kHz, 16-bit mono."""

    text: str
    pcm: bytes
    speech_end: float  # in seconds

    @classmethod
    def of(cls, text: str, samples: np.ndarray, rate: int = RATE, speech_end: float | None = None) -> PcmClip:
        """Convert samples at any rate. By default the speech ends with the clip."""
        mono = Resampler(rate, RATE).push(main_channel(as_channels(samples)), last=True)
        pcm = np.round(mono / max(1.0, np.abs(mono).max()) * _FULL_SCALE).astype(np.int16)
        return cls(text, pcm.tobytes(), speech_end or len(pcm) / RATE)

    @property
    def seconds(self) -> float:
        return len(self.pcm) / SAMPLE_BYTES / RATE

    @property
    def samples(self) -> np.ndarray:
        return np.frombuffer(self.pcm, np.int16) / np.float32(_FULL_SCALE)


class Group(NamedTuple):
    """The clips of ten names, to be recognised among those ten and among each longer list."""

    lists: dict[int, NameList]  # by size
    short: list[PcmClip]
    long: list[PcmClip]  # the same words, each in the middle of a faint background


def evenly[Item](items: Sequence[Item], count: int) -> list[Item]:
    """`count` evenly spaced items: at least one, and at most all."""
    count = min(len(items), max(1, count))
    return [items[number * len(items) // count] for number in range(count)]


def name_list(task: Path, size: int = USUAL) -> NameList:
    """The task's names, filled up to `size` with place names."""
    names = [station.entry.name for station in tasks.stations(task)]
    return NameList(task, tuple(tasks.filled_up(names, task.parents[1], size)))


def words(task: Path, conditions: Conditions = tasks.CLEAN, every: int = 1) -> list[PcmClip]:
    """The task's clips of listed names."""
    return [PcmClip.of(*clip) for clip in tasks.in_vocabulary(task, conditions)[::every]]


def groups(task: Path, sizes: Sequence[int], count: int, every: int) -> list[Group]:
    """Up to `count` groups, from the names that have the most clips."""
    clips, random = words(task), np.random.default_rng(0)
    noises = audio.read_sounds(task.parents[1] / "noise/train", RATE)
    steady = [noise for noise in noises if audio.speech_power(noise, RATE) < _STEADY * np.square(noise).mean()]
    spoken = collections.Counter(random.permutation([clip.text for clip in clips]).tolist())
    count = min(count, len(spoken) // FEW)
    ranked, made = [name for name, _ in spoken.most_common(count * FEW)], []
    for number in range(count):
        few = NameList(task, tuple(ranked[number::count]))
        short = [clip for clip in clips if clip.text in few.names][::every]
        long = [_in_background(clip, steady[random.integers(len(steady))], random) for clip in short]
        made.append(Group({size: few if size == FEW else name_list(task, size) for size in sizes}, short, long))
    return made


def _in_background(clip: PcmClip, noise: np.ndarray, random: np.random.Generator) -> PcmClip:
    word, length = faded(clip.samples, RATE), LONG_SECONDS * RATE
    before = (length - len(word)) // 2
    padded, power = np.pad(word, (before, length - len(word) - before)), audio.speech_power(word, RATE)
    mixed = audio.add_noise(padded, audio.excerpt(noise, length, random), power, _BACKGROUND_SNR)
    return PcmClip.of(clip.text, mixed, speech_end=(before + len(word)) / RATE)


def running_speech(data: Path, count: int) -> list[PcmClip]:
    """Long clips with no silence to leave out, each by another speaker. No name is the right answer."""
    manifest, length = read_manifest(data / "speech/pansori/manifest.tsv"), LONG_SECONDS * RATE
    by_speaker: dict[str, PcmClip] = {}
    for utterance in manifest:
        if len(by_speaker) < max(1, count) and utterance.speaker not in by_speaker:
            samples = audio.read_mono(utterance.path, RATE, _MAX_SENTENCE_SECONDS)
            if len(samples) >= length:
                by_speaker[utterance.speaker] = PcmClip.of("", samples[:length])
    return list(by_speaker.values())
