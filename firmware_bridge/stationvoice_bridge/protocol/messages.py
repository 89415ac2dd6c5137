"""Encoding of messages, which are msgpack maps with an `op` and an `id`, and the limits that both ends share."""

from typing import Any

import msgpack

PROTOCOL_VERSION = 1
MAX_SALE_MESSAGE = 2048  # bytes; no message to a controller is longer, unless it asks for diagnostics
MAX_SPEECH_SECONDS = 15.0  # a listen may outlast its time-out by one utterance
TIMEOUT_MS = range(100, 600_001)  # of a listen
DURATION_MS = range(100, 30_001)  # of a recording or a benchmark
LOG_LINES = range(1, 501)
MAX_BUNDLE_BYTES = 64 << 20

type Message = dict[str, Any]


def pack(message: Message) -> bytes:
    """Encode a message as msgpack, with floats as float32."""
    return msgpack.packb(message, use_single_float=True)


def unpack(data: bytes) -> Message | None:
    """Decode a message. Return `None` unless `data` is a msgpack map with a text `op` and an integer `id`."""
    try:
        message = msgpack.unpackb(data, max_array_len=50_000, max_map_len=256, object_hook=_round_floats)
    except ValueError, msgpack.UnpackException:
        return None
    is_message = isinstance(message, dict) and isinstance(message.get("op"), str) and type(message.get("id")) is int
    return message if is_message else None


def _round_floats(fields: dict[str, Any]) -> dict[str, Any]:
    """Round floats to six digits, since float32 turns 0.98 into 0.9800000190734863."""
    return {key: float(f"{value:.6g}") if isinstance(value, float) else value for key, value in fields.items()}
