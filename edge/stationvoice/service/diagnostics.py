"""Handlers for the technician's requests that inspect the board or tune its settings."""

import logging
import platform
from collections.abc import Sequence

from msgspec.structs import replace

from stationvoice.errors import StationVoiceError
from stationvoice.service import bench
from stationvoice.service.clients import Client
from stationvoice.service.dispatch import handles
from stationvoice.service.health import RecentLog
from stationvoice.service.kiosk import Kiosk
from stationvoice.service.settings import TUNABLE, SettingsFile
from stationvoice.service.store import BundleStore
from stationvoice.service.worker import Worker
from stationvoice_bridge.errors import Refused
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.messages import Message
from stationvoice_bridge.transport.port import Port

log = logging.getLogger(__name__)

_PAGE_ENTRIES = 100
_CLIPPING_SHARE = 0.001  # of the samples
_NOISY_FLOOR_DB = -30.0


class Diagnostics:
    """Answers the requests behind `diag`, apart from recordings and updates."""

    def __init__(
        self,
        kiosk: Kiosk,
        ports: Sequence[Port],
        store: BundleStore,
        settings_file: SettingsFile,
        recent: RecentLog,
        worker: Worker,
    ) -> None:
        self._kiosk, self._ports, self._store = kiosk, ports, store
        self._settings_file, self._recent, self._worker = settings_file, recent, worker

    @handles(requests.Status)
    def _on_status(self, client: Client, request: requests.Status) -> Message:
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

    @handles(requests.Level)
    def _on_level(self, client: Client, request: requests.Level) -> Message:
        kiosk = self._kiosk
        kiosk.process_audio()
        channel, channels = (0, []) if kiosk.source.trouble else kiosk.capture.levels()
        meter = channels[channel] if channels else {}
        if not meter or kiosk.capture.is_dead:
            verdict = "dead" if meter else "missing"
        elif meter["clipped"] > _CLIPPING_SHARE:
            verdict = "clipping"
        else:
            verdict = "noisy" if meter["floor_db"] > _NOISY_FLOOR_DB else "ok"
        return {**meter, "verdict": verdict, "channel": channel, "channels": channels}

    @handles(requests.Log)
    def _on_log(self, client: Client, request: requests.Log) -> Message:
        return {"lines": list(self._recent.lines.copy())[-request.lines :]}  # other threads append meanwhile

    @handles(requests.Vocabulary)
    def _on_vocabulary(self, client: Client, request: requests.Vocabulary) -> Message:
        page = self._kiosk.loaded.recognizer.bundle.vocabulary.entries[request.start : request.start + _PAGE_ENTRIES]
        return {"vocabulary": self._kiosk.vocabulary_hash, "entries": [(e.kind, e.code, e.name) for e in page]}

    @handles(requests.Selftest, on_worker=True)
    def _on_selftest(self, client: Client, request: requests.Selftest) -> Message:
        """Test the microphone, the bundle in memory, and the copy that the next start would load."""
        kiosk = self._kiosk
        checks = {"microphone": kiosk.source.trouble or ("no signal" if kiosk.capture.is_dead else "ok")}
        try:
            kiosk.loaded.recognizer.self_test()
            checks["bundle"] = "the active one would not load" if self._store.would_fall_back(kiosk.loaded) else "ok"
        except StationVoiceError as error:
            checks["bundle"] = str(error)
        return {"passed": set(checks.values()) == {"ok"}, **checks}

    @handles(requests.Bench, on_worker=True)
    def _on_bench(self, client: Client, request: requests.Bench) -> Message:
        def stop_for_a_sale() -> None:
            if self._kiosk.is_listening or self._worker.closing:
                raise Refused("busy", "timing gives way to a sale: try again after it")

        return bench.measure(self._kiosk.loaded.recognizer, request.milliseconds / 1000, between=stop_for_a_sale)

    @handles(requests.Get)
    def _on_get(self, client: Client, request: requests.Get) -> Message:
        return self._tunable()

    @handles(requests.Set, on_worker=True)
    def _on_set(self, client: Client, request: requests.Set) -> Message:
        saved = self._settings_file.change(request.name, request.value)
        self._kiosk.settings = replace(self._kiosk.settings, **{name: getattr(saved, name) for name in TUNABLE})
        log.info("set %s to %s", request.name, getattr(saved, request.name))
        return self._tunable()

    def _tunable(self) -> Message:
        """Return the tunable settings, with the bundle's own value for a threshold that is not set."""
        settings, decision = self._kiosk.settings, self._kiosk.loaded.recognizer.bundle.model.decision
        return {name: getattr(decision if getattr(settings, name) is None else settings, name) for name in TUNABLE}
