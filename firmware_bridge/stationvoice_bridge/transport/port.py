"""A link on a serial port, kept going by two threads. A port that fails is reopened, for ever."""

import contextlib
import dataclasses
import errno
import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import serial

from stationvoice_bridge.errors import BridgeError
from stationvoice_bridge.transport.link import HEARTBEAT_SECONDS, Change, Event, Link

BAUDS = range(4800, 12_000_001)  # any slower, and repeating one frame would outlast the silence time-out
_REOPEN_SECONDS = 0.5
_WRITE_SECONDS = 2.0
_STABLE_NAMES = Path("/dev/serial")
_CAUSES = {
    errno.ENOENT: "there is no such device",
    errno.EACCES: "permission denied; on Linux, the user must be in the device's group, usually dialout",
    errno.EAGAIN: "another program has it open",
}

log = logging.getLogger("stationvoice.port")


@dataclasses.dataclass(frozen=True)
class PortSettings:
    """The settings of a serial line. There are always eight data bits, and no flow control."""

    baud: int = 115_200
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: Literal[1, 2] = 1

    def __post_init__(self) -> None:
        if self.baud not in BAUDS:
            raise ValueError(f"baud must be {BAUDS.start} to {BAUDS.stop - 1}")


def stable_path(name: str) -> str:
    """Return udev's stable alias for a device, if it has one: a USB adapter may come back under another number."""
    aliases = (alias for kind in ("by-id", "by-path") for alias in sorted((_STABLE_NAMES / kind).glob("*")))
    return next((str(alias) for alias in aliases if alias.resolve() == Path(name).absolute()), name)


class Port:
    """Runs a `Link` on the device or pyserial URL `name`.

    `on_event` gets each event with the number of its session, in order, and must not block. While `healthy` returns
    false, nothing is written, so the other end sees the link go down.
    """

    def __init__(
        self,
        name: str,
        settings: PortSettings,
        is_controller: bool,
        on_event: Callable[[Event, int], None],
        healthy: Callable[[], bool] = lambda: True,
    ) -> None:
        self.name, self._settings = name, settings
        self._on_event, self._healthy = on_event, healthy
        self.link = Link(is_controller, settings.baud)
        self.failures = 0  # how often the open port was lost
        self.session = 0  # goes up whenever the link comes up or goes down
        self._serial: serial.SerialBase | None = None
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._read, self._write)]

    @property
    def is_open(self) -> bool:
        """Whether the device is open. The link may still be down."""
        return self._serial is not None

    def start(self, must_open: bool) -> None:
        """Open the port and start its threads. An absent one raises `BridgeError` if `must_open`, or is waited for."""
        try:
            self._open()
        except ValueError as error:
            raise BridgeError(f"cannot use the port {self.name}: {error}") from None
        except Exception as error:  # pyserial lets termios.error and others through
            cause = _CAUSES.get(getattr(error, "errno", 0), error)  # pyserial's own message repeats itself
            if must_open:
                raise BridgeError(f"cannot open the port {self.name}: {cause}") from None
            log.warning("waiting for the port %s: %s", self.name, cause)
        for thread in self._threads:
            thread.start()

    def send(self, message: bytes, session: int) -> None:
        """Queue a message, from any thread. It is discarded if `session` has ended."""
        with self._changed:
            if session == self.session:
                self.link.send(message)
                self._deliver()

    def close(self) -> None:
        """End the session, close the port, and wait for its threads."""
        self._closed.set()
        with self._changed:
            self.link.drop()
            self._deliver()
        with contextlib.suppress(Exception):  # not every kind of port can do this
            self._serial and self._serial.cancel_read()
        for thread in self._threads:
            thread.join()

    def _open(self) -> None:
        settings = self._settings
        self._serial = serial.serial_for_url(
            self.name,
            settings.baud,
            parity=settings.parity[0].upper(),
            stopbits=settings.stop_bits,
            timeout=HEARTBEAT_SECONDS,
            write_timeout=None if self.name.startswith("rfc2217:") else _WRITE_SECONDS,  # it refuses one
            exclusive=True,
        )
        self.name = stable_path(self.name)

    def _deliver(self) -> None:
        for event in self.link.events():
            self.session += isinstance(event, Change)
            self._on_event(event, self.session)
        self._changed.notify()

    def _read(self) -> None:
        while not self._closed.is_set():
            try:
                if self._serial is None:
                    self._open()
                    log.info("opened the port %s", self.name)
                assert self._serial is not None
                data = self._serial.read(1)
                while data and len(data) < 4096 and (waiting := self._serial.in_waiting):
                    data += self._serial.read(waiting)
            except Exception as error:  # unplugging raises OSError, termios.error, or worse
                self._lose(error)
                self._closed.wait(_REOPEN_SECONDS)
                continue
            if data:
                with self._changed:
                    self.link.receive(data, time.monotonic())
                    self._deliver()
        self._lose(None)

    def _lose(self, error: Exception | None) -> None:
        """Close the device and end the session, after `error` or, with `None`, on purpose."""
        port, self._serial = self._serial, None
        if port is not None:
            if error is not None:
                self.failures += 1
                log.warning("lost the port %s: %s", self.name, error)
            with contextlib.suppress(Exception):
                port.reset_output_buffer()  # or closing would wait for it to drain
            with contextlib.suppress(Exception):
                port.close()
            with self._changed:
                self.link.drop()
                self._deliver()

    def _write(self) -> None:
        while True:
            with self._changed:
                data = self.link.outgoing(time.monotonic())
                self._deliver()
                if self._closed.is_set():
                    return
                if not data:
                    self._changed.wait(min(60.0, self.link.deadline - time.monotonic()))
            if data and self._healthy() and (port := self._serial):
                # A frame cut short fails its CRC, and is repeated. The reader notices a port that is gone.
                with contextlib.suppress(Exception):
                    port.write(data)
