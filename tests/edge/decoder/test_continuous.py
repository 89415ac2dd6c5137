"""The continuous decoder, on constructed scores."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.decoder.continuous import ContinuousDecoder, SentenceSettings
from stationvoice_tools.g2p.phones import phones_of
from stationvoice_tools.g2p.rules import spoken_forms
from stationvoice_tools.graph.network import build_network
from stationvoice_tools.graph.vocabulary import Triphones
from stationvoice_tools.lm import ngrams
from stationvoice_tools.lm.grammar import estimate_grammar

SENTENCES = [
    ["먹/VV", "는/ETM", "밥/NNG"],
    ["먹/VV", "고/EC"],
    ["밥/NNG", "을/JKO"],
    ["배/NNG", "를/JKO"],
    ["이/MM", "밤/NNG"],
]
PLAIN = SentenceSettings(beam=300.0, word_weight=1.0, tag_weight=0.0, rule_penalty=0.0, noise_penalty=100.0)


@pytest.fixture(scope="module")
def tying():
    return BUNDLE.read(locate("lite")).model.tying


@pytest.fixture(scope="module")
def network(tying):
    return build_network(tying, estimate_grammar([[(w, w.partition("/")[2]) for w in s] for s in SENTENCES]), {})


def ideal(tying, *breaths):
    """Scores in which only the states of these words fit, each for two frames, with a pause around each breath."""
    states = [0, 0]
    for breath in breaths:
        states += [*np.repeat(Triphones(tying).states(phones_of(spoken_forms(breath)[0])), 2), 0, 0, 0, 0]
    scores = np.full((len(states), tying.states), -20, np.float32)
    scores[np.arange(len(states)), states] = 0
    return scores


@pytest.mark.parametrize("breaths", [["먹는 밥"], ["먹고"], ["밥을", "먹고 배를"], ["이 밤", "어", "이 밥을 먹는"]])
def test_every_frame_fits_across_the_joins(tying, network, breaths):
    decoder, scores = ContinuousDecoder(network, PLAIN), ideal(tying, *breaths)
    best, acoustic = decoder.decode(scores)
    assert decoder.text(best[0].units) == " ".join(breaths)
    assert acoustic == pytest.approx(-scores[:, 0].sum(), abs=0.1)


def test_the_score_is_that_of_the_paper(tying, network):
    settings = replace(PLAIN, word_weight=2.0, tag_weight=3.0, insertion_penalty=5.0, rule_penalty=7.0)
    scores, expected = ideal(tying, "배를", "배을"), -2 * 5 - 7  # two eojeols; and 을 after a vowel
    words = ["배/NNG", "를/JKO", "배/NNG", "을/JKO"]
    for weight, part in ((2, str), (3, lambda word: word.partition("/")[2])):
        table, history = ngrams.estimate([list(map(part, s)) for s in SENTENCES]), (ngrams.START,)
        for word in (*map(part, words), ngrams.END):
            while (*history, word) not in table:
                expected, history = expected + weight * table.get(history, (0, 0))[1], history[1:]
            expected, history = expected + weight * table[*history, word][0], (*history, word)[-2:]
    assert ContinuousDecoder(network, settings).decode(scores).best[0].score == pytest.approx(
        expected - scores[:, 0].sum(), abs=0.1
    )


def test_the_n_best_have_their_own_true_scores(tying, network):
    decoder = ContinuousDecoder(network, PLAIN)
    one, other = ideal(tying, "이 밥"), ideal(tying, "이 밤")
    found = {decoder.text(s.units): s.score for s in decoder.decode(np.maximum(one, other), 5).best}
    assert list(found.values()) == sorted(found.values(), reverse=True)
    for text, scores in (("이 밥", one), ("이 밤", other)):
        assert found[text] == pytest.approx(decoder.decode(scores).best[0].score, abs=0.1)


@given(st.integers(0, 40), st.integers(0, 99), st.sampled_from([10, 1000]))
def test_any_scores_give_sentences_in_order(tying, network, frames, seed, tokens):
    scores = np.random.default_rng(seed).normal(0, 5, (frames, tying.states)).astype(np.float32)
    decoder = ContinuousDecoder(network, replace(PLAIN, max_tokens=tokens, noise_penalty=8.0))
    best = decoder.decode(scores, 8).best
    assert all(first.score >= second.score for first, second in itertools.pairwise(best))
    assert len({sentence.units for sentence in best}) == len(best) >= 1
