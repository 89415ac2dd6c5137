import contextlib
import copy
import os
import subprocess
import sys

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stationvoice import FormatError, Recognizer
from stationvoice.bundle.format import BUNDLE, SHIPPED, locate
from tests.edge.bundle.files import opened, sealed
from tests.voices import RATE


def places(value, path=()):
    """Every array, and every other field but the entries after the first."""
    if isinstance(value, dict) and "data" not in value:
        return [place for key, part in value.items() for place in places(part, (*path, key))]
    return places(value[0], (*path, 0)) if isinstance(value, list) and value else [path]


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
