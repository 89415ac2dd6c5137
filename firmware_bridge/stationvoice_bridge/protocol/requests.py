"""The declaration of every request: its fields, their limits, and whether it needs the service key.

To add a request, subclass `Request` or `KeyedRequest` here, and mark one method of the service with `@handles`. Its
`op` is the class's name in snake case. Clients need no change: `Controller.request` and `Technician.signed` send any
`op`. They do not import this module, so that a laptop needs no msgspec. docs/protocol.md describes the replies.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from stationvoice_bridge.errors import Refused
from stationvoice_bridge.protocol.blocks import MAX_BLOCKS_ASKED, MAX_PIECES
from stationvoice_bridge.protocol.messages import DURATION_MS, LOG_LINES, MAX_BUNDLE_BYTES, TIMEOUT_MS, Message

Uint32 = Annotated[int, Meta(ge=0, lt=2**32)]
Milliseconds = Annotated[int, Meta(ge=DURATION_MS[0], le=DURATION_MS[-1])]


def _snake_case(name: str) -> str:
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name).lstrip("_")


class Request(Struct, frozen=True, tag_field="op", tag=_snake_case):
    """The base of all requests. Replies echo `id`. Fields that are not declared are ignored."""

    id: Uint32


class Hello(Request, frozen=True):
    """Ask for the protocol's version, the vocabulary's hash and the active faults."""


class Ping(Request, frozen=True):
    """Ask for an empty reply."""


class Listen(Request, frozen=True):
    """Recognise the next utterance: one name, or with `sentence` a whole request."""

    timeout_ms: Annotated[int, Meta(ge=TIMEOUT_MS[0], le=TIMEOUT_MS[-1])] = 8000
    guard_ms: Annotated[int, Meta(ge=0, le=5000)] = 150
    codes: Annotated[frozenset[str], Meta(min_length=1)] | None = None
    same_codes: bool = False
    sentence: bool = False
    barge_in: bool = False  # the prompt is still playing, so there is no guard time


class Cancel(Request, frozen=True):
    """End the listen that has the same `id`."""


class Status(Request, frozen=True):
    """Ask for versions, counters and latency."""


class Level(Request, frozen=True):
    """Ask for each input channel's level, noise floor and clipping."""


class Selftest(Request, frozen=True):
    """Test the bundle and the microphone."""


class Bench(Request, frozen=True):
    """Time recognition on the board."""

    milliseconds: Milliseconds


class Log(Request, frozen=True):
    """Ask for the last lines of the log."""

    lines: Annotated[int, Meta(ge=LOG_LINES[0], le=LOG_LINES[-1])] = 50


class Vocabulary(Request, frozen=True):
    """Ask for one page of the vocabulary, from entry `start`."""

    start: Uint32 = 0


class Get(Request, frozen=True):
    """Ask for the tunable settings."""


class Challenge(Request, frozen=True):
    """Ask for a random challenge to sign requests under."""


class Signed(Request, frozen=True):
    """Carry a `KeyedRequest`, encoded in `body`, with its signature in `mac`."""

    body: bytes
    mac: bytes


class KeyedRequest(Request, frozen=True):
    """The base of requests that need the service key. They are accepted only as the body of a `Signed`."""


class Set(KeyedRequest, frozen=True):
    """Change a tunable setting. `value` is a number, or `default`."""

    name: Annotated[str, Meta(max_length=40)]
    value: Annotated[str, Meta(max_length=40)]


class Record(KeyedRequest, frozen=True):
    """Record the microphone into the board's memory."""

    milliseconds: Milliseconds


class Fetch(KeyedRequest, frozen=True):
    """Ask for a part of the recording, from byte `start`."""

    start: Uint32


class UpdateBegin(KeyedRequest, frozen=True):
    """Announce a new bundle, and ask for the digests of the blocks that the board has."""

    sha256: Annotated[bytes, Meta(min_length=32, max_length=32)]
    size: Annotated[int, Meta(ge=1, le=MAX_BUNDLE_BYTES)]


class UpdatePieces(KeyedRequest, frozen=True):
    """Ask for the digests of the pieces in these blocks of the running bundle."""

    blocks: Annotated[tuple[Uint32, ...], Meta(max_length=MAX_BLOCKS_ASKED)]


class UpdateBlock(KeyedRequest, frozen=True):
    """Send one block, compressed with these `pieces` of the running bundle as the dictionary."""

    block: Uint32
    data: bytes
    pieces: Annotated[tuple[Uint32, ...], Meta(max_length=MAX_PIECES)] = ()


class UpdateCommit(KeyedRequest, frozen=True):
    """Check the announced bundle, and switch to it."""


class Rollback(KeyedRequest, frozen=True):
    """Switch to the previous bundle."""


BY_OP = frozendict(
    (kind.__struct_config__.tag, kind)
    for kind in (*Request.__subclasses__(), *KeyedRequest.__subclasses__())
    if kind is not KeyedRequest
)


def parse(message: Message) -> Request:
    """Check a message against its declaration. Raises `Refused`, as `unknown_request` or `bad_request`."""
    if message["op"] not in BY_OP:
        raise Refused("unknown_request", f"there is no request {message['op'][:40]!r}")
    try:
        return msgspec.convert(message, BY_OP[message["op"]], builtin_types=(bytes,))
    except msgspec.ValidationError as error:
        raise Refused("bad_request", str(error)) from None
