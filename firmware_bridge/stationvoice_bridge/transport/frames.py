"""Frames on the wire:  00  COBS(kind, controller id, board id, sequence, payload, CRC-32)  00

COBS leaves no zero inside a frame, so the first zero after any garbage is a fresh start.
"""

import struct
import zlib
from enum import IntEnum
from typing import NamedTuple

MAX_PAYLOAD = 512
_HEADER = struct.Struct(">BIIB")
_CRC_BYTES = 4
MAX_WIRE_BYTES = _HEADER.size + MAX_PAYLOAD + _CRC_BYTES + 5  # COBS adds up to three, and there are two zeros
_LONGEST_RUN = 254


class Kind(IntEnum):
    """The first byte of a frame. The comments say who sends it, and what it means."""

    CONNECT = 1  # controller: start a session
    ACCEPT = 2  # board: the session has begun, with this board id
    RESET = 3  # board: I do not know that session
    ACK = 4  # the next sequence number that I expect; also the heartbeat
    MORE = 5  # a part of a message
    LAST = 6  # its last part, or all of it


class Frame(NamedTuple):
    """One frame. `controller` and `board` are the two ids that name its session."""

    kind: Kind
    controller: int
    board: int
    sequence: int = 0
    payload: bytes = b""

    def encode(self) -> bytes:
        """Return the bytes for the wire, with the zeros at both ends."""
        content = _HEADER.pack(self.kind, self.controller, self.board, self.sequence) + self.payload
        return b"\0" + _stuff(content + zlib.crc32(content).to_bytes(_CRC_BYTES)) + b"\0"


class FrameParser:
    """Splits a byte stream into frames, and counts the `damaged` ones. It buffers one frame at most."""

    def __init__(self) -> None:
        self._pending = b""
        self.damaged = 0

    def feed(self, data: bytes) -> list[Frame]:
        """Take the next bytes, in a chunk of any size, and return the intact frames that they complete."""
        *whole, rest = (self._pending + data).split(b"\0")
        self._pending = rest[:MAX_WIRE_BYTES]  # anything this long fails to parse, so the excess can go
        parsed = [_parse(encoded) for encoded in whole if encoded]
        self.damaged += parsed.count(None)
        return [frame for frame in parsed if frame is not None]


def _stuff(data: bytes) -> bytes:
    """Encode with consistent overhead byte stuffing (COBS; Cheshire and Baker).

    The `cobs` package needs a C compiler, which a technician's laptop may not have.
    """
    runs = (run[i : i + _LONGEST_RUN] for run in data.split(b"\0") for i in range(0, len(run) + 1, _LONGEST_RUN))
    return b"".join(bytes([len(run) + 1]) + run for run in runs)


def _unstuff(encoded: bytes) -> bytes:
    """Decode COBS. Raises `ValueError` if the data is cut short."""
    data, at = b"", 0
    while at < len(encoded):
        start, at = at + 1, at + encoded[at]
        if at > len(encoded):
            raise ValueError("a run goes past the end")
        data += encoded[start:at] + (b"\0" if at - start < _LONGEST_RUN and at < len(encoded) else b"")
    return data


def _parse(encoded: bytes) -> Frame | None:
    """Decode the bytes between two zeros. Return `None` if the frame is damaged."""
    try:
        decoded = _unstuff(encoded)
        content, crc = decoded[:-_CRC_BYTES], decoded[-_CRC_BYTES:]
        kind, controller, board, sequence = _HEADER.unpack_from(content)
        frame = Frame(Kind(kind), controller, board, sequence, content[_HEADER.size :])
    except struct.error, ValueError:
        return None
    return frame if len(frame.payload) <= MAX_PAYLOAD and zlib.crc32(content) == int.from_bytes(crc) else None
