"""The service's main loop. The ports, the microphone and the worker have their own threads, and post tasks to it."""

import contextlib
import functools
import logging
import queue
import time
from pathlib import Path

from stationvoice.audio.sources import Source
from stationvoice.service.clients import Client
from stationvoice.service.diagnostics import Diagnostics
from stationvoice.service.dispatch import Dispatcher
from stationvoice.service.health import READY, RecentLog, notify_systemd
from stationvoice.service.kiosk import Kiosk
from stationvoice.service.recording import Recorder
from stationvoice.service.settings import Settings, SettingsFile
from stationvoice.service.store import BundleStore, LoadedBundle
from stationvoice.service.updates import Updater
from stationvoice.service.worker import Task, Worker
from stationvoice_bridge.errors import Refused
from stationvoice_bridge.protocol import requests
from stationvoice_bridge.protocol.messages import unpack
from stationvoice_bridge.transport.link import SILENCE_SECONDS, Change, Event
from stationvoice_bridge.transport.port import Port

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.5
_TICK_SECONDS = 1.0


class Server:
    """Connects the kiosk and the request handlers to the serial ports. Its thread owns all their state."""

    def __init__(
        self,
        settings: Settings,
        settings_file: SettingsFile,
        key_path: Path,
        store: BundleStore,
        loaded: LoadedBundle,
        source: Source,
        recent: RecentLog,
    ) -> None:
        self._tasks: queue.SimpleQueue[Task] = queue.SimpleQueue()
        self._running = True
        self._last_step, self._next_tick = time.monotonic(), 0.0
        self._kiosk = Kiosk(source, loaded, settings, wake=lambda: self._tasks.put(self._kiosk.process_audio))
        names = filter(None, (settings.port, settings.service_port))
        self._ports = [
            Port(name, settings.port_settings, False, functools.partial(self._from_port, index), self._is_responsive)
            for index, name in enumerate(names)
        ]
        self._clients: dict[int, Client] = {}  # by the index of their port; 0 is the controller's
        self._port_failures_reported = 0
        self._worker = Worker(post=self._tasks.put)
        self._updater = Updater(self._kiosk, store, self._worker)
        self._recorder = Recorder(self._kiosk)
        diagnostics = Diagnostics(self._kiosk, self._ports, store, settings_file, recent, self._worker)
        self._dispatcher = Dispatcher(key_path, self._worker, [self._kiosk, diagnostics, self._updater, self._recorder])

    def run(self) -> None:
        """Open the ports, and serve until `stop` is called."""
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(self._kiosk.source.close)
            cleanup.callback(self._worker.close)
            for port in self._ports:
                port.start(must_open=False)
                cleanup.callback(port.close)
            log.info("%s %s", READY, " and ".join(port.name for port in self._ports))
            notify_systemd("READY=1")
            while self._running:
                self._last_step = time.monotonic()
                try:
                    self._step()
                except Exception:
                    log.exception("unexpected error")
                    self._kiosk.lose_audio()

    def stop(self) -> None:
        """Make `run` return. Safe from any thread, or from a signal handler."""
        self._running = False
        self._tasks.put(lambda: None)

    def _is_responsive(self) -> bool:
        """Return false if the main loop hangs. The heartbeats then stop, and the controller falls back to touch."""
        return time.monotonic() - self._last_step < SILENCE_SECONDS

    def _step(self) -> None:
        """Run one task, and once a second the periodic checks."""
        try:
            task = self._tasks.get(timeout=_IDLE_SECONDS)
        except queue.Empty:
            task = self._kiosk.process_audio
        task()
        if time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + _TICK_SECONDS
            if not self._kiosk.source.hung:
                notify_systemd("WATCHDOG=1")
            self._kiosk.process_audio()
            self._check_ports()
            self._updater.tick()
            self._recorder.tick()

    def _check_ports(self) -> None:
        """Update `port_lost`. The loss of the controller's port stays a fault until it reconnects and is told."""
        own = self._ports[0]
        lost = [port.name for port in self._ports if not port.is_open]
        if own.failures > self._port_failures_reported:
            lost.append(own.name)
            if 0 in self._clients:
                self._port_failures_reported = own.failures
        self._kiosk.set_fault("port_lost", lost[0] if lost else None)

    def _from_port(self, index: int, event: Event, session: int) -> None:
        """Pass a link's event from the port's thread to the main loop."""
        self._tasks.put(lambda: self._on_event(index, event, session))

    def _on_event(self, index: int, event: Event, session: int) -> None:
        if event is Change.UP:
            self._check_ports()
            self._clients[index] = Client(self._ports[index], session, is_controller=index == 0)
            self._kiosk.join(self._clients[index])
        elif event is Change.DOWN:
            self._kiosk.leave(self._clients.pop(index))
        elif isinstance(event, bytes):
            client, message = self._clients[index], unpack(event)
            try:
                if message is None:
                    raise Refused("bad_request", "a message is a msgpack map with an op and an id")
                self._dispatcher.dispatch(client, requests.parse(message))
            except Refused as refusal:
                self._kiosk.counters.refusals[refusal.error] += 1
                client.refuse(message["id"] if message else 0, refusal)
