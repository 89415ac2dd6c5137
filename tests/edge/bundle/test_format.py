import contextlib
import copy
import hashlib
import os
import pickle
import subprocess
import sys
import tracemalloc

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stationvoice import FormatError, Recognizer
from stationvoice.bundle.format import BUNDLE, SHIPPED, locate
from tests.conftest import ROOT
from tests.voices import RATE


def sealed(body, version=1):
    """With a right checksum, as a faulty or hostile writer would make it."""
    return msgpack.packb([BUNDLE.magic, version, hashlib.sha256(body).digest(), body])


def opened(path):
    return msgpack.unpackb(msgpack.unpackb(path.read_bytes())[3])


def places(value, path=()):
    """Every array, and every other field but the entries after the first."""
    if isinstance(value, dict) and "data" not in value:
        return [place for key, part in value.items() for place in places(part, (*path, key))]
    return places(value[0], (*path, 0)) if isinstance(value, list) and value else [path]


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


def test_a_model_that_scores_differently_fails_its_self_test(small_bundle):
    content = opened(small_bundle)
    means = content["model"]["scorer"]["mixtures"]["mean_codes"]
    means["data"] = means["data"][::-1]
    with pytest.raises(FormatError, match="self-test"):
        Recognizer(BUNDLE.decode(sealed(msgpack.packb(content))))


@pytest.fixture(scope="module", params=SHIPPED)
def content(request):
    return opened(locate(request.param))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=4 * settings.default.max_examples)
@given(st.data())
def test_any_change_is_refused_or_harmless(content, say, data):
    parent = changed = copy.deepcopy(content)
    *path, key = data.draw(st.sampled_from(places(content)))
    for step in path:
        parent = parent[step]
    field = parent[key]
    if isinstance(field, dict) and data.draw(st.integers(0, 4)):
        array = np.frombuffer(field["data"], field["type"]).copy()
        limits = np.finfo(array.dtype) if array.dtype.kind == "f" else np.iinfo(array.dtype)
        odd = [np.nan, 1e6, -1e6] if array.dtype.kind == "f" else [2, array.max()]
        at = data.draw(st.integers(0, len(array) - 1))
        array[at] = data.draw(st.sampled_from([0, 1, limits.min, limits.max, *odd]))
        if data.draw(st.booleans()):
            array[[at, 0]] = array[[0, at]]
        field["data"] = array.tobytes()
    elif isinstance(field, dict):
        shapes = [[], [0], [2**31], field["shape"][::-1], [1, *field["shape"]]]
        field["shape"] = data.draw(st.sampled_from(shapes))
        field["type"] = data.draw(st.sampled_from([field["type"], "|i1", "<i2", "<i4", "<f4", "|O"]))
    else:
        parent[key] = data.draw(st.sampled_from([None, 0, 1, -1, 8000, 2**63, 1e30, float("nan"), "", "x", [], {}]))
    with contextlib.suppress(FormatError):
        recognizer = Recognizer(BUNDLE.decode(sealed(msgpack.packb(changed))))
        assert 0 <= recognizer.recognize(say("부산"), RATE).confidence <= 1
        if path[:1] == ["language"]:
            assert 0 <= recognizer.recognize(say("부산까지"), RATE, sentence=True).confidence <= 1
            assert 0 <= recognizer.understand("내일 서울에서 부싼까지 두 명").confidence <= 1


@pytest.mark.native
def test_the_same_changes_with_bounds_checks_in_every_kernel(tmp_path):
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_any_change_is_refused_or_harmless"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


@given(st.data())
def test_any_flipped_or_missing_byte_is_refused(small_bundle, data):
    original = small_bundle.read_bytes()
    at = data.draw(st.integers(0, 70) | st.integers(0, len(original) - 1))
    flipped = original[:at] + bytes([original[at] ^ data.draw(st.integers(1, 255))]) + original[at + 1 :]
    for damaged in (flipped, original[:at]):
        with pytest.raises(FormatError):
            BUNDLE.decode(damaged)
