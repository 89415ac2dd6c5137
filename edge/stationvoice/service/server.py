"""The service's loop. Ports, the microphone and the worker have their own threads, and hand their news to it."""

import contextlib
import functools
import logging
import queue
import time
from pathlib import Path

from stationvoice.audio.sources import Source
from stationvoice.service.diagnostics import Diagnostics, Task
from stationvoice.service.health import RecentLog, tell_systemd
from stationvoice.service.kiosk import Kiosk
from stationvoice.service.peers import Peer
from stationvoice.service.settings import Settings, SettingsFile
from stationvoice.service.store import BundleStore, Loaded
from stationvoice_bridge.errors import Refused
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.messages import unpack
from stationvoice_bridge.transport.link import SILENCE_SECONDS, Change, Event
from stationvoice_bridge.transport.port import Port

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.5
_TICK_SECONDS = 1.0


class Server:
    def __init__(
        self,
        settings: Settings,
        settings_file: SettingsFile,
        key_path: Path,
        store: BundleStore,
        loaded: Loaded,
        source: Source,
        recent: RecentLog,
    ) -> None:
        self._key_path = key_path
        self._tasks: queue.SimpleQueue[Task] = queue.SimpleQueue()
        self._running, self._last_turned, self._next_tick = True, time.monotonic(), 0.0
        self._kiosk = Kiosk(source, loaded, settings, wake=lambda: self._tasks.put(self._kiosk.take_audio))
        names = filter(None, (settings.port, settings.service_port))
        self._ports = [
            Port(name, settings.line, False, functools.partial(self._from_port, index), self._is_turning)
            for index, name in enumerate(names)
        ]
        self._peers: dict[int, Peer] = {}
        self._port_failures_told = 0
        self._diagnostics = Diagnostics(self._kiosk, self._ports, store, settings_file, recent, self._tasks.put)

    def run(self) -> None:
        """Until `stop`."""
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self._kiosk.source.close)
            cleanup.callback(self._diagnostics.close)
            for port in self._ports:
                port.start(must_open=False)
                cleanup.callback(port.close)
            log.info("ready on %s", " and ".join(port.name for port in self._ports))
            tell_systemd("READY=1")
            while self._running:
                self._last_turned = time.monotonic()
                try:
                    self._turn()
                except Exception:
                    log.exception("unexpected error")
                    self._kiosk.lose_audio()

    def stop(self) -> None:
        """From any thread, or a signal handler."""
        self._running = False
        self._tasks.put(lambda: None)

    def _is_turning(self) -> bool:
        """Heartbeats stop if this loop hangs, so that the controller falls back to touch."""
        return time.monotonic() - self._last_turned < SILENCE_SECONDS

    def _turn(self) -> None:
        try:
            task = self._tasks.get(timeout=_IDLE_SECONDS)
        except queue.Empty:
            task = self._kiosk.take_audio
        task()
        if time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + _TICK_SECONDS
            if not self._kiosk.source.hung:
                tell_systemd("WATCHDOG=1")
            self._kiosk.take_audio()
            self._check_ports()
            self._diagnostics.tick()

    def _check_ports(self) -> None:
        """The loss of the controller's own port stays a fault until the controller is back to hear of it."""
        own = self._ports[0]
        lost = [port.name for port in self._ports if not port.is_open]
        if own.failures > self._port_failures_told:
            lost.append(own.name)
            if 0 in self._peers:
                self._port_failures_told = own.failures
        self._kiosk.set_fault("port_lost", lost[0] if lost else None)

    def _from_port(self, index: int, event: Event, session: int) -> None:
        self._tasks.put(lambda: self._on_event(index, event, session))

    def _on_event(self, index: int, event: Event, session: int) -> None:
        if event is Change.UP:
            self._check_ports()
            self._peers[index] = Peer(self._ports[index], session, sells=index == 0)
            self._kiosk.join(self._peers[index])
        elif event is Change.DOWN:
            self._kiosk.leave(self._peers.pop(index))
        elif isinstance(event, bytes):
            peer, message = self._peers[index], unpack(event)
            try:
                if message is None:
                    raise Refused("bad_request", "a message is a msgpack map with an op and an id")
                self._dispatch(peer, requests.parse(message))
            except Refused as refusal:
                self._kiosk.counters.refusals[refusal.error] += 1
                peer.refuse(message["id"] if message else 0, refusal)

    def _dispatch(self, peer: Peer, request: requests.Request) -> None:
        match request:
            case requests.Hello():
                peer.send("hello", request.id, **self._kiosk.hello())
            case requests.Ping():
                peer.send("ok", request.id)
            case requests.Listen():
                self._kiosk.listen(peer, request)
            case requests.Cancel():
                self._kiosk.cancel(peer, request.id)
            case requests.Challenge():
                peer.send("ok", request.id, challenge=peer.new_challenge())
            case requests.Signed():
                inner = peer.verified(request, self._key_path)
                if not isinstance(inner, requests.Privileged):
                    raise Refused("bad_request", "that request is sent unsigned")
                self._diagnostics.handle(peer, inner)
            case requests.Privileged():
                raise Refused("wrong_key", "that request must be signed with the service key")
            case _:
                self._diagnostics.handle(peer, request)
