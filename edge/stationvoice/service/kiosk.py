"""The kiosk's state: audio capture, the open listen, the bundle in use, and the faults. One thread owns it."""

import dataclasses
import hashlib
import logging
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import NamedTuple

from stationvoice.audio.capture import Capture
from stationvoice.audio.sources import Source
from stationvoice.endpoint.listen import Listen
from stationvoice.result import Reason, Result, Status
from stationvoice.service.clients import Client
from stationvoice.service.dispatch import handles
from stationvoice.service.metrics import Counters
from stationvoice.service.settings import Settings
from stationvoice.service.store import LoadedBundle
from stationvoice_bridge.errors import Refused
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.messages import MAX_SALE_MESSAGE, PROTOCOL_VERSION, Message, pack

log = logging.getLogger(__name__)

_ENVELOPE_BYTES = 32  # for a result's op and id
_PARTIAL_CHARACTERS = 400  # at most 1,600 bytes


class _OpenListen(NamedTuple):
    client: Client
    id: int
    listener: Listen


class Kiosk:
    """Runs listens for its clients, one at a time, and tells them of faults and new bundles.

    The audio source's thread calls `wake` when `process_audio` has work to do.
    """

    def __init__(self, source: Source, loaded: LoadedBundle, settings: Settings, wake: Callable[[], None]) -> None:
        self.source, self.loaded, self.settings = source, loaded, settings
        self._wake = wake
        self.capture = Capture(source, settings.channel, settings.echo_channel)
        self.counters = Counters()
        self.clients: set[Client] = set()
        self.faults: set[str] = set()
        self._listen: _OpenListen | None = None
        self._next_bundle: LoadedBundle | None = None  # waits for the end of the listen
        self._version = version("stationvoice")
        self.switch_bundle(loaded)

    @property
    def is_listening(self) -> bool:
        """Whether a listen is open."""
        return self._listen is not None

    def hello(self) -> Message:
        """Return the fields of the `hello` message."""
        return {
            "protocol": PROTOCOL_VERSION,
            "version": self._version,
            "vocabulary": self.vocabulary_hash,
            "names": len(self.loaded.recognizer.codes),
            "sentences": self.loaded.recognizer.bundle.language is not None,
            "barge_in": self.settings.echo_channel is not None,
            "faults": sorted(self.faults),
        }

    def join(self, client: Client) -> None:
        """Add a client whose link has come up, and tell it the active faults."""
        self.clients.add(client)
        for fault in sorted(self.faults):
            client.send("fault", 0, fault=fault, active=True)

    def leave(self, client: Client) -> None:
        """Remove a client whose link has gone down, and end its listen."""
        self.clients.discard(client)
        if self._listen and self._listen.client is client:
            self._end("link_reset")

    def set_fault(self, fault: str, cause: str | None) -> None:
        """Begin a fault, or with `cause` None end it. Only a change is logged and sent to the clients."""
        if (cause is not None) != (fault in self.faults):
            self.faults ^= {fault}
            log.log(logging.ERROR if cause else logging.INFO, "%s: %s", fault, cause or "over")
            for client in self.clients:
                client.send("fault", 0, fault=fault, active=cause is not None)

    def switch_bundle(self, loaded: LoadedBundle) -> None:
        """Use another bundle, now or at the end of the open listen, and send every client a new `hello`."""
        self._next_bundle = loaded if self._listen else None
        if self._listen is None:
            self.loaded = loaded
            entries = loaded.recognizer.bundle.vocabulary.entries
            listing = "".join(sorted(f"{entry.code}\t{entry.name}\n" for entry in entries))
            self.vocabulary_hash = hashlib.sha256(listing.encode()).hexdigest()[:16]
            log.info("bundle %s: %d names, vocabulary %s", loaded.sha256[:16], len(entries), self.vocabulary_hash)
            self.set_fault("bundle_fallback", "the active bundle would not load" if loaded.is_fallback else None)
            for client in self.clients:
                client.send("hello", 0, **self.hello())

    @handles(requests.Hello)
    def _on_hello(self, client: Client, request: requests.Hello) -> None:
        client.send("hello", request.id, **self.hello())

    @handles(requests.Ping)
    def _on_ping(self, client: Client, request: requests.Ping) -> Message:
        return {}

    @handles(requests.Cancel)
    def _on_cancel(self, client: Client, request: requests.Cancel) -> None:
        self._cancel(client, request.id)

    @handles(requests.Listen)
    def _on_listen(self, client: Client, request: requests.Listen) -> None:
        """Open a listen. It replaces the client's own last one, and a controller's also displaces a technician's."""
        self.process_audio()  # audio from before the request only updates the noise tracker
        if self._listen and self._listen.client is not client and not client.is_controller:
            raise Refused("busy", "a sale is under way")
        if self._listen and self._listen.client is not client:
            self._listen.client.refuse(self._listen.id, Refused("busy", "a sale has begun"))
            self._end("cancelled")
        self._cancel(client)
        codes = client.codes if request.same_codes else request.codes
        client.codes = codes or client.codes
        if request.same_codes and codes is None:
            raise Refused("bad_request", "same_codes, but no subset was sent since the link came up")
        if unknown := sorted((codes or frozenset()) - self.loaded.recognizer.codes):
            raise Refused("unknown_code", f"not in the vocabulary: {', '.join(unknown[:10])}")
        if request.sentence and not self.loaded.recognizer.bundle.language:
            raise Refused("bad_request", "this bundle has no domain for whole requests")
        if request.barge_in and self.settings.echo_channel is None:
            raise Refused("bad_request", "barge_in needs the setting echo_channel, or the prompt would be recognised")
        if self.source.trouble:
            raise Refused("no_microphone", self.source.trouble)
        guard, timeout = 0.0 if request.barge_in else request.guard_ms / 1000, request.timeout_ms / 1000
        recognizer = self.loaded.recognizer.with_thresholds(self.settings.accept, self.settings.confirm)
        listener = Listen(
            recognizer, self.capture.noise_tracker, self.settings.endpointing, guard, timeout, codes, request.sentence
        )
        self._listen = _OpenListen(client, request.id, listener)
        self.capture.start(listener, guard, self._wake)
        client.send("listening", request.id)

    def _cancel(self, client: Client, request_id: int | None = None) -> None:
        """End the client's open listen, if it has this id. `None` matches any id."""
        if self._listen and self._listen.client is client and request_id in (None, self._listen.id):
            client.send("cancelled", self._listen.id)
            self._end("cancelled")

    def process_audio(self) -> None:
        """Process the audio that has arrived, and send the faults, progress or result that follow from it."""
        listen, started = self._listen, time.monotonic()
        speech_sent, partial_sent = (
            (listen.listener.heard_speech, listen.listener.partial_text) if listen else (False, "")
        )
        self.capture.pump()
        trouble = self.source.trouble
        self.set_fault("microphone_missing", trouble)
        self.set_fault("microphone_dead", "no signal" if self.capture.is_dead and not trouble else None)
        if listen is None:
            return
        listener = listen.listener
        if listener.heard_speech and not speech_sent:
            listen.client.send("speech", listen.id)
        if listener.partial_text != partial_sent and not listener.over:
            listen.client.send("partial", listen.id, text=listener.partial_text[:_PARTIAL_CHARACTERS])
        if listener.result:
            timed = listener.result.reason not in (Reason.LOST_AUDIO, Reason.TOO_EARLY, Reason.TOO_LONG)
            latency = listener.quiet_seconds + time.monotonic() - started if timed else None
            self._report(listen, listener.result, latency)
        elif listener.over:
            listen.client.send("timeout", listen.id)
            self._end("timeout")

    def lose_audio(self) -> None:
        """End the listen under way, if any, with `lost_audio`."""
        if self._listen:
            self._report(self._listen, self._listen.listener.reject(Reason.LOST_AUDIO), None)

    def _report(self, listen: _OpenListen, result: Result, latency: float | None) -> None:
        """Send a result, and end the listen.

        Candidates are dropped from the end until it fits in `MAX_SALE_MESSAGE`. If the slots' own candidates do not
        fit, it is rejected as `too_long`.
        """
        if result.status is Status.REJECTED:  # so that no firmware can act on one by mistake
            result = dataclasses.replace(result, candidates=(), text="")
        while len(pack(result.as_dict())) > MAX_SALE_MESSAGE - _ENVELOPE_BYTES:
            has_alternatives = len(result.candidates) > len(result.slots or ())
            shorter = dataclasses.replace(result, candidates=result.candidates[:-1])
            result = shorter if has_alternatives else listen.listener.reject(Reason.TOO_LONG)
        listen.client.send("result", listen.id, **result.as_dict())
        log.info("%s %s", result.status, result.reason or f"{result.confidence:.2f}")  # never the station: privacy
        self.counters.count_result(result, latency, len(listen.listener.phrases) > 1)
        self._end(None)

    def _end(self, ending: str | None) -> None:
        """Close the listen, and count `ending`, which is `None` for a result that is already counted."""
        if ending:
            self.counters.endings[ending] += 1
        self._listen = None
        self.capture.stop()
        if self._next_bundle:
            self.switch_bundle(self._next_bundle)
