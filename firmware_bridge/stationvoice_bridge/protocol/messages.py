"""Messages are msgpack maps with an `op` and an `id`. docs/protocol.md lists them."""

from typing import Any

import msgpack

PROTOCOL_VERSION = 1
MAX_SALE_MESSAGE = 2048  # no message to a controller is longer, unless it asks for diagnostics
MAX_SPEECH_SECONDS = 15.0  # a listen may outlast its time-out by one utterance
TIMEOUT_MS = range(100, 600_001)  # of a listen
DURATION_MS = range(100, 30_001)  # of a recording or a timing
LOG_LINES = range(1, 501)
MAX_BUNDLE_BYTES = 64 << 20

Message = dict[str, Any]


def pack(message: Message) -> bytes:
    return msgpack.packb(message, use_single_float=True)


def unpack(data: bytes) -> Message | None:
    """`None` for anything that is not a message."""
    try:
        message = msgpack.unpackb(data, max_array_len=50_000, max_map_len=256, object_hook=_round_floats)
    except ValueError, msgpack.UnpackException:
        return None
    is_message = isinstance(message, dict) and isinstance(message.get("op"), str) and type(message.get("id")) is int
    return message if is_message else None


def _round_floats(fields: dict[str, Any]) -> dict[str, Any]:
    """0.98 comes off the wire as 0.9800000190734863."""
    return {key: float(f"{value:.6g}") if isinstance(value, float) else value for key, value in fields.items()}
