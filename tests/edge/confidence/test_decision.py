import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.harness.rig import RATE, hiss
from stationvoice.confidence.decision import DecisionSettings, decide
from stationvoice.confidence.features import ConfidenceFeatures
from stationvoice.decoder.phone_loop import PhoneLoopDecoder
from stationvoice.decoder.vocabulary import Entry
from stationvoice_tools.g2p.phones import may_follow, phones_of
from stationvoice_tools.g2p.rules import spoken_forms
from stationvoice_tools.graph.phone_loop import phone_loop
from tests.edge.decoder.test_isolated import TYING, best_path, states

SETTINGS = DecisionSettings(ConfidenceFeatures(), temperature=1)


def decided(scores, in_list=1.0, codes=None):
    ranked = [(Entry("station", code, code), score) for code, score in scores.items()]
    result = decide(ranked, in_list, SETTINGS, codes and set(codes))
    return result.status, result.reason, "".join(candidate.code for candidate in result.candidates)


@pytest.mark.parametrize(
    ("scores", "options", "expected"),
    [
        ({"a": 9, "b": 0}, {}, ("accepted", None, "a")),
        ({"a": 9, "b": 8, "c": 0}, {}, ("confirm", None, "ab")),
        ({"a": 9, "b": 0}, {"in_list": 0.5}, ("confirm", None, "a")),
        ({"a": 9, "b": 0}, {"in_list": 0.01}, ("rejected", "not_a_station", "a")),
        (dict.fromkeys("abcdefg", 9), {}, ("confirm", None, "abcdefg")),
        ({"a": 9, "b": 9}, {"codes": "b"}, ("accepted", None, "b")),
        ({"a": 9, "b": 8.9}, {"codes": "a"}, ("confirm", None, "a")),
        ({"a": 9, "b": 0}, {"codes": "b"}, ("rejected", "not_offered", "b")),
        ({"a": 9, "b": 0}, {"codes": "z"}, ("rejected", "not_offered", "")),
    ],
)
def test_decisions(scores, options, expected):
    assert decided(scores, **options) == expected


def test_a_rejection_says_what_would_help(small, say):
    other = say("마석 구미 안동 조치원")
    assert small.recognize(other, RATE).reason == "not_a_station"
    assert small.recognize(other / 100, RATE).reason == "too_quiet"
    assert small.recognize(other + hiss(len(other) / RATE, 0.025), RATE).reason == "too_noisy"
    assert small.recognize(say("부산") / 100, RATE).status == "accepted"


@given(st.integers(3, 11), st.integers(0, 2**32))
def test_the_free_loop_is_as_good_as_the_best_legal_string(frames, seed):
    scores = np.random.default_rng(seed).normal(0, 3, (frames, TYING.states)).astype(np.float32)
    scores[:, 0] = 0
    scores[:, 1:] += 12  # no pauses
    legal = [s for n in (1, 2, 3) for s in itertools.product("abc", repeat=n) if "ab" not in "".join(s)]
    loop = PhoneLoopDecoder(
        phone_loop(TYING, lambda first, second: first + second != "ab"), name_beam=1e6, state_penalty=0.25
    )
    assert loop.score(scores) >= max(best_path(scores, states(string)) for string in legal) - 1e-3
    assert loop.score(scores) <= scores.max(axis=1).sum() - 0.75 + 1e-3


def test_the_free_loop_refuses_an_illegal_string():
    loop = PhoneLoopDecoder(
        phone_loop(TYING, lambda first, second: first + second != "ab"), name_beam=1e6, state_penalty=0
    )
    for string, is_perfect in (("ba", True), ("ab", False)):
        scores = np.where(np.array(states(string))[:, None] == np.arange(TYING.states), 1, 0).astype(np.float32)
        assert (loop.score(scores) == 6) == is_perfect


@given(st.text(st.characters(min_codepoint=ord("가"), max_codepoint=ord("힣")), min_size=1, max_size=4))
def test_all_spoken_korean_is_in_the_loop(text):
    for spoken in spoken_forms(text):
        assert all(itertools.starmap(may_follow, itertools.pairwise(("sil", *phones_of(spoken), "sil"))))
