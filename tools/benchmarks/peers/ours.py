"""A bundle through the Python interface."""

from pathlib import Path

import numpy as np

from benchmarks.harness.worker import RATE, Engine
from stationvoice.recognizer import Recognizer, Stream


class Ours(Engine):
    """A bundle, fed through `Recognizer.stream`."""

    def __init__(self, bundle: Path) -> None:
        self._recognizer = Recognizer.load(bundle)
        self._stream: Stream | None = None

    def push(self, pcm: bytes, whole: bool) -> None:
        self._stream = self._stream or self._recognizer.stream(RATE)
        self._stream.push(np.frombuffer(pcm, np.int16))

    def finish(self) -> str:
        stream, self._stream = self._stream, None
        candidates = stream.finish().candidates if stream else ()
        return candidates[0].name if candidates else ""
