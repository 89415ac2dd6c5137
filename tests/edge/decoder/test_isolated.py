import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice.decoder.isolated import SearchSettings
from tests.edge.decoder.toy_model import DETACHED, FILLER, JOINED, TYING, best_path, decoder, states

words = st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map(tuple), min_size=1, max_size=6)


@given(words, st.integers(1, 30), st.integers(0, 2**32))
def test_every_name_gets_the_score_of_its_best_wrapping(names, frames, seed):
    scores = np.random.default_rng(seed).normal(0, 3, (frames, TYING.states)).astype(np.float32)
    openings = [([], 0), (states(FILLER), 1), ([*states(FILLER), 0], 1)]
    expected = {}
    for entry, name in enumerate(names):
        rests = [(states(name), 0), (states(name + JOINED), 0.5), ([*states(name), 0, *states(DETACHED)], 0.5)]
        paths = itertools.product(openings, rests)
        expected[entry] = max(best_path(scores, first + rest) - a - b for (first, a), (rest, b) in paths)
    found = decoder(names).decode(scores, count=10)
    assert {h.entry: h.score for h in found} == pytest.approx(
        {e: s for e, s in expected.items() if s > -np.inf}, abs=1e-3
    )
    assert [h.score for h in found] == sorted((h.score for h in found), reverse=True)


def ideal(chain):
    return np.where(np.array(chain)[:, None] == np.arange(TYING.states), 0, -20).astype(np.float32)


def test_the_name_is_located_inside_its_wrapping():
    search = decoder([("a", "a"), ("a", "c")], SearchSettings(beam=30, filler_penalty=1, ending_penalty=1))
    best = search.decode(ideal([0, *states(FILLER), 0, *states(("a", "c", *JOINED)), 0]), count=1)[0]
    assert (best.entry, best.start, best.end) == (1, 5, 11)
    assert search.states(best.node).tolist() == states(("a", "c", *JOINED))[:6]


def test_homophones_all_come_back_however_few_are_asked_for():
    assert len(decoder([("a", "b")] * 4).decode(ideal(states("ab")), count=2)) == 4


def test_a_name_is_found_even_if_the_beam_lost_them_all():
    search = decoder([("a", "b", "c"), ("b",)], SearchSettings(beam=5))
    assert search.decode(ideal(states("abc")[:5]), count=1)[0].entry == 1
