import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stationvoice.decoder.phone_loop import PhoneLoopDecoder
from stationvoice_tools.g2p.phones import may_follow, phones_of
from stationvoice_tools.g2p.rules import spoken_forms
from stationvoice_tools.graph.phone_loop import phone_loop
from tests.edge.decoder.toy_model import TYING, best_path, states

WITHOUT_AB = phone_loop(TYING, lambda first, second: first + second != "ab")


@given(st.integers(3, 11), st.integers(0, 2**32))
def test_the_phone_loop_is_as_good_as_the_best_legal_string(frames, seed):
    scores = np.random.default_rng(seed).normal(0, 3, (frames, TYING.states)).astype(np.float32)
    scores[:, 0] = 0
    scores[:, 1:] += 12  # no pauses
    legal = [s for n in (1, 2, 3) for s in itertools.product("abc", repeat=n) if "ab" not in "".join(s)]
    loop = PhoneLoopDecoder(WITHOUT_AB, name_beam=1e6, state_penalty=0.25)
    assert loop.score(scores) >= max(best_path(scores, states(string)) for string in legal) - 1e-3
    assert loop.score(scores) <= scores.max(axis=1).sum() - 0.75 + 1e-3


def test_the_phone_loop_refuses_an_illegal_string():
    loop = PhoneLoopDecoder(WITHOUT_AB, name_beam=1e6, state_penalty=0)
    for string, is_perfect in (("ba", True), ("ab", False)):
        scores = np.where(np.array(states(string))[:, None] == np.arange(TYING.states), 1, 0).astype(np.float32)
        assert (loop.score(scores) == 6) == is_perfect


@given(st.text(st.characters(min_codepoint=ord("가"), max_codepoint=ord("힣")), min_size=1, max_size=4))
def test_all_spoken_korean_is_in_the_loop(text):
    for spoken in spoken_forms(text):
        assert all(itertools.starmap(may_follow, itertools.pairwise(("sil", *phones_of(spoken), "sil"))))
