import pickle
import tracemalloc

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice import FormatError
from stationvoice.bundle.container import Format
from stationvoice.bundle.format import BUNDLE
from tests.conftest import ROOT
from tests.edge.bundle.files import sealed


def test_reading_and_writing_change_nothing(small_bundle):
    assert BUNDLE.encode(BUNDLE.read(small_bundle)) == small_bundle.read_bytes()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:10], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + b"\0", "altered"),
        (lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:], "checksum"),
        (lambda data: pickle.dumps({"a": 1}), "not a stationvoice bundle"),
        (lambda data: msgpack.packb({"version": 1}), "not a stationvoice bundle"),
        (lambda data: (ROOT / "tests/released/2/model.svm").read_bytes(), "a trained model: `pack`"),
        (lambda data: msgpack.packb(["stationvoice lexicon", 1]), "not a stationvoice bundle, but a lexicon\n"),
        (lambda data: sealed(b"", version=0), "damaged"),
        (lambda data: sealed(b"", version="2"), "damaged"),
        (lambda data: sealed(b"\x92\x01"), "cut short"),
        (lambda data: sealed(b"\x91" * 2000 + b"\x01"), "nested too deeply"),
        (lambda data: sealed(b"\x80\x80"), "malformed"),
        (lambda data: sealed(msgpack.packb(msgpack.ExtType(1, b""))), "extension"),
        (lambda data: sealed(b"", version=99), "version 99, newer"),
        (lambda data: sealed(msgpack.packb({})), "missing required field `model`"),
        (lambda data: bytes(BUNDLE.max_bytes + 1), "larger than"),
    ],
)
def test_refusal_names_the_cause(run, small_bundle, tmp_path, damage, cause):
    (path := tmp_path / "bad.svb").write_bytes(damage(small_bundle.read_bytes()))
    status, out, err = run("inspect", path)
    assert (status, out) == (1, "")
    assert cause in err and "bad.svb" in err


@pytest.mark.parametrize(
    "body",
    [
        b"\xdd\xff\xff\xff\xff",
        b"\xdc\xff\xff" * 1000,
        b"\x91" * 100_000,
        b"\xdc\x00\x40" + (b"\xdc\xff\xff" + b"\x80" * 0xFFFF) * 0x40,
    ],
    ids=["huge list", "nested claims", "deep", "millions of maps"],
)
def test_a_small_file_cannot_take_much_memory(body):
    tracemalloc.start()
    with pytest.raises(FormatError):
        BUNDLE.decode(sealed(body))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6


@given(st.data())
def test_any_flipped_or_missing_byte_is_refused(small_bundle, data):
    original = small_bundle.read_bytes()
    at = data.draw(st.integers(0, 70) | st.integers(0, len(original) - 1))
    flipped = original[:at] + bytes([original[at] ^ data.draw(st.integers(1, 255))]) + original[at + 1 :]
    for damaged in (flipped, original[:at]):
        with pytest.raises(FormatError):
            BUNDLE.decode(damaged)


@pytest.mark.parametrize("size", [1, 300, 70_000])  # one for each of msgpack's three widths of a length
def test_a_file_cut_anywhere_in_its_header_is_called_truncated(size):
    note = Format("note", version=1, content=bytes, max_bytes=1 << 20)
    data = note.encode(bytes(size))
    assert note.decode(data) == bytes(size)
    for length in range(1, min(len(data), 200)):
        with pytest.raises(FormatError, match="truncated"):
            note.decode(data[:length])
