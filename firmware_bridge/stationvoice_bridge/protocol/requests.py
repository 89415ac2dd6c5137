"""What may be asked of the board, with the limits of every field. docs/protocol.md describes each."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from stationvoice_bridge.errors import Refused
from stationvoice_bridge.protocol.blocks import MAX_BLOCKS_ASKED, MAX_PIECES
from stationvoice_bridge.protocol.messages import DURATION_MS, LOG_LINES, MAX_BUNDLE_BYTES, TIMEOUT_MS, Message

Index = Annotated[int, Meta(ge=0, lt=2**32)]
Milliseconds = Annotated[int, Meta(ge=DURATION_MS[0], le=DURATION_MS[-1])]


def _snake_case(name: str) -> str:
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name).lstrip("_")


class Request(Struct, frozen=True, tag_field="op", tag=_snake_case):
    """Fields that this version does not know are ignored."""

    id: Index


class Hello(Request, frozen=True): ...


class Ping(Request, frozen=True): ...


class Listen(Request, frozen=True):
    timeout_ms: Annotated[int, Meta(ge=TIMEOUT_MS[0], le=TIMEOUT_MS[-1])] = 8000
    guard_ms: Annotated[int, Meta(ge=0, le=5000)] = 150
    codes: Annotated[frozenset[str], Meta(min_length=1)] | None = None
    same_codes: bool = False
    sentence: bool = False


class Cancel(Request, frozen=True): ...


class Status(Request, frozen=True): ...


class Level(Request, frozen=True): ...


class Selftest(Request, frozen=True): ...


class Bench(Request, frozen=True):
    milliseconds: Milliseconds


class Log(Request, frozen=True):
    lines: Annotated[int, Meta(ge=LOG_LINES[0], le=LOG_LINES[-1])] = 50


class Vocabulary(Request, frozen=True):
    start: Index = 0


class Get(Request, frozen=True): ...


class Challenge(Request, frozen=True): ...


class Signed(Request, frozen=True):
    body: bytes
    mac: bytes


class Privileged(Request, frozen=True):
    """Accepted only as the body of a `Signed`."""


class Set(Privileged, frozen=True):
    name: Annotated[str, Meta(max_length=40)]
    value: Annotated[str, Meta(max_length=40)]


class Record(Privileged, frozen=True):
    milliseconds: Milliseconds


class Fetch(Privileged, frozen=True):
    start: Index


class UpdateBegin(Privileged, frozen=True):
    sha256: Annotated[bytes, Meta(min_length=32, max_length=32)]
    size: Annotated[int, Meta(ge=1, le=MAX_BUNDLE_BYTES)]


class UpdatePieces(Privileged, frozen=True):
    blocks: Annotated[tuple[Index, ...], Meta(max_length=MAX_BLOCKS_ASKED)]


class UpdateBlock(Privileged, frozen=True):
    block: Index
    data: bytes
    pieces: Annotated[tuple[Index, ...], Meta(max_length=MAX_PIECES)] = ()


class UpdateCommit(Privileged, frozen=True): ...


class Rollback(Privileged, frozen=True): ...


_KINDS = [kind for parent in (Request, Privileged) for kind in parent.__subclasses__() if kind is not Privileged]
_BY_OP = {kind.__struct_config__.tag: kind for kind in _KINDS}


def parse(message: Message) -> Request:
    if message["op"] not in _BY_OP:
        raise Refused("unknown_request", f"there is no request {message['op'][:40]!r}")
    try:
        return msgspec.convert(message, _BY_OP[message["op"]], builtin_types=(bytes,))
    except msgspec.ValidationError as error:
        raise Refused("bad_request", str(error)) from None
