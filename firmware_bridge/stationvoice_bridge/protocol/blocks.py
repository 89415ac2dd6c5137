"""Delta compression of a bundle for an update.

A bundle is sent in blocks of 8 KiB. Adding one station shifts every later byte, so that hardly a block stays the same.
But most 512-byte *pieces* of the board's running bundle still occur in the new one, at other offsets. So each block is
compressed with the pieces that it contains as zlib's preset dictionary.
"""

import hashlib
import zlib
from collections.abc import Mapping

BLOCK_BYTES, PIECE_BYTES = 8192, 512
PIECES_IN_BLOCK = BLOCK_BYTES // PIECE_BYTES
MAX_PIECES = 64  # in one dictionary: zlib looks back 32 KB
MAX_BLOCKS_ASKED = 32  # in one `update_pieces` request


def digests(data: bytes, size: int = BLOCK_BYTES) -> list[bytes]:
    """Hash each `size` bytes of `data`.

    8 bytes of SHA-256 suffice, since these only choose what to send: the whole file's SHA-256 is checked afterwards.
    """
    return [_digest(data[start : start + size]) for start in range(0, len(data), size)]


def compressed(bundle: bytes, block: int, on_board: Mapping[bytes, int]) -> tuple[bytes, list[int]]:
    """Compress block number `block` of `bundle`. Return the data, and the numbers of its dictionary's pieces.

    `on_board` maps the digest of each piece that the board has to that piece's number.
    """
    start, end = block * BLOCK_BYTES, min(len(bundle), (block + 1) * BLOCK_BYTES)
    at, dictionary, pieces = max(0, start - PIECE_BYTES + 1), b"", []
    while on_board and at < end:
        piece = bundle[at : at + PIECE_BYTES]
        if (number := on_board.get(_digest(piece))) is None:
            at += 1
        else:
            at, dictionary = at + PIECE_BYTES, dictionary + piece
            pieces.append(number)
    compressor = zlib.compressobj(9, zdict=dictionary)
    return compressor.compress(bundle[start:end]) + compressor.flush(), pieces


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:8]
