"""The board's state: its ear, the listen under way, the bundle in use, and its faults. One thread owns it."""

import dataclasses
import hashlib
import logging
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import NamedTuple

from stationvoice.audio.capture import Capture
from stationvoice.audio.sources import Source
from stationvoice.endpoint.endpointer import Endpointer
from stationvoice.result import Reason, Result, Status
from stationvoice.service.health import Counters
from stationvoice.service.peers import Peer
from stationvoice.service.settings import Settings
from stationvoice.service.store import Loaded
from stationvoice_bridge.errors import Refused
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.messages import MAX_SALE_MESSAGE, PROTOCOL_VERSION, Message, pack

log = logging.getLogger(__name__)

_ENVELOPE_BYTES = 32  # for a result's op and id


class _Listen(NamedTuple):
    peer: Peer
    id: int
    endpointer: Endpointer


class Kiosk:
    def __init__(self, source: Source, loaded: Loaded, settings: Settings, wake: Callable[[], None]) -> None:
        self.source, self.loaded, self.settings, self._wake = source, loaded, settings, wake
        self.capture = Capture(source)
        self.counters = Counters()
        self.peers: set[Peer] = set()
        self.faults: set[str] = set()
        self._listen: _Listen | None = None
        self._next: Loaded | None = None
        self._version = version("stationvoice")
        self.use(loaded)

    @property
    def is_listening(self) -> bool:
        return self._listen is not None

    def hello(self) -> Message:
        return {
            "protocol": PROTOCOL_VERSION,
            "version": self._version,
            "vocabulary": self.vocabulary_hash,
            "names": len(self.loaded.recognizer.codes),
            "sentences": self.loaded.recognizer.bundle.language is not None,
            "faults": sorted(self.faults),
        }

    def join(self, peer: Peer) -> None:
        self.peers.add(peer)
        for fault in sorted(self.faults):
            peer.send("fault", 0, fault=fault, active=True)

    def leave(self, peer: Peer) -> None:
        self.peers.discard(peer)
        if self._listen and self._listen.peer is peer:
            self._end("link_reset")

    def set_fault(self, fault: str, cause: str | None) -> None:
        """`None` says that it is over."""
        if (cause is not None) != (fault in self.faults):
            self.faults ^= {fault}
            log.log(logging.ERROR if cause else logging.INFO, "%s: %s", fault, cause or "over")
            for peer in self.peers:
                peer.send("fault", 0, fault=fault, active=cause is not None)

    def use(self, loaded: Loaded) -> None:
        """Switch bundles, but not in the middle of a listen."""
        self._next = loaded if self._listen else None
        if self._listen is None:
            self.loaded, entries = loaded, loaded.recognizer.bundle.vocabulary.entries
            listing = "".join(sorted(f"{entry.code}\t{entry.name}\n" for entry in entries))
            self.vocabulary_hash = hashlib.sha256(listing.encode()).hexdigest()[:16]
            log.info("bundle %s: %d names, vocabulary %s", loaded.sha256[:16], len(entries), self.vocabulary_hash)
            self.set_fault("bundle_fallback", "the active bundle would not load" if loaded.is_fallback else None)
            for peer in self.peers:
                peer.send("hello", 0, **self.hello())

    def listen(self, peer: Peer, request: requests.Listen) -> None:
        self.take_audio()  # what came before the request is background
        if self._listen and self._listen.peer is not peer and not peer.sells:
            raise Refused("busy", "a sale is under way")
        if self._listen and self._listen.peer is not peer:
            self._listen.peer.refuse(self._listen.id, Refused("busy", "a sale has begun"))
            self._end("cancelled")
        self.cancel(peer)
        codes = peer.codes if request.same_codes else request.codes
        peer.codes = codes or peer.codes
        if request.same_codes and codes is None:
            raise Refused("bad_request", "same_codes, but no subset was sent since the link came up")
        if unknown := sorted((codes or frozenset()) - self.loaded.recognizer.codes):
            raise Refused("unknown_code", f"not in the vocabulary: {', '.join(unknown[:10])}")
        if request.sentence and not self.loaded.recognizer.bundle.language:
            raise Refused("bad_request", "this bundle has no domain for whole requests")
        if self.source.trouble:
            raise Refused("no_microphone", self.source.trouble)
        guard, timeout = request.guard_ms / 1000, request.timeout_ms / 1000
        recognizer = self.loaded.recognizer.with_thresholds(self.settings.accept, self.settings.confirm)
        endpointer = Endpointer(
            recognizer, self.capture.noise_tracker, self.settings.endpointing, guard, timeout, codes, request.sentence
        )
        self._listen = _Listen(peer, request.id, endpointer)
        self.capture.start(endpointer, guard, self._wake)
        peer.send("listening", request.id)

    def cancel(self, peer: Peer, number: int | None = None) -> None:
        """That peer's listen, if it has one with this id. One that has just ended needs no second ending."""
        if self._listen and self._listen.peer is peer and number in (None, self._listen.id):
            peer.send("cancelled", self._listen.id)
            self._end("cancelled")

    def take_audio(self) -> None:
        """Process the audio that has arrived, and tell the peers what follows from it."""
        listen, started = self._listen, time.monotonic()
        announced = listen and listen.endpointer.heard_sound
        self.capture.pump()
        trouble = self.source.trouble
        self.set_fault("microphone_missing", trouble)
        self.set_fault("microphone_dead", "no signal" if self.capture.noise_tracker.dead and not trouble else None)
        if listen is None:
            return
        endpointer = listen.endpointer
        if endpointer.heard_sound and not announced:
            listen.peer.send("speech", listen.id)
        if endpointer.result:
            lost = endpointer.result.reason is Reason.LOST_AUDIO
            self._report(
                listen, endpointer.result, None if lost else endpointer.quiet_seconds + time.monotonic() - started
            )
        elif endpointer.over:
            listen.peer.send("timeout", listen.id)
            self._end("timeout")

    def lose_audio(self) -> None:
        """End the listen under way, if any, with `lost_audio`."""
        if self._listen:
            self._report(self._listen, self._listen.endpointer.reject(Reason.LOST_AUDIO), None)

    def _report(self, listen: _Listen, result: Result, latency: float | None) -> None:
        if result.status is Status.REJECTED:  # so that no firmware can act on one by mistake
            result = dataclasses.replace(result, candidates=(), text="")
        while len(pack(result.as_dict())) > MAX_SALE_MESSAGE - _ENVELOPE_BYTES:
            spare = len(result.candidates) > len(result.slots or ())
            shorter = dataclasses.replace(result, candidates=result.candidates[:-1])
            result = shorter if spare else listen.endpointer.reject(Reason.TOO_LONG)
        listen.peer.send("result", listen.id, **result.as_dict())
        log.info("%s %s", result.status, result.reason or f"{result.confidence:.2f}")  # not where anyone is going
        self.counters.count_result(result, latency, listen.endpointer.waited_for_more)
        self._end(None)

    def _end(self, ending: str | None) -> None:
        if ending:
            self.counters.endings[ending] += 1
        self._listen = None
        self.capture.stop()
        if self._next:
            self.use(self._next)
