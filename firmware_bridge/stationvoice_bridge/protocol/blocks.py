"""A bundle in blocks, as an update sends it.

One more station shifts all that follows it, so that hardly a block stays the same. But most *pieces* of the running
bundle are still there, at other offsets. A block is compressed with those that it holds as zlib's dictionary.
"""

import hashlib
import zlib
from collections.abc import Mapping

BLOCK_BYTES, PIECE_BYTES = 8192, 512
PIECES_IN_BLOCK = BLOCK_BYTES // PIECE_BYTES
MAX_PIECES = 64  # in one dictionary: zlib looks back 32 KB
MAX_BLOCKS_ASKED = 32  # whose pieces one request may ask about


def digests(data: bytes, size: int = BLOCK_BYTES) -> list[bytes]:
    """Short, since they only choose what to send: the whole file's SHA-256 is checked afterwards."""
    return [_digest(data[start : start + size]) for start in range(0, len(data), size)]


def compressed(bundle: bytes, block: int, theirs: Mapping[bytes, int]) -> tuple[bytes, list[int]]:
    """A block, and the pieces that make its dictionary. `theirs` gives the number of each piece by its digest."""
    start, end = block * BLOCK_BYTES, min(len(bundle), (block + 1) * BLOCK_BYTES)
    at, dictionary, pieces = max(0, start - PIECE_BYTES + 1), b"", []
    while theirs and at < end:
        piece = bundle[at : at + PIECE_BYTES]
        if (number := theirs.get(_digest(piece))) is None:
            at += 1
        else:
            at, dictionary = at + PIECE_BYTES, dictionary + piece
            pieces.append(number)
    compressor = zlib.compressobj(9, zdict=dictionary)
    return compressor.compress(bundle[start:end]) + compressor.flush(), pieces


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:8]
