"""The microphone, through sounddevice."""

import atexit
import contextlib
import threading
import time
from typing import Any

import numpy as np
lazy import sounddevice  # fails without PortAudio, which files do not need

from stationvoice.audio.channels import missing_channel
from stationvoice.audio.sources import BLOCK_SECONDS, Feed
from stationvoice.errors import AudioError

_FIRST_AUDIO_SECONDS = 4.0
_STALL_SECONDS = 1.0
_CHECK_SECONDS = 0.5
_RETRY_SECONDS = 1.0
_HUNG_SECONDS = 15.0
_MAX_REAL_CHANNELS = 8  # an audio server claims 32 or more, and makes up those that the device lacks


class Microphone:
    """A `Source` that is opened at its own rate, since many refuse any other, and reopened whenever it is lost."""

    def __init__(self, name: str | None = None, channels: int | None = None) -> None:
        """`name` is any part of the device's name, and it must have so many `channels`."""
        try:
            self._library = sounddevice  # this first use imports it
        except OSError:
            raise AudioError("the microphone needs PortAudio: apt install libportaudio2") from None
        atexit.unregister(sounddevice._exit_handler)  # it closes every stream, and would wait on a dead one for ever
        self._last_try = time.monotonic()
        self._wanted, self._channels = name, channels or 1
        self.feed, self.name = Feed(), name or "default"
        self.trouble: str | None = None
        self._closed, self._tried = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._supervise, daemon=True)
        self._thread.start()
        if not self._tried.wait(2 * _FIRST_AUDIO_SECONDS):
            self.trouble = "the audio system does not answer"

    @property
    def hung(self) -> bool:
        """Whether it is stuck inside the audio library."""
        return time.monotonic() - max(self._last_try, self.feed.last_arrival) > _HUNG_SECONDS

    def cue(self, guard: float) -> None:
        """A real passenger needs no cue."""

    def close(self) -> None:
        """Stop capturing."""
        self._closed.set()
        self._thread.join(2 * _CHECK_SECONDS)  # a stream whose device is gone may never close

    def _supervise(self) -> None:
        while not self._closed.is_set():
            self._last_try = time.monotonic()
            try:
                self._capture()
            except (ValueError, self._library.PortAudioError) as error:
                self.trouble = f"cannot open the microphone: {error}. {self._choices()}"
            self._tried.set()
            if not self._closed.wait(_RETRY_SECONDS):
                with contextlib.suppress(self._library.PortAudioError):  # PortAudio lists devices only as it starts
                    self._library._terminate()
                with contextlib.suppress(self._library.PortAudioError):
                    self._library._initialize()

    def _capture(self) -> None:
        """Open the device, and capture until its audio stops."""
        device = self._library.query_devices(self._wanted, "input")
        self.name, rate = str(device["name"]), round(device["default_samplerate"])

        def copy(samples: np.ndarray, _frames: int, _time: Any, status: Any) -> None:
            self.feed.put(samples.copy(), rate, status.input_overflow)

        channels, opened = device["max_input_channels"], time.monotonic()
        if channels < self._channels:
            raise ValueError(missing_channel(channels, self._channels))
        if channels > _MAX_REAL_CHANNELS:
            channels = max(2, self._channels)
        size = round(rate * BLOCK_SECONDS)
        stream = self._library.InputStream(rate, size, device["index"], channels, "float32", "high", callback=copy)
        with contextlib.closing(stream):  # `close` aborts; the stream's own exit would first wait for it to drain
            stream.start()
            while self.feed.last_arrival < opened and time.monotonic() < opened + _FIRST_AUDIO_SECONDS:
                time.sleep(BLOCK_SECONDS)
            while time.monotonic() - self.feed.last_arrival < _STALL_SECONDS:
                self.trouble = None
                self._tried.set()
                if self._closed.wait(_CHECK_SECONDS):
                    return
            self.trouble = f"the microphone '{self.name}' stopped sending audio: is it unplugged?"

    def _choices(self) -> str:
        with contextlib.suppress(self._library.PortAudioError):
            if inputs := [repr(d["name"]) for d in self._library.query_devices() if d["max_input_channels"]]:
                return f"The inputs are {', '.join(inputs)}"
        return "This machine has no audio input"
