"""The capture loop: from a source's feed, through the noise tracker, to whoever is listening."""

import threading
from collections.abc import Callable
from typing import Protocol

from stationvoice.audio.noise_tracker import NoiseTracker
from stationvoice.audio.sources import Block, Source
from stationvoice.errors import AudioError

_CHECK_SECONDS = 0.5  # between looks at a source that sends nothing


class Listener(Protocol):
    """Takes live audio until it is `over`."""

    over: bool

    @property
    def slack_seconds(self) -> float:
        """How much more audio may gather before the listener needs it."""

    def push(self, block: Block) -> None:
        """Take the next block, and pass it on to the noise tracker."""

    def lose_audio(self) -> None:
        """End, because the rest of the audio will not come."""


class Capture:
    """Owns a source's audio, on one thread. Between listens, the audio only updates the noise tracker."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.noise_tracker = NoiseTracker(16000)  # replaced as soon as the source shows another rate
        self.tap: Callable[[Block], None] | None = None  # gets every block
        self._listener: Listener | None = None

    def start(self, listener: Listener, guard: float, wake: Callable[[], None]) -> None:
        """Give further audio to `listener`. The source's thread calls `wake` whenever `pump` has work for it."""
        self._listener, self.source.feed.wake = listener, wake
        self.source.feed.slack_seconds = listener.slack_seconds
        self.source.cue(guard)

    def stop(self) -> None:
        """End the listen, if there is one."""
        self._listener = self.source.feed.wake = None

    def pump(self) -> None:
        """Process all the audio that has arrived. Never waits."""
        for block in self.source.feed.drain():
            if block.rate != self.noise_tracker.rate:  # another device
                self._lose_audio()
                self.noise_tracker = NoiseTracker(block.rate)
            if self.tap:
                self.tap(block)
            if self._listener and not self._listener.over:
                self._listener.push(block)
                self.source.feed.slack_seconds = self._listener.slack_seconds
            else:
                self.noise_tracker.add(block.samples)
        if self.source.trouble:
            self._lose_audio()

    def listen[L: Listener](self, new_listener: Callable[[NoiseTracker], L], guard: float = 0.0) -> L:
        """Make a listener, and block until it is over. Raises `AudioError` if the source fails."""
        arrived = threading.Event()
        self.source.feed.wake = arrived.set
        self._pump_until(lambda: len(self.noise_tracker.bands) > 0, arrived)
        self.source.feed.forget_loss()  # the feed may have filled up while nobody was listening
        listener = new_listener(self.noise_tracker)
        self.start(listener, guard, arrived.set)
        self._pump_until(lambda: listener.over, arrived)
        self.stop()
        return listener

    def _pump_until(self, done: Callable[[], bool], arrived: threading.Event) -> None:
        while True:
            self.pump()
            if self.source.trouble:
                raise AudioError(self.source.trouble)
            if done():
                return
            arrived.wait(_CHECK_SECONDS)
            arrived.clear()

    def _lose_audio(self) -> None:
        if self._listener and not self._listener.over:
            self._listener.lose_audio()
