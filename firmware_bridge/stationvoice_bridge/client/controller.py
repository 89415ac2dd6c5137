"""The controller's end, in Python."""

import contextlib
import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

from stationvoice_bridge.errors import BridgeError, LinkReset, Refused
from stationvoice_bridge.protocol.messages import MAX_SPEECH_SECONDS, PROTOCOL_VERSION, Message, pack, unpack
from stationvoice_bridge.transport.link import SILENCE_SECONDS, Change, Event
from stationvoice_bridge.transport.port import Port, PortSettings

_REPLY_SECONDS = 60.0
_GRACE_SECONDS = 5.0


class Ending(StrEnum):
    RESULT = "result"
    CANCELLED = "cancelled"
    TIMED_OUT = "timeout"
    LINK_RESET = "link_reset"


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    result: Message | None = None  # as `recognize --json` prints it


class Controller:
    """Connects, and reconnects, in the background. Calls block; `cancel` is for another thread or a callback.

    `on_notice` gets what the board says unasked: `fault`, and `hello` after its vocabulary changed. It runs on the
    link's own thread, so it must return at once.
    """

    def __init__(
        self, port: str, settings: PortSettings | None = None, on_notice: Callable[[Message], None] | None = None
    ) -> None:
        self.faults: set[str] = set()  # those that the board has now
        self._on_notice, self._ids = on_notice, itertools.count()
        self._settings = settings or PortSettings()
        self._lock, self._up, self._one_listen = threading.Lock(), threading.Event(), threading.Lock()
        self._inboxes: dict[int, queue.SimpleQueue[Message]] = {}
        self._listening: int | None = None
        self._cancelled = False
        self._port = Port(port, self._settings, True, self._on_event)
        self._port.start(must_open=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._port.close()

    def wait_until_up(self, seconds: float) -> bool:
        return self._up.wait(seconds)

    def hello(self) -> Message:
        """The protocol's version, the vocabulary's hash and size, and the present faults."""
        reply = self.request("hello")
        if reply.get("protocol") != PROTOCOL_VERSION:
            raise BridgeError(f"the board speaks protocol {reply.get('protocol')}, and this client {PROTOCOL_VERSION}")
        return reply

    def ping(self) -> float:
        """The round trip, in seconds."""
        started = time.monotonic()
        self.request("ping")
        return time.monotonic() - started

    def request(self, op: str, /, **fields: Any) -> Message:
        """Any request with a single reply. Raises `Refused` or `LinkReset`."""
        with self._exchange() as (number, inbox, session):
            self._port.send(pack({"op": op, "id": number, **fields}), session)
            try:
                reply = inbox.get(timeout=_REPLY_SECONDS)
            except queue.Empty:
                raise BridgeError(f"the board did not answer '{op}'") from None
        if reply["op"] == Ending.LINK_RESET:
            raise LinkReset(f"no link to a board on {self._port.name}: check the service, the cable and the baud rate")
        return _content(reply)

    def listen(
        self,
        timeout: float = 8.0,
        codes: Iterable[str] | None = None,
        guard: float = 0.15,
        on_progress: Callable[[str], None] | None = None,
        sentence: bool = False,
    ) -> Outcome:
        """Wait up to `timeout` seconds for speech to start, after `guard` seconds for the prompt's echo to fade.

        `on_progress` gets "listening" and "speech". With `sentence`, the result has the slots of a whole request.
        Raises `Refused` if the board will not listen.
        """
        if isinstance(codes, str):
            raise TypeError("codes must be a list of codes, not one string")
        fields: Message = {"timeout_ms": round(1000 * timeout), "guard_ms": round(1000 * guard)}
        if codes is not None:
            fields["codes"] = list(codes)
        if sentence:
            fields["sentence"] = True
        if not self._one_listen.acquire(blocking=False):
            raise BridgeError("a listen is already under way: cancel it first")
        try:
            with self._exchange() as (number, inbox, session):
                request = pack({"op": "listen", "id": number, **fields})
                on_line = 15 * len(request) / self._settings.baud
                patience = on_line + guard + timeout + MAX_SPEECH_SECONDS + _GRACE_SECONDS
                with self._lock:
                    self._listening, self._cancelled = number, False
                reply = None
                try:
                    self._port.send(request, session)
                    reply = _last_reply(inbox, time.monotonic() + patience, on_progress)
                finally:
                    with self._lock:
                        self._listening, cancelled = None, self._cancelled
                    if reply is None or cancelled:
                        self._port.send(pack({"op": "cancel", "id": number}), session)
        finally:
            self._one_listen.release()
        if cancelled or reply is None:
            return Outcome(Ending.CANCELLED if cancelled else Ending.TIMED_OUT)
        content = _content(reply)
        if sentence and reply["op"] == Ending.RESULT and "slots" not in content:
            raise Refused("bad_request", "the board's software is too old for whole requests")
        return Outcome(Ending(reply["op"]), content if reply["op"] == Ending.RESULT else None)

    def cancel(self) -> bool:
        """If this returns true, the listen ends as cancelled, whatever is on its way. If false, there was none."""
        with self._lock:
            if self._listening is None:
                return False
            self._cancelled = True
            self._inboxes[self._listening].put({"op": Ending.CANCELLED})
            return True

    @contextlib.contextmanager
    def _exchange(self) -> Iterator[tuple[int, queue.SimpleQueue[Message], int]]:
        """A fresh id, the inbox for replies to it, and the session. If the link stays down, the inbox says so."""
        self._up.wait(SILENCE_SECONDS)
        inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        with self._lock:
            number, session = 1 + next(self._ids) % (2**32 - 1), self._port.session
            self._inboxes[number] = inbox
            if not self._up.is_set():
                inbox.put({"op": Ending.LINK_RESET})
                session = -1
        try:
            yield number, inbox, session
        finally:
            with self._lock:
                del self._inboxes[number]

    def _on_event(self, event: Event, _session: int) -> None:
        message = unpack(event) if isinstance(event, bytes) else None
        with self._lock:
            if event is Change.UP:
                self._up.set()
            elif event is Change.DOWN:
                self._up.clear()
                self.faults = set()
                for inbox in self._inboxes.values():
                    inbox.put({"op": Ending.LINK_RESET})
            elif message and message["id"] in self._inboxes:
                self._inboxes[message["id"]].put(message)
        if message and message["id"] == 0:
            if message["op"] == "fault":
                fault = {str(message.get("fault"))}
                self.faults = self.faults | fault if message.get("active") else self.faults - fault
            if self._on_notice:
                self._on_notice(message)


def _last_reply(
    inbox: queue.SimpleQueue[Message], deadline: float, on_progress: Callable[[str], None] | None
) -> Message | None:
    with contextlib.suppress(queue.Empty):
        while (reply := inbox.get(timeout=max(0, deadline - time.monotonic())))["op"] not in (*Ending, "error"):
            if on_progress:
                on_progress(reply["op"])
        return reply
    return None


def _content(reply: Message) -> Message:
    if reply["op"] == "error":
        raise Refused(str(reply.get("error")), str(reply.get("detail")))
    return {key: value for key, value in reply.items() if key not in ("op", "id")}
