"""Cutting utterances out of endless audio, by their level over the background."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_FRAMES_PER_SECOND = 100
_PRE_ROLL = 50  # frames kept from before the onset, for soft consonants
_ONSET_WINDOW, _ONSET_FRAMES = 10, 6  # speech starts when so many of the last frames are loud: a click is shorter
_HANGOVER = 55  # quiet frames that end an utterance
_BACKGROUND_WINDOW = 300  # frames: a lasting rise in the noise becomes the background within this time
_BACKGROUND_QUANTILE = 0.2
_ONSET_DB, _HOLD_DB = 9.0, 6.0  # over the background
_RANGE_DB = 30.0  # an utterance's own echo, this far under its peak, does not hold it open
_QUIETEST_DB = -75.0  # of full scale


class Segment(NamedTuple):
    samples: np.ndarray  # [samples, channels]
    damaged: bool  # samples were lost within it


class Endpointer:
    """Takes blocks of any length. Holds at most `max_seconds` of audio, and then cuts just past that."""

    def __init__(self, rate: int, max_seconds: float) -> None:
        self._length = rate // _FRAMES_PER_SECOND
        self._max_frames = int(max_seconds * rate / self._length) + 1
        self._pending: np.ndarray | None = None
        self._levels: collections.deque[float] = collections.deque(maxlen=_BACKGROUND_WINDOW)
        self._loud: collections.deque[bool] = collections.deque(maxlen=_ONSET_WINDOW)
        self._frames: list[np.ndarray] = []
        self._peak: float | None = None  # of the utterance, while there is one
        self._quiet = 0
        self._since_loss = np.inf

    def push(self, block: np.ndarray, lost_before: bool = False) -> Iterator[Segment]:
        """float32 [samples, channels] -> the utterances that end in it."""
        if lost_before:
            self._since_loss = 0
        samples = block if self._pending is None else np.concatenate([self._pending, block])
        whole = len(samples) // self._length * self._length
        self._pending = samples[whole:]
        frames = samples[:whole].reshape(-1, self._length, samples.shape[1])
        levels = 10 * np.log10(np.nan_to_num(frames.var(axis=1).mean(axis=1)) + 10 ** (_QUIETEST_DB / 10))
        for frame, level in zip(frames, levels.tolist(), strict=True):
            self._frames.append(frame)
            self._since_loss += 1
            if self._ends_utterance(level):
                yield Segment(np.concatenate(self._frames), self._since_loss < len(self._frames))
                self._frames, self._peak = [], None
                self._loud.clear()

    def _ends_utterance(self, level: float) -> bool:
        self._levels.append(level)
        background = sorted(self._levels)[int(_BACKGROUND_QUANTILE * len(self._levels))]
        if self._peak is None:
            del self._frames[:-_PRE_ROLL]
            self._loud.append(level > background + _ONSET_DB)
            if sum(self._loud) >= _ONSET_FRAMES:
                self._peak, self._quiet = level, 0
            return False
        self._peak = max(self._peak, level)
        self._loud.append(level > max(background + _HOLD_DB, self._peak - _RANGE_DB))
        self._quiet = 0 if self._loud[-1] and self._loud[-2] and self._loud[-3] else self._quiet + 1
        return self._quiet >= _HANGOVER or len(self._frames) >= self._max_frames
