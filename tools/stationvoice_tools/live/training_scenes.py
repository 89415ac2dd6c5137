"""Random hall scenes with a label for each frame, from which the near-speech detector learns."""

from collections.abc import Sequence

import numpy as np
import scipy.ndimage
import scipy.signal
import soxr

from stationvoice.audio.sources import RATE
from stationvoice.audio.steps import BANK, STEP_SAMPLES
from stationvoice.endpoint.detector import FAR, NEAR
from stationvoice_tools.augment.environment import Environment, log_uniform
from stationvoice_tools.augment.psola import FramePlan, resynthesise
from stationvoice_tools.corpus.audio import faded
from stationvoice_tools.corpus.pitch_marks import pitch_marks
from stationvoice_tools.live.rooms import mix_into, reverberated, step_powers, synthetic_hall

STEPS = 320  # in a scene: 6.4 s
_SAMPLES = STEPS * STEP_SAMPLES
_ACTIVE_RANGE_DB = 24.0  # dry speech counts as active this far under its peak ...
_BRIDGED_STEPS = 7  # ... and across gaps shorter than this
_SPEEDS = (0.85, 1.4)  # the fastest sounds like a child
_NEAR_DRR_DB, _FAR_DRR_DB = (1.0, 16.0), (-13.0, -3.0)
_SNR_DB, _QUIET_SNR_DB = (8.0, 25.0), (25.0, 70.0)  # of the passenger
_NEAR_LEVEL_DB, _FAR_LEVEL_DB, _PROMPT_LEVEL_DB = (-3.0, 3.0), (-16.0, 1.0), (0.0, 14.0)
_PROMPT_SHARE = 0.25
_SYNTHETIC_HALLS = 400
_LONE_WORD_SHARE = 0.75
_CONTEXT_SAMPLES = RATE // 16  # around a word, so that its pitch can be tracked to its edges


class SceneMaker:
    """Mixes passengers, far talkers and noise in one room. The same number always gives the same scene."""

    def __init__(
        self, corpora: Sequence[Sequence[np.ndarray]], rooms: Sequence[np.ndarray], environment: Environment
    ) -> None:
        """Each corpus is a list of clips, and is drawn from as often as any other."""
        random = np.random.default_rng(0)
        self._corpora, self._environment = corpora, environment
        synthetic = [synthetic_hall(random) for _ in range(_SYNTHETIC_HALLS)]
        self._rooms = (rooms or synthetic, synthetic)
        voices = [clip / clip.std() for corpus in corpora for clip in corpus[:300] if len(clip) > RATE]
        self._noises = [self._noise(voices or corpora[0], random) for _ in range(20 * len(rooms) + 20)]

    def scene(self, number: int, lone_words: bool) -> tuple[np.ndarray, np.ndarray]:
        """Mel energies [2 * STEPS, bands], and the label of each step. With `lone_words`, most talks are of those."""
        random = np.random.default_rng(number)
        rooms = self._rooms[random.integers(2)]
        room = _resampled(rooms[int(random.integers(len(rooms)))], log_uniform((0.85, 1.18), random))
        scene, labels = self._background(random), np.zeros(STEPS, np.int8)

        def add(speech: np.ndarray, label: int, start: int, drr_db: float, level_db: float) -> None:
            mix_into(scene, reverberated(speech, room, drr_db, level_db), start * STEP_SAMPLES)
            steps = start + np.flatnonzero(_activity(speech))
            steps = steps[(steps >= 0) & (steps < STEPS)]
            labels[steps[labels[steps] != NEAR]] = label

        if random.random() < _PROMPT_SHARE:  # near speech too, but a passenger after it is no further for being quieter
            prompt = np.concatenate([self._talk(random) for _ in range(2)])[: random.integers(RATE, 5 * RATE // 2)]
            add(faded(prompt, RATE), NEAR, 0, random.uniform(*_NEAR_DRR_DB), random.uniform(*_PROMPT_LEVEL_DB))
        for label, talks in (
            (FAR, random.choice(4, p=(0.2, 0.3, 0.35, 0.15))),
            (NEAR, random.choice(3, p=(0.2, 0.4, 0.4))),
        ):
            for _ in range(talks):
                talk = self._lone_word if lone_words and random.random() < _LONE_WORD_SHARE else self._talk
                speech, start = talk(random), int(random.integers(10, STEPS - 35))
                drr = random.uniform(*(_NEAR_DRR_DB if label == NEAR else _FAR_DRR_DB))
                if label == NEAR and random.random() < 0.15:
                    drr = random.uniform(18, 60)
                level = random.uniform(*(_NEAR_LEVEL_DB if label == NEAR else _FAR_LEVEL_DB))
                add(speech, label, start, drr, level)
        # The padding centres each frame on its own 10 ms.
        return self._environment.capture(np.pad(scene, (BANK.length - BANK.hop, 0)), BANK, random), labels

    def _talk(self, random: np.random.Generator) -> np.ndarray:
        """Dry speech: a word or a few phrases, whole or cut from running speech."""
        corpus, speed = self._corpora[int(random.integers(len(self._corpora)))], log_uniform(_SPEEDS, random)
        parts = []
        for _ in range(random.choice(3, p=(0.75, 0.15, 0.1)) + 1):
            clip = corpus[int(random.integers(len(corpus)))]
            if len(clip) > 1.5 * RATE or random.random() < 0.4:
                length = round(0.25 * 12 ** random.random() ** 1.7 * RATE)  # 0.25 to 3 s, and mostly short
                starts = random.integers(max(1, len(clip) - length), size=2)
                clip = max((clip[start : start + length] for start in starts), key=np.std)
            gain = 10 ** (random.uniform(-3, 3) / 20) / (clip.std() + 1e-6)
            parts += [faded(clip, RATE) * np.float32(gain), np.zeros(round(random.uniform(0, 0.7) * RATE), np.float32)]
        speech = _resampled(np.concatenate(parts[:-1]), speed)
        if random.random() < 0.3:  # a loudspeaker, or just another voice
            edges = log_uniform((60, 400), random), log_uniform((3000, 7900), random)
            speech = scipy.signal.sosfilt(scipy.signal.butter(1, edges, "band", fs=RATE, output="sos"), speech)
        return speech.astype(np.float32)

    def _lone_word(self, random: np.random.Generator) -> np.ndarray:
        """A syllable or two, resynthesised as a word is said on its own: drawn out, and dying away.

        Such an ending looks much like reverberation, which speech that was cut from a sentence would never teach.
        """
        corpus = self._corpora[int(random.integers(len(self._corpora)))]
        clip, length = corpus[int(random.integers(len(corpus)))], round(random.uniform(0.12, 0.45) * RATE)
        starts = random.integers(max(1, len(clip) - length), size=3)
        start = max(starts, key=lambda at: clip[at + length // 2 : at + length].std())  # so that it ends in a vowel
        clip = clip[max(0, start - _CONTEXT_SAMPLES) : start + length + _CONTEXT_SAMPLES]
        frames = max(20, round(length / BANK.hop * random.uniform(1.0, 2.6)))
        progress = np.linspace(0, 1, frames)
        paces = 1 - random.uniform(0, 0.85) * progress
        paces *= length / (BANK.hop * paces.sum())
        sources = min(start, _CONTEXT_SAMPLES) + BANK.hop * (np.cumsum(paces) - paces)
        pitches = log_uniform((0.9, 1.6), random) * np.exp(random.normal(-0.05, 0.15) * progress)
        decibels = random.uniform(10, 40) * progress ** random.uniform(1.8, 6)
        decibels += random.uniform(0, 25) * np.exp(-np.arange(frames) / random.uniform(1, 6))
        plan = FramePlan(sources, paces, pitches, 10 ** (-decibels / 20))
        word = resynthesise(clip, pitch_marks(clip, RATE), plan, BANK.hop, random)
        return _resampled(faded(word, RATE), log_uniform((0.9, 1.25), random))

    def _noise(self, voices: Sequence[np.ndarray], random: np.random.Generator) -> np.ndarray:
        noise = self._environment.background(_SAMPLES + 2 * RATE, voices, random)
        if random.random() < 0.6:
            room = self._rooms[1][random.integers(_SYNTHETIC_HALLS)]
            noise = reverberated(noise, room, random.uniform(-12, 6))[: len(noise)]
        return (noise / (noise.std() + 1e-9)).astype(np.float32)[RATE // 2 :]

    def _background(self, random: np.random.Generator) -> np.ndarray:
        scene = np.float32(10 ** random.uniform(-2.5, -0.7)) * random.standard_normal(_SAMPLES, np.float32)
        for layer in range(random.integers(1, 4)):
            noise = self._noises[random.integers(len(self._noises))][random.integers(RATE) :][:_SAMPLES]
            swell = np.interp(np.arange(STEPS), np.linspace(0, STEPS, 5), random.normal(0, random.uniform(0, 4), 5))
            gains = 10 ** ((swell - layer * random.uniform(0, 8)) / 20)
            scene += noise * gains.astype(np.float32).repeat(STEP_SAMPLES)
        snr = random.uniform(*(_QUIET_SNR_DB if random.random() < 0.15 else _SNR_DB))
        return scene * np.float32(10 ** (-snr / 20) / scene.std())


def _resampled(samples: np.ndarray, speed: float) -> np.ndarray:
    return soxr.resample(samples, RATE * speed, RATE, "LQ")


def _activity(speech: np.ndarray) -> np.ndarray:
    """Whether dry speech is active in each step."""
    powers = step_powers(speech)
    active = np.pad(powers > powers.max() * 10 ** (-_ACTIVE_RANGE_DB / 10), _BRIDGED_STEPS)
    return scipy.ndimage.binary_closing(active, np.ones(_BRIDGED_STEPS))[_BRIDGED_STEPS:-_BRIDGED_STEPS]
