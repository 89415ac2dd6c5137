"""The microphone, through sounddevice."""

import queue
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from stationvoice.errors import AudioError

_BLOCK_SECONDS = 0.02
_QUEUE_SECONDS = 5.0
_STALL_SECONDS = 4.0


class Microphone:
    """Opened at its own rate, since many refuse any other. `name` is any part of the device's name."""

    def __init__(self, name: str | None = None) -> None:
        try:
            import sounddevice  # fails without PortAudio, which files do not need
        except OSError:
            raise AudioError("the microphone needs PortAudio: apt install libportaudio2") from None
        self._blocks: queue.Queue[tuple[np.ndarray, bool]] = queue.Queue(round(_QUEUE_SECONDS / _BLOCK_SECONDS))
        self._lost = False
        try:
            device = sounddevice.query_devices(name, "input")
            self.name, self.rate = str(device["name"]), round(device["default_samplerate"])
            self._stream = sounddevice.InputStream(
                self.rate,
                blocksize=round(self.rate * _BLOCK_SECONDS),
                device=device["index"],
                channels=min(2, device["max_input_channels"]),
                dtype="float32",
                callback=self._copy,
            )
            self._stream.start()
        except (ValueError, sounddevice.PortAudioError) as error:
            inputs = [repr(device["name"]) for device in sounddevice.query_devices() if device["max_input_channels"]]
            choice = f"The inputs are {', '.join(inputs)}" if inputs else "This machine has no audio input"
            raise AudioError(f"cannot open the microphone: {error}. {choice}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._stream.close()

    def blocks(self) -> Iterator[tuple[np.ndarray, bool]]:
        """[samples, channels] for ever, each with whether samples were lost just before it."""
        while True:
            try:
                yield self._blocks.get(timeout=_STALL_SECONDS)
            except queue.Empty:
                raise AudioError(f"the microphone '{self.name}' stopped sending audio: is it unplugged?") from None

    def _copy(self, samples: np.ndarray, _frames: int, _time: Any, status: Any) -> None:
        try:
            self._blocks.put_nowait((samples.copy(), self._lost or status.input_overflow))
            self._lost = False
        except queue.Full:
            self._lost = True
