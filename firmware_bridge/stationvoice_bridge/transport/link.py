"""Messages delivered once and in order over a line that damages bytes, or else a reset that both ends notice.

A session is named by two random numbers, one from each end, and every frame carries both. Whatever was sent before a
restart therefore belongs to no session. Within one, each end has a single frame in flight, and repeats it until it is
acknowledged (stop-and-wait ARQ). There is no clock and no I/O here: the caller passes in the time and the bytes.
"""

import collections
import math
import secrets
from collections.abc import Callable
from enum import Enum, auto

from stationvoice_bridge.errors import BridgeError
from stationvoice_bridge.transport.frames import MAX_PAYLOAD, MAX_WIRE_BYTES, Frame, FrameParser, Kind

HEARTBEAT_SECONDS = 0.5
SILENCE_SECONDS = 3.0  # without a good frame for this long, the other end is gone
MAX_MESSAGE = 256 << 10
_MAX_QUEUED = 2048  # frames; an end that lets this many pile up is not reading
_CONNECT_SECONDS = 0.25
_TURNAROUND_SECONDS = 0.05
_BITS_PER_BYTE = 12  # at the most: start, eight, parity and two stop bits
_ACK_BYTES = 17


class Change(Enum):
    """A session began (`UP`) or ended (`DOWN`)."""

    UP = auto()
    DOWN = auto()


type Event = Change | bytes  # bytes: a whole message


def _random_id() -> int:
    return 1 + secrets.randbelow(2**32 - 1)


class Link:
    """The state machine of either end of the link. Times are in seconds, on any monotonic clock."""

    def __init__(self, is_controller: bool, baud: int, new_id: Callable[[], int] = _random_id) -> None:
        self._is_controller, self._new_id = is_controller, new_id
        self._byte_seconds = _BITS_PER_BYTE / baud
        self._parser = FrameParser()
        self._events: list[Event] = []
        self._reply: Frame | None = None
        self._last_heard = self._next_idle_frame = -math.inf
        self.resets = self.repeats = 0
        self.up = False
        self.drop()

    @property
    def damaged_frames(self) -> int:
        """How many frames could not be decoded, or failed their CRC."""
        return self._parser.damaged

    def drop(self) -> None:
        """End the session, and forget all that belonged to it."""
        if self.up:
            self._events.append(Change.DOWN)
            self.resets += 1
        self.up = self._used = False
        self._session = (self._new_id() if self._is_controller else 0, 0)
        self._queue: collections.deque[tuple[Kind, bytes]] = collections.deque()
        self._incoming = bytearray()
        self._sending = self._expected = 0
        self._repeat_at: float | None = None  # None: the queue's first frame has not been sent yet
        self._next_idle_frame = -math.inf

    def send(self, message: bytes) -> None:
        """Queue a message. It is discarded if the link is down. Raises `BridgeError` if it is empty or too long."""
        if not 0 < len(message) <= MAX_MESSAGE:
            raise BridgeError(f"a message of {len(message):,} bytes is over the limit of {MAX_MESSAGE:,}")
        if len(self._queue) > _MAX_QUEUED:
            self.drop()
        for start in range(0, len(message) if self.up else 0, MAX_PAYLOAD):
            end = start + MAX_PAYLOAD
            self._queue.append((Kind.MORE if end < len(message) else Kind.LAST, message[start:end]))

    def receive(self, data: bytes, now: float) -> None:
        """Process bytes from the line. Whole messages and changes of state then appear in `events`."""
        self._expire(now)
        for frame in self._parser.feed(data):
            if frame.kind is Kind.CONNECT and not self._is_controller:
                self._accept(frame.controller, now)
            elif frame.kind is Kind.ACCEPT:
                if self._is_controller and not self.up and frame.controller == self._session[0]:
                    self._begin(frame.controller, frame.board, now)
            elif self.up and (frame.controller, frame.board) == self._session:
                self._in_session(frame, now)
            elif not self._is_controller and frame.kind is not Kind.RESET:
                self._reply = Frame(Kind.RESET, frame.controller, frame.board)

    def outgoing(self, now: float) -> bytes:
        """Return the bytes to put on the line now. Call it after `send` and `receive`, and at `deadline`."""
        self._expire(now)
        frames, self._reply = [self._reply] if self._reply else [], None
        if now >= self._next_idle_frame and self.up:
            frames.append(Frame(Kind.ACK, *self._session, self._expected))
            self._next_idle_frame = now + HEARTBEAT_SECONDS
        elif now >= self._next_idle_frame and self._is_controller:
            frames.append(Frame(Kind.CONNECT, *self._session))
            self._next_idle_frame = now + _CONNECT_SECONDS
        if self._queue and (self._repeat_at is None or now >= self._repeat_at):
            kind, payload = self._queue[0]
            frames.append(Frame(kind, *self._session, self._sending, payload))
            self.repeats += self._repeat_at is not None
            # The acknowledgement may have to wait behind the other end's longest frame.
            line_bytes = len(payload) + 3 * _ACK_BYTES + MAX_WIRE_BYTES
            self._repeat_at = now + _TURNAROUND_SECONDS + line_bytes * self._byte_seconds
        return b"".join(frame.encode() for frame in frames)

    @property
    def deadline(self) -> float:
        """The time when `outgoing` next has a heartbeat, a CONNECT or a repeat to send."""
        idle = self._next_idle_frame if self.up or self._is_controller else math.inf
        return idle if self._repeat_at is None else min(idle, self._repeat_at)

    def events(self) -> list[Event]:
        """Return the messages and the changes of state since the last call, in order."""
        events, self._events = self._events, []
        return events

    def _expire(self, now: float) -> None:
        if self.up and now - self._last_heard > SILENCE_SECONDS:
            self.drop()

    def _begin(self, controller: int, board: int, now: float) -> None:
        self._session, self.up, self._last_heard = (controller, board), True, now
        self._next_idle_frame = now + HEARTBEAT_SECONDS
        self._events.append(Change.UP)

    def _accept(self, controller: int, now: float) -> None:
        if not self.up or self._used or controller != self._session[0]:  # otherwise the last ACCEPT was lost
            self.drop()
            self._begin(controller, self._new_id(), now)
        self._reply = Frame(Kind.ACCEPT, *self._session)

    def _in_session(self, frame: Frame, now: float) -> None:
        self._last_heard, self._used = now, True
        if frame.kind is Kind.RESET:
            self.drop()
        elif frame.kind is Kind.ACK:
            if self._repeat_at is not None and frame.sequence == (self._sending + 1) % 256:
                self._queue.popleft()
                self._sending, self._repeat_at = frame.sequence, None
        elif frame.kind in (Kind.MORE, Kind.LAST):
            self._next_idle_frame = -math.inf  # acknowledge at once, a repeat too
            if frame.sequence == self._expected:
                self._expected = (self._expected + 1) % 256
                self._incoming += frame.payload
                if len(self._incoming) > MAX_MESSAGE:
                    self.drop()
                elif frame.kind is Kind.LAST:
                    self._events.append(bytes(self._incoming))
                    self._incoming.clear()
