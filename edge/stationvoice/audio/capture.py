"""The capture loop, which every listener to live audio shares.

    feed -> level meter -> channel -> resampler -> echo canceller -> steps -> noise tracker, listener

A new stage of audio belongs in `_Input.process`.
"""

import threading
from collections.abc import Callable
from typing import Protocol

import numpy as np

from stationvoice.audio.channels import LIVE_RANGE_DB, channels_with_signal
from stationvoice.audio.clipping import live_clipped_share, live_peaks
from stationvoice.audio.convert import Resampler
from stationvoice.audio.echo import EchoCanceller
from stationvoice.audio.meter import LevelMeter
from stationvoice.audio.noise_tracker import NoiseTracker
from stationvoice.audio.sources import RATE, Block, Source
from stationvoice.audio.steps import StepCutter, Steps
from stationvoice.errors import AudioError

_CHECK_SECONDS = 0.5  # between looks at a source that sends nothing
_MAX_SAMPLE = 4.0  # of full scale; anything larger, or NaN, is a fault of the device


class Listener(Protocol):
    """Takes live audio until it is `over`."""

    over: bool

    @property
    def slack_seconds(self) -> float:
        """How much more audio may gather before the listener needs it."""

    def push(self, steps: Steps) -> None:
        """Take the next steps. The noise tracker has them already."""

    def lose_audio(self) -> None:
        """End, because the rest of the audio will not come."""


class _Input:
    """The stages for one device, which has one rate and one number of channels."""

    def __init__(self, rate: int, channels: int, channel: int | None, echo_channel: int | None) -> None:
        self.format, self._echo_channel = (rate, channels), echo_channel
        self._choices = [c for c in range(channels) if c != echo_channel][:2] if channel is None else [channel]
        self.channel, self.meter = self._choices[0], LevelMeter(rate, channels)
        self._resampler, self._reference_resampler = Resampler(rate, RATE), Resampler(rate, RATE)
        self._canceller = None if echo_channel is None else EchoCanceller()
        self._cutter = StepCutter()

    def process(self, block: Block) -> Steps:
        channels = np.fmin(np.fmax(block.channels, -_MAX_SAMPLE), _MAX_SAMPLE)
        self.meter.add(channels)
        self.channel = self._choices[channels_with_signal(self.meter.swings[self._choices], LIVE_RANGE_DB)[0]]
        samples = channels[:, self.channel].copy()
        clipped = live_clipped_share(live_peaks(samples[None]), len(samples))
        samples = self._resampler.push(samples)
        echo = np.zeros_like(samples)
        if self._canceller:
            reference = self._reference_resampler.push(channels[:, self._echo_channel].copy())
            samples, echo = self._canceller.process(samples, reference)
        return self._cutter.push(samples, echo, clipped, block.lost_before)


class Capture:
    """Owns a source's audio, on one thread. Between listens, the audio only updates the meter and the noise tracker.

    `channel` hears the passenger. By default it is the first, or the second if the first carries next to nothing.
    `echo_channel` carries the kiosk's own sound, which is then cancelled.
    """

    def __init__(self, source: Source, channel: int | None = None, echo_channel: int | None = None) -> None:
        self.source, self._channels = source, (channel, echo_channel)
        self.noise_tracker = NoiseTracker()
        self.tap: Callable[[Steps], None] | None = None  # gets all audio
        self._input: _Input | None = None
        self._listener: Listener | None = None

    @property
    def is_dead(self) -> bool:
        """Whether the passenger's channel has had no signal at all for 3 s."""
        return self._input is not None and self._input.meter.is_dead(self._input.channel)

    def levels(self) -> tuple[int, list[dict[str, float]]]:
        """The passenger's channel, and the meter's readings of every channel. There are none before any audio."""
        return (self._input.channel, self._input.meter.readings()) if self._input else (0, [])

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
            if self._input is None or self._input.format != (block.rate, block.channels.shape[1]):
                if self._input:  # another device
                    self._lose_audio()
                    self.noise_tracker = NoiseTracker()
                self._input = _Input(block.rate, block.channels.shape[1], *self._channels)
            steps = self._input.process(block)
            self.noise_tracker.add(steps)
            if self.tap:
                self.tap(steps)
            if self._listener and not self._listener.over:
                self._listener.push(steps)
                self.source.feed.slack_seconds = self._listener.slack_seconds
        if self.source.trouble:
            self._lose_audio()

    def listen[L: Listener](self, new_listener: Callable[[NoiseTracker], L], guard: float = 0.0) -> L:
        """Make a listener, and block until it is over. Raises `AudioError` if the source fails."""
        arrived = threading.Event()
        self.source.feed.wake = arrived.set
        self._pump_until(lambda: len(self.noise_tracker.energies) > 0, arrived)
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


def channels_needed(channel: int | None, echo_channel: int | None) -> int | None:
    """How many channels a source must have for these settings; `None` if any number will do."""
    if echo_channel is None:
        return None if channel is None else channel + 1
    return max(channel or 0, echo_channel, 1) + 1
