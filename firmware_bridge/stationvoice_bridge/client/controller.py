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
_PROGRESS = ("listening", "speech")


class Ending(StrEnum):
    """How a listen ended."""

    RESULT = "result"
    CANCELLED = "cancelled"
    TIMED_OUT = "timeout"
    LINK_RESET = "link_reset"


@dataclass(frozen=True)
class Outcome:
    """How a listen ended, and its result if it has one."""

    ending: Ending
    result: Message | None = None  # as `recognize --json` prints it


class Controller:
    """A client of the board on a serial port. It connects, and reconnects, in the background.

    Calls block, so `cancel` is for another thread or a callback. `on_notice` gets the messages that the board sends
    unasked: `fault`, and `hello` after its vocabulary changed. It runs on the link's own thread, so it must return at
    once.
    """

    def __init__(
        self, port: str, settings: PortSettings | None = None, on_notice: Callable[[Message], None] | None = None
    ) -> None:
        self.faults: set[str] = set()  # the board's active faults
        self._on_notice = on_notice
        self._ids = itertools.count()
        self._settings = settings or PortSettings()
        self._lock = threading.Lock()
        self._one_listen = threading.Lock()  # held for the whole of a listen
        self._up = threading.Event()
        self._inboxes: dict[int, queue.SimpleQueue[Message]] = {}
        self._listening: int | None = None  # the open listen's id
        self._cancelled = False
        self._knows_barge_in = False  # a `hello` of this session had the field, whether true or false
        self._port = Port(port, self._settings, is_controller=True, on_event=self._on_event)
        self._port.start(must_open=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the port. Open requests end with a link reset."""
        self._port.close()

    def wait_until_up(self, seconds: float) -> bool:
        """Wait up to `seconds` for the link to come up, and return whether it is up."""
        return self._up.wait(seconds)

    def hello(self) -> Message:
        """Return the protocol's version, the vocabulary's hash and size, and the active faults."""
        reply = self.request("hello")
        if reply.get("protocol") != PROTOCOL_VERSION:
            raise BridgeError(f"the board speaks protocol {reply.get('protocol')}, and this client {PROTOCOL_VERSION}")
        return reply

    def ping(self) -> float:
        """Return the time of a round trip, in seconds."""
        started = time.monotonic()
        self.request("ping")
        return time.monotonic() - started

    def request(self, op: str, /, **fields: Any) -> Message:
        """Send any request that has a single reply, and return the reply's fields. Raises `Refused` or `LinkReset`."""
        with self._exchange() as (request_id, inbox, session):
            self._port.send(pack({"op": op, "id": request_id, **fields}), session)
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
        *,
        barge_in: bool = False,
        on_partial: Callable[[str], None] | None = None,
    ) -> Outcome:
        """Wait up to `timeout` seconds for speech to start, after `guard` seconds for the prompt's echo to fade.

        With `sentence`, the result has the slots of a whole request. `barge_in` says that the prompt is still playing:
        `guard` is then ignored, and `timeout` must cover the rest of the prompt.

        `on_progress` gets "listening" and "speech". `on_partial` gets the text heard so far, which is only for the
        screen; an empty text withdraws the last. Both run on the calling thread. Raises `Refused` if the board will not
        listen.
        """
        if isinstance(codes, str):
            raise TypeError("codes must be a list of codes, not one string")
        fields: Message = {"timeout_ms": round(1000 * timeout), "guard_ms": round(1000 * guard)}
        if codes is not None:
            fields["codes"] = list(codes)
        if sentence:
            fields["sentence"] = True
        if barge_in:
            fields["barge_in"] = True
            try:
                self._check_barge_in()
            except LinkReset:
                return Outcome(Ending.LINK_RESET)
        if not self._one_listen.acquire(blocking=False):
            raise BridgeError("a listen is already under way: cancel it first")
        try:
            with self._exchange() as (request_id, inbox, session):
                request = pack({"op": "listen", "id": request_id, **fields})
                send_seconds = 15 * len(request) / self._settings.baud  # 15 bits a byte allow for framing
                longest = send_seconds + guard + timeout + MAX_SPEECH_SECONDS + _GRACE_SECONDS
                with self._lock:
                    self._listening, self._cancelled = request_id, False
                reply = None
                try:
                    self._port.send(request, session)
                    reply = _last_reply(inbox, time.monotonic() + longest, on_progress, on_partial)
                finally:
                    with self._lock:
                        self._listening, cancelled = None, self._cancelled
                    if reply is None or cancelled:
                        self._port.send(pack({"op": "cancel", "id": request_id}), session)
        finally:
            self._one_listen.release()
        if cancelled or reply is None:
            return Outcome(Ending.CANCELLED if cancelled else Ending.TIMED_OUT)
        content = _content(reply)
        return Outcome(Ending(reply["op"]), content if reply["op"] == Ending.RESULT else None)

    def cancel(self) -> bool:
        """Cancel the open listen, and return whether there was one.

        If so, it ends as cancelled, even if its result is already on the line.
        """
        with self._lock:
            if self._listening is None:
                return False
            self._cancelled = True
            self._inboxes[self._listening].put({"op": Ending.CANCELLED})
            return True

    def _check_barge_in(self) -> None:
        """Raise `Refused` for a board that predates `barge_in`. It would ignore the field, and recognise the prompt."""
        if not self._knows_barge_in and "barge_in" not in self.hello():
            raise Refused("bad_request", "this board's version has no barge_in")

    @contextlib.contextmanager
    def _exchange(self) -> Iterator[tuple[int, queue.SimpleQueue[Message], int]]:
        """Yield a new request id, the inbox for its replies, and the link's session number.

        If the link stays down, the inbox already holds a link reset.
        """
        self._up.wait(SILENCE_SECONDS)
        inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        with self._lock:
            request_id, session = 1 + next(self._ids) % (2**32 - 1), self._port.session
            self._inboxes[request_id] = inbox
            if not self._up.is_set():
                inbox.put({"op": Ending.LINK_RESET})
                session = -1
        try:
            yield request_id, inbox, session
        finally:
            with self._lock:
                del self._inboxes[request_id]

    def _on_event(self, event: Event, _session: int) -> None:
        message = unpack(event) if isinstance(event, bytes) else None
        with self._lock:
            if message and message["op"] == "hello":
                self._knows_barge_in = "barge_in" in message
            if event is Change.UP:
                self._up.set()
            elif event is Change.DOWN:
                self._up.clear()
                self.faults, self._knows_barge_in = set(), False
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
    inbox: queue.SimpleQueue[Message],
    deadline: float,
    on_progress: Callable[[str], None] | None,
    on_partial: Callable[[str], None] | None,
) -> Message | None:
    """Pass on a listen's progress and partials until the reply that ends it. Return that, or `None` at `deadline`."""
    with contextlib.suppress(queue.Empty):
        while (reply := inbox.get(timeout=max(0, deadline - time.monotonic())))["op"] not in (*Ending, "error"):
            if on_progress and reply["op"] in _PROGRESS:
                on_progress(reply["op"])
            elif on_partial and reply["op"] == "partial":
                on_partial(reply.get("text", ""))
        return reply
    return None


def _content(reply: Message) -> Message:
    """Return a reply's fields without `op` and `id`, or raise `Refused` if it is an error."""
    if reply["op"] == "error":
        raise Refused(str(reply.get("error")), str(reply.get("detail")))
    return {key: value for key, value in reply.items() if key not in ("op", "id")}
