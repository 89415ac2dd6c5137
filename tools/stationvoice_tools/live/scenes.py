"""Test scenes: what a kiosk's microphone hears around one listen, composed from clips, rooms and noise."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stationvoice.audio.sources import RATE
from stationvoice_tools.corpus.audio import excerpt, faded
from stationvoice_tools.live.rooms import FAR_DRR_DB, NEAR_DRR_DB, mix_into, reverberated

_HISTORY_SECONDS, _EARLIER_PROMPT_SECONDS = 4.0, 8.0
_SCENE_SECONDS = 10.5  # after the listen begins
_FAR_LEVEL_DB = (-15.0, 0.0)  # against the passenger, as are all levels
_PROMPT_LEVEL_DB = (0.0, 10.0)
_LOUDSPEAKER_DRIVE = 0.6  # a sine at the prompt's peak comes out with 3% of harmonics
_FULL_SCALE_DB = 30.0


class Word(NamedTuple):
    """A clip at 16 kHz."""

    samples: np.ndarray
    text: str = ""
    speaker: str = ""
    codes: frozenset[str] = frozenset()


@dataclasses.dataclass(frozen=True)
class Material:
    """All that scenes are made of."""

    names: Sequence[Word]  # stations of the list
    rooms: Sequence[np.ndarray]
    noises: Sequence[np.ndarray]
    snr_db: float
    bystanders: Sequence[Word] = ()
    yeses: Sequence[Word] = ()
    noes: Sequence[Word] = ()


class Scene(NamedTuple):
    """The audio, the listen that the controller asks for, and the right answer."""

    channels: np.ndarray  # [samples, 1], or with the prompt's echo channel, [samples, 2]
    listen_at: int  # the sample
    guard: float
    answer: Word | None  # the name that the passenger wants, if there is one
    spoken: slice  # the samples in which that name is said


class _Stage:
    """One scene, while sounds are added to it. Times are in seconds from the start of the listen."""

    def __init__(self, material: Material, word: Word, random: np.random.Generator) -> None:
        self.material, self.word, self.random, self.guard = material, word, random, 0.15
        self._room = material.rooms[int(random.integers(len(material.rooms)))]
        self._drr_db = random.uniform(*NEAR_DRR_DB)
        self._noise = material.noises[int(random.integers(len(material.noises)))], int(random.integers(2**31))
        self._sounds: list[tuple[np.ndarray, float]] = []
        self._reference: np.ndarray | None = None
        self._history, self._spoken = _HISTORY_SECONDS, (0.0, 0.0)
        self._answer: Word | None = None

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def one_of(self, words: Sequence[Word]) -> Word:
        return words[int(self.random.integers(len(words)))]

    def other_name(self) -> Word:
        """By the same speaker, if there is one."""
        others = [word for word in self.material.names if not word.codes & self.word.codes]
        return self.one_of([word for word in others if word.speaker == self.word.speaker] or others)

    def near(self, samples: np.ndarray, start: float) -> float:
        """The passenger says this. Gives the time at which it ends."""
        self._sounds.append((reverberated(faded(samples, RATE), self._room, self._drr_db), start))
        return start + len(samples) / RATE

    def far(self, samples: np.ndarray, start: float) -> float:
        sound = reverberated(faded(samples, RATE), self._room, self.between(*FAR_DRR_DB), self.between(*_FAR_LEVEL_DB))
        self._sounds.append((sound, start))
        return start + len(samples) / RATE

    def name(self, start: float, samples: np.ndarray | None = None) -> None:
        """The passenger says the wanted name."""
        self._answer, self._spoken = (
            self.word,
            (start, self.near(self.word.samples if samples is None else samples, start)),
        )

    def split_name(self, pause: float) -> tuple[np.ndarray, float]:
        """The name with a pause at the quietest moment near its first syllable's end, and when that pause begins."""
        samples, size = self.word.samples, RATE // 100
        syllable = len(samples) // size / max(2, len(self.word.text))
        powers = np.square(samples[: len(samples) // size * size]).reshape(-1, size).mean(axis=1)
        low = round(0.75 * syllable)
        cut = size * (low + int(powers[low : round(1.25 * syllable) + 1].argmin()))
        parts = faded(samples[:cut], RATE), np.zeros(round(pause * RATE), np.float32), faded(samples[cut:], RATE)
        return np.concatenate(parts), cut / RATE

    def prompt(self, start: float, end: float, wired: bool) -> None:
        """The kiosk says other names of the list. If it is `wired`, its prompts also reach the echo channel."""
        length, parts = round((end - start) * RATE), list[np.ndarray]()
        while sum(map(len, parts)) < length:
            samples = faded(self.other_name().samples, RATE)
            parts += [np.zeros(round(self.between(0, 0.35) * RATE), np.float32), samples / (samples.std() + 1e-9)]
        prompt = faded(np.concatenate(parts)[-length:], RATE)
        prompt /= np.abs(prompt).max()
        played = np.tanh(np.float32(_LOUDSPEAKER_DRIVE) * prompt)
        sound = reverberated(played, self._room, self.between(*NEAR_DRR_DB), self.between(*_PROMPT_LEVEL_DB))
        self._sounds.append((sound, start + self.between(0, 0.02)))
        if wired:
            self._history, self._reference = -start, prompt / 2

    def scene(self) -> Scene:
        def sample(seconds: float) -> int:
            return round((self._history + seconds) * RATE)

        noise, seed = self._noise
        audio = excerpt(noise, sample(_SCENE_SECONDS), np.random.default_rng(seed))
        audio = audio * np.float32(10 ** (-self.material.snr_db / 20) / np.sqrt(np.square(audio).mean() + 1e-20))
        for sound, start in self._sounds:
            mix_into(audio, sound, sample(start))
        channels = [audio * np.float32(10 ** (-_FULL_SCALE_DB / 20))]
        if self._reference is not None:
            channels.append(np.pad(self._reference, (0, len(audio) - len(self._reference))))
        return Scene(np.stack(channels, axis=1), sample(0), self.guard, self._answer, slice(*map(sample, self._spoken)))


def _passenger(stage: _Stage) -> None:
    stage.name(stage.between(0.5, 1.5))


def _quick(stage: _Stage) -> None:
    stage.name(0.2)


def _after_prompt(stage: _Stage) -> None:
    stage.prompt(-2.0, 0.0, wired=False)
    stage.name(stage.between(0.3, 1.0))


def _after_announcement(stage: _Stage) -> None:
    stage.name(stage.far(stage.other_name().samples, stage.between(0.3, 1.0)) + stage.between(0.1, 1.2))


def _correction(stage: _Stage) -> None:
    at = stage.near(stage.other_name().samples, stage.between(0.5, 1.0)) + stage.between(0.15, 0.6)
    if stage.material.noes and stage.random.random() < 0.7:
        at = stage.near(stage.one_of(stage.material.noes).samples, at) + stage.between(0, 0.2)
    stage.name(at)


def _yes_first(stage: _Stage) -> None:
    stage.name(stage.near(stage.one_of(stage.material.yeses).samples, 0.6) + stage.between(0.15, 0.6))


def _slow(stage: _Stage) -> None:
    stage.name(stage.between(0.5, 1.0), stage.split_name(stage.between(0.15, 0.55))[0])


def _slow_in_guard(stage: _Stage) -> None:
    samples, pause_at = stage.split_name(stage.between(0.15, 0.55))
    stage.guard = pause_at + 0.15
    stage.name(0.05, samples)


def _cut_by_guard(stage: _Stage) -> None:
    stage.name(stage.guard - stage.between(0.3, 0.6) * len(stage.word.samples) / RATE)


def _over_prompt(stage: _Stage) -> None:
    _prompt_alone(stage)
    stage.name(stage.between(0.3, 2.0))


def _prompt_alone(stage: _Stage) -> None:
    stage.guard = 0.0
    stage.prompt(-_EARLIER_PROMPT_SECONDS, 3.5, wired=True)


def _announcement(stage: _Stage) -> None:
    stage.far(stage.word.samples, stage.between(0.5, 2.0))


def _bystander(stage: _Stage) -> None:
    stage.far(stage.one_of(stage.material.bystanders).samples[: 5 * RATE], stage.between(0.3, 2.0))


KINDS: frozendict[str, Callable[[_Stage], None]] = frozendict(
    {
        "passenger": _passenger,
        "quick": _quick,
        "after_prompt": _after_prompt,
        "after_announcement": _after_announcement,
        "correction": _correction,
        "yes_first": _yes_first,
        "slow": _slow,
        "slow_in_guard": _slow_in_guard,
        "cut_by_guard": _cut_by_guard,
        "over_prompt": _over_prompt,
        "prompt_alone": _prompt_alone,
        "announcement": _announcement,
        "bystander": _bystander,
        "noise": lambda _: None,
    }
)


def possible_kinds(material: Material) -> list[str]:
    """The kinds of scene that there are clips for."""
    lacking = {"yes_first": not material.yeses, "bystander": not material.bystanders}
    return [kind for kind in KINDS if not lacking.get(kind)]


def compose(kind: str, material: Material, number: int) -> Scene:
    """The scene of this kind for one name. In every kind, the same number has the same room, distance and noise."""
    stage = _Stage(material, material.names[number % len(material.names)], np.random.default_rng(number))
    KINDS[kind](stage)
    return stage.scene()
