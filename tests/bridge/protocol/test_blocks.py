import random
import zlib

from hypothesis import given
from hypothesis import strategies as st

from stationvoice_bridge.protocol.blocks import BLOCK_BYTES, MAX_PIECES, PIECE_BYTES, compressed, digests

SIZE = 3 * BLOCK_BYTES + 100
edits = st.lists(st.tuples(st.integers(0, SIZE), st.integers(0, 700), st.binary(max_size=50)), max_size=3)


@given(edits, st.booleans())
def test_an_edit_costs_little_and_the_blocks_come_out_whole(edits, blank):
    old = bytes(SIZE) if blank else random.Random(0).randbytes(SIZE)
    new, theirs = old, {digest: number for number, digest in enumerate(digests(old, PIECE_BYTES))}
    for at, cut, added in edits:
        new = new[:at] + added + new[at + cut :]
    rebuilt, sent = b"", 0
    for block in range(len(digests(new))):
        data, pieces = compressed(new, block, theirs)
        assert len(pieces) <= MAX_PIECES
        dictionary = b"".join(old[number * PIECE_BYTES :][:PIECE_BYTES] for number in pieces)
        rebuilt, sent = rebuilt + zlib.decompressobj(zdict=dictionary).decompress(data), sent + len(data)
    assert rebuilt == new
    assert sent < 1000 + 2.5 * PIECE_BYTES * len(edits)


def test_a_block_without_pieces_is_plain_zlib():
    data, pieces = compressed(b"stationvoice", 0, {})
    assert (zlib.decompress(data), pieces) == (b"stationvoice", [])
