"""Handlers for a technician's test recording, which stays in memory until it is fetched."""

import logging
from collections.abc import Callable

import numpy as np

from stationvoice.audio.sources import RATE
from stationvoice.audio.steps import Steps
from stationvoice.service.clients import Client
from stationvoice.service.dispatch import handles
from stationvoice.service.kiosk import Kiosk
from stationvoice_bridge.errors import Refused
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.messages import Message

log = logging.getLogger(__name__)

_FETCH_BYTES = 8192


class Recorder:
    """Makes one recording at a time, from a tap on the kiosk's capture loop."""

    def __init__(self, kiosk: Kiosk) -> None:
        self._kiosk = kiosk
        self._recording: _Recording | None = None

    def tick(self) -> None:
        """Abandon the recording if the microphone or its client is gone."""
        recording = self._recording
        if recording and (self._kiosk.source.trouble or recording.client not in self._kiosk.clients):
            recording.client.refuse(recording.id, Refused("no_microphone", "the microphone was lost"))
            self._stop()

    @handles(requests.Record)
    def _on_record(self, client: Client, request: requests.Record) -> None:
        self._kiosk.process_audio()  # audio from before the request is not recorded
        if self._kiosk.source.trouble:
            raise Refused("no_microphone", self._kiosk.source.trouble)
        if self._recording:
            raise Refused("busy", "a recording is under way")
        log.warning("recording %d ms for a technician", request.milliseconds)
        self._recording = _Recording(client, request, self._stop)
        self._kiosk.capture.tap = self._recording.add

    @handles(requests.Fetch)
    def _on_fetch(self, client: Client, request: requests.Fetch) -> Message:
        """Return a part of the client's recording. Fetching the last part discards the recording."""
        data = client.recording[request.start : request.start + _FETCH_BYTES]
        if request.start + _FETCH_BYTES >= len(client.recording):
            client.recording = b""
        return {"data": data}

    def _stop(self) -> None:
        self._recording = self._kiosk.capture.tap = None


class _Recording:
    """Collects 16-bit little-endian mono samples at 16 kHz, and answers the request once it has enough."""

    def __init__(self, client: Client, request: requests.Record, on_done: Callable[[], None]) -> None:
        self.client, self.id, self._on_done = client, request.id, on_done
        self._size = 2 * (request.milliseconds * RATE // 1000)  # bytes
        self._data = bytearray()

    def add(self, steps: Steps) -> None:
        samples = steps.samples.clip(-1, 1)
        self._data += np.round(32767 * samples).astype("<i2").tobytes()
        if len(self._data) >= self._size:
            self.client.recording = bytes(self._data[: self._size])
            self.client.reply(self.id, {"rate": RATE, "size": self._size})
            self._on_done()
