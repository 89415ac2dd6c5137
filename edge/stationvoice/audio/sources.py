"""Where live audio comes from. A source fills a `Feed` on its own thread, and the consumer drains it."""

import collections
import itertools
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from stationvoice.audio.convert import Resampler, to_mono
from stationvoice.audio.files import read_audio

BLOCK_SECONDS = 0.04
_FEED_SECONDS = 5.0
_FILE_RATE = 16000
_MAX_FILE_SECONDS = 60.0
REACTION_SECONDS = 0.3  # between the end of the guard time and the start of a file
_HISS = 1e-4  # of full scale: a real microphone is never silent


class Block(NamedTuple):
    samples: np.ndarray  # mono
    rate: int
    lost_before: bool


class Feed:
    """Bounded. What does not fit is dropped, counted, and marked on the next block."""

    def __init__(self) -> None:
        self.wake: Callable[[], None] | None = None  # set while the consumer is waiting for audio
        self.slack_seconds = 0.0  # this much may gather first: waking up costs more than the work on one block
        self.overflows = 0
        self.last_arrival = 0.0
        self._waiting: collections.deque[tuple[np.ndarray, int, bool]] = collections.deque()
        self._lost = False

    def put(self, channels: np.ndarray, rate: int, lost_before: bool = False) -> None:
        self.last_arrival = time.monotonic()
        full = len(self._waiting) >= _FEED_SECONDS / BLOCK_SECONDS
        if (lost_before or full) and not self._lost:
            self._lost = True
            self.overflows += 1
        if not full:
            self._waiting.append((channels, rate, self._lost))
            self._lost = False
        if (wake := self.wake) and len(self._waiting) * len(channels) >= int(self.slack_seconds * rate):
            wake()

    def forget_loss(self) -> None:
        """Do not mark the next block for what was dropped so far."""
        self._lost = False

    def drain(self) -> list[Block]:
        """All that has arrived, joined into as few blocks as can be."""
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        groups = itertools.groupby(taken, key=lambda item: (item[0].shape[1], *item[1:]))
        return [Block(to_mono(np.concatenate([item[0] for item in group])), *key[1:]) for key, group in groups]


class Source(Protocol):
    feed: Feed
    name: str
    trouble: str | None  # why no audio is coming

    @property
    def hung(self) -> bool:
        """Stuck inside the audio library, which only a restart mends."""

    def cue(self, guard: float) -> None:
        """A listen begins."""

    def close(self) -> None: ...


class FilePlayer:
    """In place of a microphone: faint hiss in real time, and at each listen the next of its files."""

    hung = False

    def __init__(self, paths: Sequence[Path]) -> None:
        self.feed, self.name = Feed(), ", ".join(path.name for path in paths)
        self.trouble: str | None = None
        clips = (read_audio(path, _MAX_FILE_SECONDS) for path in paths)
        self._clips = itertools.cycle([Resampler(rate, _FILE_RATE).push(to_mono(c), last=True) for c, rate in clips])
        self._playing: collections.deque[np.ndarray] = collections.deque()
        self._closed = threading.Event()
        threading.Thread(target=self._play, daemon=True).start()

    def cue(self, guard: float) -> None:
        size, clip = round(BLOCK_SECONDS * _FILE_RATE), next(self._clips)
        lead = round((guard + REACTION_SECONDS) * _FILE_RATE)
        self._playing = collections.deque(np.pad(clip, (lead, -(lead + len(clip)) % size)).reshape(-1, size))

    def close(self) -> None:
        self._closed.set()

    def _play(self) -> None:
        random, due = np.random.default_rng(0), time.monotonic()
        while not self._closed.wait((due := due + BLOCK_SECONDS) - time.monotonic()):
            hiss = _HISS * random.standard_normal(round(BLOCK_SECONDS * _FILE_RATE), np.float32)
            block = playing.popleft() if (playing := self._playing) else hiss
            self.feed.put((block if block.any() else hiss)[:, None], _FILE_RATE)
