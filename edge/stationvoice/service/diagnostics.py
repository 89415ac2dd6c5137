"""The technician's requests. Whatever takes time or touches the disk runs on a worker, so that no sale waits."""

import logging
import platform
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec.structs import replace

from stationvoice.audio.convert import Resampler
from stationvoice.audio.sources import Block
from stationvoice.errors import StationVoiceError
from stationvoice.service import bench
from stationvoice.service.health import RecentLog
from stationvoice.service.kiosk import Kiosk
from stationvoice.service.peers import Peer
from stationvoice.service.settings import TUNABLE, SettingsFile
from stationvoice.service.startup import return_freed_memory
from stationvoice.service.store import BundleStore, Loaded
from stationvoice_bridge.errors import Refused
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.blocks import BLOCK_BYTES, PIECE_BYTES, digests
from stationvoice_bridge.protocol.messages import Message
from stationvoice_bridge.transport.port import Port

log = logging.getLogger(__name__)

Task = Callable[[], None]
_PAGE = 100  # entries
_FETCH_BYTES = 8192
_RECORDING_RATE = 16000
_MAX_JOBS = 4
_CLIPPING_SHARE, _NOISY_FLOOR_DB = 0.001, -30.0


class Diagnostics:
    def __init__(
        self,
        kiosk: Kiosk,
        ports: Sequence[Port],
        store: BundleStore,
        settings: SettingsFile,
        recent: RecentLog,
        post: Callable[[Task], None],
    ) -> None:
        """`post` has a task run on the kiosk's thread."""
        self._kiosk, self._ports, self._store, self._settings = kiosk, ports, store, settings
        self._recent, self._post = recent, post
        self._worker, self._jobs = ThreadPoolExecutor(1), 0
        self._revision, self._closing = store.revision(), False
        self._recording: _Recording | None = None

    def close(self) -> None:
        self._closing = True
        self._worker.shutdown(cancel_futures=True)

    def tick(self) -> None:
        """Pick up a bundle that `stationvoice install` has put in place, and end a recording that cannot go on."""
        if not self._jobs and self._store.revision() != self._revision:
            self._revision = self._store.revision()
            self._in_background(None, 0, lambda: self._switch(self._store.load()))
        if (recording := self._recording) and (self._kiosk.source.trouble or recording.peer not in self._kiosk.peers):
            recording.peer.refuse(recording.id, Refused("no_microphone", "the microphone was lost"))
            self._stop_recording()

    def handle(self, peer: Peer, request: requests.Request) -> None:
        if (reply := self._answer(peer, request)) is not None:
            peer.send("ok", request.id, **reply)

    def _answer(self, peer: Peer, request: requests.Request) -> Message | None:
        """`None` where the reply comes later."""
        kiosk = self._kiosk
        match request:
            case requests.Status():
                return self._status()
            case requests.Level():
                return self._level()
            case requests.Log(lines=lines):
                return {"lines": list(self._recent.lines.copy())[-lines:]}
            case requests.Vocabulary(start=start):
                entries = kiosk.loaded.recognizer.bundle.vocabulary.entries[start : start + _PAGE]
                return {"vocabulary": kiosk.vocabulary_hash, "entries": [(e.kind, e.code, e.name) for e in entries]}
            case requests.Get():
                return self._tunable()
            case requests.Fetch(start=start):
                data = peer.recording[start : start + _FETCH_BYTES]
                if start + _FETCH_BYTES >= len(peer.recording):
                    peer.recording = b""
                return {"data": data}
            case requests.Record(milliseconds=milliseconds):
                self._record(peer, request.id, milliseconds)
            case _:
                self._in_background(peer, request.id, lambda: self._work(peer, request))
        return None

    def _work(self, peer: Peer, request: requests.Request) -> Message:
        """On the worker."""
        kiosk, store = self._kiosk, self._store
        match request:
            case requests.Selftest():
                return self._self_test()
            case requests.Bench(milliseconds=milliseconds):
                return bench.measure(kiosk.loaded.recognizer, milliseconds / 1000, between=self._give_way)
            case requests.Set(name=name, value=value):
                changed = self._settings.change(name, value)
                kiosk.settings = replace(kiosk.settings, **{tunable: getattr(changed, tunable) for tunable in TUNABLE})
                log.info("set %s to %s", name, getattr(changed, name))
                return self._tunable()
            case requests.UpdateBegin(sha256=sha256, size=size):
                peer.update = sha256.hex()
                return {"digests": store.begin_update(peer.update, size, kiosk.loaded)}
            case requests.UpdatePieces(blocks=numbers):
                return {"digests": [digests(block, PIECE_BYTES) for block in kiosk.loaded.parts(numbers, BLOCK_BYTES)]}
            case requests.UpdateBlock(block=block, data=data, pieces=pieces) if peer.update:
                store.write_block(peer.update, block, data, b"".join(kiosk.loaded.parts(pieces, PIECE_BYTES)))
                return {}
            case requests.UpdateCommit() if peer.update:
                return self._switch(store.commit_update(peer.update, kiosk.loaded))
            case requests.Rollback():
                return self._switch(store.roll_back())
        raise StationVoiceError("send update_begin first")

    def _give_way(self) -> None:
        if self._kiosk.is_listening or self._closing:
            raise Refused("busy", "timing gives way to a sale: try again after it")

    def _in_background(self, peer: Peer | None, number: int, job: Callable[[], Message]) -> None:
        if self._jobs >= _MAX_JOBS:
            raise Refused("busy", "too many requests are waiting")

        def finish(reply: Message | Refused) -> None:
            self._jobs -= 1
            return_freed_memory()
            if peer and isinstance(reply, Refused):
                peer.refuse(number, reply)
            elif peer and isinstance(reply, dict):
                peer.send("ok", number, **reply)

        def run() -> None:
            reply: Message | Refused
            try:
                reply = job()
            except Refused as refusal:
                reply = refusal
            except Exception as error:
                reply = Refused("failed", str(error) or type(error).__name__)
                log.error("failed: %s", reply.detail, exc_info=not isinstance(error, StationVoiceError | OSError))
            self._post(lambda: finish(reply))

        self._jobs += 1
        self._worker.submit(run)

    def _switch(self, loaded: Loaded) -> Message:
        self._revision = self._store.revision()
        self._post(lambda: self._kiosk.use(loaded))
        return {"sha256": loaded.sha256, "names": len(loaded.recognizer.codes)}

    def _status(self) -> Message:
        kiosk = self._kiosk
        return {
            **kiosk.hello(),
            "python": platform.python_version(),
            "machine": platform.machine(),
            "bundle": kiosk.loaded.recognizer.bundle.model.provenance.name,
            "sha256": kiosk.loaded.sha256,
            "microphone": kiosk.source.name,
            **kiosk.counters.report(),
            "overflows": kiosk.source.feed.overflows,
            "link": {
                "damaged_frames": sum(port.link.damaged_frames for port in self._ports),
                "repeats": sum(port.link.repeats for port in self._ports),
                "resets": sum(port.link.resets for port in self._ports),
                "ports_lost": sum(port.failures for port in self._ports),
            },
        }

    def _level(self) -> Message:
        kiosk = self._kiosk
        kiosk.take_audio()
        meter = {} if kiosk.source.trouble else kiosk.capture.noise_tracker.meter()
        if not meter or kiosk.capture.noise_tracker.dead:
            verdict = "dead" if meter else "missing"
        elif meter["clipped"] > _CLIPPING_SHARE:
            verdict = "clipping"
        else:
            verdict = "noisy" if meter["floor_db"] > _NOISY_FLOOR_DB else "ok"
        return {**meter, "verdict": verdict}

    def _self_test(self) -> Message:
        """The bundle in memory, the copy that the next start would load, and the microphone."""
        checks = {
            "microphone": self._kiosk.source.trouble
            or ("no signal" if self._kiosk.capture.noise_tracker.dead else "ok")
        }
        try:
            self._kiosk.loaded.recognizer.self_test()
            falls_back = self._store.would_fall_back(self._kiosk.loaded)
            checks["bundle"] = "the active one would not load" if falls_back else "ok"
        except StationVoiceError as error:
            checks["bundle"] = str(error)
        return {"passed": set(checks.values()) == {"ok"}, **checks}

    def _tunable(self) -> Message:
        settings, decision = self._kiosk.settings, self._kiosk.loaded.recognizer.bundle.model.decision
        return {name: getattr(decision if getattr(settings, name) is None else settings, name) for name in TUNABLE}

    def _record(self, peer: Peer, number: int, milliseconds: int) -> None:
        self._kiosk.take_audio()
        if self._kiosk.source.trouble:
            raise Refused("no_microphone", self._kiosk.source.trouble)
        if self._recording:
            raise Refused("busy", "a recording is under way")
        log.warning("recording %d ms for a technician", milliseconds)
        self._recording = _Recording(peer, number, milliseconds, self._stop_recording)
        self._kiosk.capture.tap = self._recording.add

    def _stop_recording(self) -> None:
        self._recording = self._kiosk.capture.tap = None


class _Recording:
    """16-bit mono, in memory only."""

    def __init__(self, peer: Peer, number: int, milliseconds: int, on_done: Task) -> None:
        self.peer, self.id, self._on_done = peer, number, on_done
        self._size, self._data = 2 * (milliseconds * _RECORDING_RATE // 1000), bytearray()
        self._resamplers: dict[int, Resampler] = {}

    def add(self, block: Block) -> None:
        if block.rate not in self._resamplers:
            self._resamplers[block.rate] = Resampler(block.rate, _RECORDING_RATE)
        samples = np.nan_to_num(self._resamplers[block.rate].push(block.samples)).clip(-1, 1)
        self._data += np.round(32767 * samples).astype("<i2").tobytes()
        if len(self._data) >= self._size:
            self.peer.recording = bytes(self._data[: self._size])
            self.peer.send("ok", self.id, rate=_RECORDING_RATE, size=self._size)
            self._on_done()
