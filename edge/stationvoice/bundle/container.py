"""The msgpack envelope of stored files: `[magic, version, sha256 of body, body]`.

The body is itself msgpack: maps, lists, numbers and text, with each array as `{type, shape, data}` in raw
little-endian bytes. It holds no code. Reading it rebuilds typed structures, which check themselves.
"""

import contextlib
import hashlib
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import msgspec
import numpy as np

from stationvoice.errors import FormatError
from stationvoice_bridge.atomic import write_atomically

_MAX_HEADER = 128  # bytes before the body
_LENGTH_BYTES = frozendict({b"\xc4": 1, b"\xc5": 2, b"\xc6": 4})  # after msgpack's tags bin 8, bin 16 and bin 32
_ARRAY_TYPES = ("|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<f4")
_MAX_LIST = 65_536
_MAX_ITEMS = 1_000_000  # one byte of msgpack can become sixty of Python objects


class Stored[Content](NamedTuple):
    """A file's content, with the size, hash and format version of the file."""

    content: Content
    size: int  # bytes
    sha256: str
    version: int


class _Header(NamedTuple):
    version: int
    checksum: bytes
    body_start: int


class Format[Content](NamedTuple):
    """The reader and writer of one kind of file. Every fault in a file raises `FormatError`, which names the cause."""

    noun: str
    version: int
    content: type[Content]
    max_bytes: int
    advice: Mapping[str, str] = frozendict()  # what to do when given a file of another format, by that one's noun

    @property
    def magic(self) -> str:
        """The text that opens every file of this format."""
        return f"stationvoice {self.noun}"

    def encode(self, content: Content) -> bytes:
        """Serialise content into a file's bytes."""
        body = msgpack.packb(msgspec.to_builtins(content, builtin_types=(bytes,), enc_hook=_array_to_map))
        return msgpack.packb([self.magic, self.version, hashlib.sha256(body).digest(), body])

    def decode(self, data: bytes) -> Content:
        """Check a file's bytes, and rebuild its content."""
        if len(data) > self.max_bytes:
            raise FormatError(f"larger than the {self.max_bytes >> 20} MB that a {self.noun} may be")
        try:
            plain = _unpack_bounded(data, self._verify(data))
            return msgspec.convert(plain, self.content, builtin_types=(bytes,), dec_hook=_map_to_array)
        except FormatError:
            raise
        except (ValueError, msgspec.ValidationError) as error:
            raise FormatError(f"malformed {self.noun}: {error}") from None

    def write(self, path: Path, content: Content) -> None:
        """Write a file atomically, unless `read` would refuse it."""
        data = self.encode(content)
        try:
            self.decode(data)
        except FormatError as error:
            raise FormatError(f"{path} was not written, because it would be refused: {error}") from None
        write_atomically(path, data)

    def read(self, path: Path) -> Content:
        """Read and check a file."""
        return self._decode_file(path, self.read_bytes(path))

    def open(self, path: Path) -> Stored[Content]:
        """Read and check a file, and also return its size, hash and version."""
        data = self.read_bytes(path)
        content = self._decode_file(path, data)
        return Stored(content, len(data), hashlib.sha256(data).hexdigest(), self._header(data).version)

    def read_bytes(self, path: Path) -> bytes:
        """Read a file unchecked, up to one byte over `max_bytes`, so that `decode` can refuse a larger one."""
        try:
            with path.open("rb") as file:
                return file.read(self.max_bytes + 1)
        except OSError as error:
            raise FormatError(f"{path}: cannot read the {self.noun}: {error.strerror}") from None

    def _decode_file(self, path: Path, data: bytes) -> Content:
        try:
            return self.decode(data)
        except FormatError as error:
            raise FormatError(f"{path}: {error}") from None

    def _verify(self, data: bytes) -> int:
        """Check the envelope, its version and its checksum, and return where the body starts."""
        version, checksum, body_start = self._header(data)
        if version > self.version:
            raise FormatError(
                f"the {self.noun} has format version {version}, newer than this program's {self.version}: "
                "upgrade stationvoice"
            )
        if hashlib.sha256(memoryview(data)[body_start:]).digest() != checksum:
            raise self._damaged()
        return body_start

    def _header(self, data: bytes) -> _Header:
        """Parse the envelope up to the body, and check that the body ends where the file does."""
        if not data:
            raise FormatError(f"the file is empty, not a {self.magic}")
        opening = b"\x94" + msgpack.packb(self.magic)  # an array of four, and its first item
        if not opening.startswith(data[: len(opening)]):
            raise self._wrong_format(data)
        unpacker = _header_unpacker(data)
        try:
            unpacker.read_array_header()
            _, version, checksum = unpacker.unpack(), unpacker.unpack(), unpacker.unpack()
        except msgpack.OutOfData:
            raise self._truncated() if len(data) < _MAX_HEADER else self._damaged() from None
        except ValueError:
            raise self._damaged() from None
        if type(version) is not int or version < 1 or not isinstance(checksum, bytes):
            raise self._damaged()
        # The body's tag and length are read here, because the unpacker would copy all of the body.
        tag_at = unpacker.tell()
        if not (length_bytes := _LENGTH_BYTES.get(bytes(data[tag_at : tag_at + 1]))):
            raise self._truncated() if tag_at == len(data) else self._damaged()
        body_start = tag_at + 1 + length_bytes
        body_end = body_start + int.from_bytes(data[tag_at + 1 : body_start])
        if body_end != len(data):
            raise self._truncated() if body_end > len(data) else self._damaged()
        return _Header(version, checksum, body_start)

    def _wrong_format(self, data: bytes) -> FormatError:
        message = f"not a {self.magic}"
        if (noun := _noun_of(data)) and noun != self.noun:
            message += f", but a {noun}"
            if noun in self.advice:
                message += f": {self.advice[noun]}"
        return FormatError(message)

    def _truncated(self) -> FormatError:
        return FormatError(f"the {self.noun} is truncated: copy it again")

    def _damaged(self) -> FormatError:
        return FormatError(f"the {self.noun} is damaged or altered: its checksum does not match")


def _header_unpacker(data: bytes) -> msgpack.Unpacker:
    """Return an unpacker that sees only the start of a file, and so cannot build anything large."""
    unpacker = msgpack.Unpacker(max_buffer_size=_MAX_HEADER)
    unpacker.feed(data[:_MAX_HEADER])
    return unpacker


def _noun_of(data: bytes) -> str | None:
    """Return X if the file's magic is "stationvoice X"."""
    unpacker = _header_unpacker(data)
    with contextlib.suppress(msgpack.UnpackException, ValueError):
        unpacker.read_array_header()
        if isinstance(magic := unpacker.unpack(), str) and (found := re.fullmatch("stationvoice ([a-z ]+)", magic)):
            return found[1]
    return None


def _is_one_object(data: bytes, start: int) -> bool:
    """Walk `data[start:]` without building it, which proves that no list claims more items than there are."""
    stream = io.BytesIO(data)
    stream.seek(start)
    unpacker = msgpack.Unpacker(stream, max_buffer_size=len(data))
    try:
        unpacker.skip()
    except msgpack.UnpackException, ValueError:
        return False
    return unpacker.tell() == len(data) - start


def _unpack_bounded(data: bytes, start: int) -> Any:
    """Unpack `data[start:]` into plain lists and dicts, within limits on their number, length and nesting."""
    if not _is_one_object(data, start):
        raise ValueError("its contents are cut short or nested too deeply")
    items = 0

    def count(collection: Any) -> Any:
        nonlocal items
        items += 1 + len(collection)
        if items > _MAX_ITEMS:
            raise ValueError(f"more than {_MAX_ITEMS} items")
        if isinstance(collection, dict) and isinstance(collection.get("data"), bytes):
            collection["data"] = bytearray(collection["data"])  # writable, for kernels; frees the first copy
        return collection

    def refuse_extension(_code: int, _data: bytes) -> None:
        raise ValueError("a msgpack extension type")

    return msgpack.unpackb(
        memoryview(data)[start:],
        list_hook=count,
        object_hook=count,
        ext_hook=refuse_extension,
        max_ext_len=0,
        max_array_len=_MAX_LIST,
        max_map_len=_MAX_LIST,
    )


def _array_to_map(array: np.ndarray) -> dict[str, Any]:
    stored = array.astype(array.dtype.newbyteorder("<"))
    return {"type": stored.dtype.str, "shape": stored.shape, "data": stored.tobytes()}


def _map_to_array(_type: type, stored: Any) -> np.ndarray:
    match stored:
        case {"type": str(kind), "shape": [*shape], "data": bytearray(data)} if kind in _ARRAY_TYPES:
            if len(shape) <= 4 and all(type(length) is int and 0 <= length < 2**31 for length in shape):
                return np.frombuffer(data, kind).reshape(shape)
    raise ValueError("not an array of a known type and shape")
