"""The msgpack envelope of stored files: `[magic, version, sha256 of body, body]`.

The body is itself msgpack: maps, lists, numbers and text, with each array as `{type, shape, data}` in raw
little-endian bytes. It holds no code. Reading it rebuilds typed structures, which check themselves.
"""

import hashlib
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgpack
import msgspec
import numpy as np

from stationvoice.errors import FormatError
from stationvoice_bridge.atomic import write_atomically

Content = TypeVar("Content")

_Envelope = tuple[str, Annotated[int, msgspec.Meta(ge=1)], bytes, memoryview]
_ARRAY_TYPES = ("|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<f4")
_MAX_LIST = 65_536
_MAX_ITEMS = 1_000_000  # one byte of msgpack can become sixty of Python objects


class Stored[Content](NamedTuple):
    content: Content
    size: int  # these three are of the file
    sha256: str
    version: int


class Format[Content](NamedTuple):
    noun: str
    version: int
    content: type[Content]
    max_bytes: int

    @property
    def magic(self) -> str:
        return f"stationvoice {self.noun}"

    def encode(self, content: Content) -> bytes:
        body = msgpack.packb(msgspec.to_builtins(content, builtin_types=(bytes,), enc_hook=_array_to_map))
        return msgpack.packb([self.magic, self.version, hashlib.sha256(body).digest(), body])

    def decode(self, data: bytes) -> Content:
        if len(data) > self.max_bytes:
            raise FormatError(f"larger than the {self.max_bytes >> 20} MB that a {self.noun} may be")
        try:
            plain = _unpack_bounded(self._checked_body(data))
            return msgspec.convert(plain, self.content, builtin_types=(bytes,), dec_hook=_map_to_array)
        except FormatError:
            raise
        except (ValueError, msgspec.ValidationError) as error:
            raise FormatError(f"malformed {self.noun}: {error}") from None

    def write(self, path: Path, content: Content) -> None:
        data = self.encode(content)
        try:
            self.decode(data)
        except FormatError as error:
            raise FormatError(f"{path} was not written, because it would be refused: {error}") from None
        write_atomically(path, data)

    def read(self, path: Path) -> Content:
        return self._decode_file(path, self.read_bytes(path))

    def open(self, path: Path) -> Stored[Content]:
        data = self.read_bytes(path)
        content, version = self._decode_file(path, data), data[1 + len(msgpack.packb(self.magic))]
        return Stored(content, len(data), hashlib.sha256(data).hexdigest(), version)

    def _decode_file(self, path: Path, data: bytes) -> Content:
        try:
            return self.decode(data)
        except FormatError as error:
            raise FormatError(f"{path}: {error}") from None

    def read_bytes(self, path: Path) -> bytes:
        """No more than `decode` needs to see that there are too many."""
        try:
            with path.open("rb") as file:
                return file.read(self.max_bytes + 1)
        except OSError as error:
            raise FormatError(f"{path}: cannot read the {self.noun}: {error.strerror}") from None

    def _checked_body(self, data: bytes) -> memoryview:
        opening = b"\x94" + msgpack.packb(self.magic)
        if not data:
            raise FormatError(f"the file is empty, not a {self.magic}")
        if not opening.startswith(data[: len(opening)]):
            trained = b"stationvoice trained model" in data[:32]
            raise FormatError(f"not a {self.magic}" + ", but a trained model: `pack` its folder first" * trained)
        damaged = FormatError(f"the {self.noun} is damaged or altered: its checksum does not match")
        try:
            _, version, checksum, body = msgspec.msgpack.decode(data, type=_Envelope)
        except msgspec.DecodeError as error:
            cut = FormatError(f"the {self.noun} is truncated: copy it again")
            raise cut if "truncated" in str(error) else damaged from None
        if version > self.version:
            raise FormatError(
                f"the {self.noun} has format version {version}, newer than this program's {self.version}: "
                "upgrade stationvoice"
            )
        if hashlib.sha256(body).digest() != checksum:
            raise damaged
        return body


def _unpack_bounded(body: memoryview) -> Any:
    try:  # this builds nothing, and proves that no list claims more items than the body holds
        msgspec.msgpack.decode(body, type=msgspec.Raw)
    except msgspec.DecodeError, RecursionError:
        raise ValueError("its contents are cut short or nested too deeply") from None
    items = 0

    def count(collection: Any) -> Any:
        nonlocal items
        items += 1 + len(collection)
        if items > _MAX_ITEMS:
            raise ValueError(f"more than {_MAX_ITEMS} items")
        if isinstance(collection, dict) and isinstance(collection.get("data"), bytes):
            collection["data"] = bytearray(collection["data"])  # as kernels want it; now, to keep one copy in memory
        return collection

    def refuse_extension(_code: int, _data: bytes) -> None:
        raise ValueError("a msgpack extension type")

    return msgpack.unpackb(
        body,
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
