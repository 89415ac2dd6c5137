"""Where live audio comes from. A source fills a `Feed` on its own thread, and the consumer drains it."""

import collections
import itertools
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from stationvoice.audio.channels import main_channel, missing_channel
from stationvoice.audio.convert import Resampler
from stationvoice.audio.files import read_audio
from stationvoice.errors import AudioError

RATE = 16000  # of live audio, once it is resampled
BLOCK_SECONDS = 0.04
_FEED_SECONDS = 5.0
_MAX_FILE_SECONDS = 60.0
REACTION_SECONDS = 0.3  # between the end of the guard time and the start of a file
_HISS = 1e-4  # of full scale: a real microphone is never silent


class Block(NamedTuple):
    """Audio as the device sent it."""

    channels: np.ndarray  # float32 [samples, channels]
    rate: int
    lost_before: bool  # samples were dropped just before it


class Feed:
    """A bounded queue of audio between two threads. What does not fit is dropped, counted, and marked."""

    def __init__(self) -> None:
        self.wake: Callable[[], None] | None = None  # set while the consumer is waiting for audio
        self.slack_seconds = 0.0  # this much may gather first: waking up costs more than the work on one block
        self.overflows = 0
        self.last_arrival = 0.0
        self._waiting: collections.deque[tuple[np.ndarray, int, bool]] = collections.deque()
        self._lost = False

    def put(self, channels: np.ndarray, rate: int, lost_before: bool = False) -> None:
        """Add float32 [samples, channels], from the source's thread."""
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
        return [Block(np.concatenate([item[0] for item in group]), *key[1:]) for key, group in groups]


class Source(Protocol):
    """A microphone, or a stand-in for one."""

    feed: Feed
    name: str
    trouble: str | None  # why no audio is coming

    @property
    def hung(self) -> bool:
        """Whether it is stuck inside the audio library, which only a restart mends."""

    def cue(self, guard: float) -> None:
        """Note that a listen begins, with so many seconds of guard time."""

    def close(self) -> None:
        """Stop sending audio."""


class ManualSource:
    """A `Source` whose owner fills its feed, at any pace."""

    name, hung = "manual", False

    def __init__(self) -> None:
        self.feed = Feed()
        self.trouble: str | None = None

    def cue(self, guard: float) -> None:
        """Do nothing: the owner knows when a listen begins."""

    def close(self) -> None:
        """Do nothing: there is no device."""


class FilePlayer:
    """A `Source` that sends faint hiss in real time, and at each listen the next of its files."""

    hung = False

    def __init__(self, paths: Sequence[Path], channels: int | None = None) -> None:
        """It plays the first so many `channels` of each file, or by default the main one."""
        self.feed, self.name = Feed(), ", ".join(path.name for path in paths)
        self.trouble: str | None = None
        self._shape = round(BLOCK_SECONDS * RATE), channels or 1
        self._clips = itertools.cycle([_read_clip(path, channels) for path in paths])
        self._playing: collections.deque[np.ndarray] = collections.deque()
        self._closed = threading.Event()
        threading.Thread(target=self._play, daemon=True).start()

    def cue(self, guard: float) -> None:
        """Play the next file, a little after the guard time."""
        clip, lead = next(self._clips), round((guard + REACTION_SECONDS) * RATE)
        padded = np.pad(clip, ((lead, -(lead + len(clip)) % self._shape[0]), (0, 0)))
        self._playing = collections.deque(padded.reshape(-1, *self._shape))

    def close(self) -> None:
        """Stop sending audio."""
        self._closed.set()

    def _play(self) -> None:
        random, due = np.random.default_rng(0), time.monotonic()
        while not self._closed.wait((due := due + BLOCK_SECONDS) - time.monotonic()):
            hiss = _HISS * random.standard_normal(self._shape, np.float32)
            block = playing.popleft() if (playing := self._playing) else hiss
            self.feed.put(block if block.any() else hiss, RATE)


def _read_clip(path: Path, channels: int | None) -> np.ndarray:
    samples, rate = read_audio(path, _MAX_FILE_SECONDS)
    if samples.shape[1] < (channels or 1):
        raise AudioError(f"{path}: {missing_channel(samples.shape[1], channels or 1)}")
    chosen = samples.T[:channels].copy() if channels else [main_channel(samples)]
    return np.stack([Resampler(rate, RATE).push(channel, last=True) for channel in chosen], axis=1)
