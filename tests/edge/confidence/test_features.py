"""Each confidence feature against its formula, on scores whose best paths are known by construction."""

import numpy as np
import pytest

from stationvoice.confidence.features import ConfidenceExtractor
from stationvoice.confidence.ncm import PhoneNorms
from stationvoice_tools.graph.phone_loop import phone_loop
from tests.edge.decoder.toy_model import SETTINGS, TYING, decoder, states

NAMES = [("a", "b"), ("b", "b", "b", "b"), ("a", "a", "a", "a")]
NORMS = PhoneNorms(np.array([40, 50, 60], np.float32), np.array([4, 8, 16], np.float32))
NAME, RIVAL = states("ab"), states("cc")  # they share no state
FLOOR = -100.0  # the score of every state that is not mentioned
SILENCE, FIT = -30.0, -20.0  # in the name's frames, the scores of silence and of the name's own state


def spoken(frames_per_state=2, fit=FIT):
    """The scores of the name "ab" alone."""
    path = np.repeat(NAME, frames_per_state)
    scores = np.full((len(path), TYING.states), FLOOR, np.float32)
    scores[:, 0] = SILENCE
    scores[np.arange(len(path)), path] = fit
    return scores


def pause(frames):
    scores = np.full((frames, TYING.states), FLOOR, np.float32)
    scores[:, 0] = 0
    return scores


def evidence(scores, relative=True):
    search, loop = decoder(NAMES), phone_loop(TYING, lambda first, second: True)
    best = search.decode(scores, count=1)[0]
    assert best.entry == 0
    return ConfidenceExtractor(search, TYING, NORMS, loop, SETTINGS, relative).extract(scores, best)


def test_a_perfect_match_has_nothing_against_it():
    found = evidence(np.vstack([pause(4), spoken(), pause(5)]))
    assert (found.features.loop_lead, found.features.unexplained, found.features.weakest) == (0, 0, 0)
    assert (found.states.tolist(), found.phones.tolist()) == (NAME, [0, 1])


def test_the_counts():
    features = evidence(spoken()).features
    assert (features.constant, features.phones, features.names) == pytest.approx((1, np.log(2), np.log(3)))


@pytest.mark.parametrize("relative", [True, False])
def test_ncm(relative):
    scores = spoken()
    scores[np.arange(6, 12), np.repeat(NAME[3:], 2)] -= 4  # in the second phone
    own = 6 * np.array([FIT, FIT - 4])
    ratios = (own - 6 * FLOOR) / (6 if relative else -own)
    normalised = (ratios - [40, 50]) / [4, 8]
    found = evidence(scores, relative)
    assert found.ratios == pytest.approx(ratios)
    assert found.features.ncm == pytest.approx(np.log(np.exp(-0.5 * normalised).mean()) / -0.5)


def test_loop_lead_and_weakest_when_another_string_fits_better():
    scores = spoken()
    scores[np.arange(12), np.repeat(RIVAL, 2)] = FIT + np.repeat([1, 3], 6)
    features = evidence(scores).features
    assert features.loop_lead == pytest.approx((6 * 1 + 6 * 3) ** 0.5)
    assert features.weakest == pytest.approx(3**0.5)
    assert features.unexplained == 0


def test_unexplained_counts_speech_outside_the_name():
    other = pause(3)
    other[range(3), states("a")] = 5  # "a" is neither a filler nor an ending
    features = evidence(np.vstack([other, pause(4), spoken()])).features
    assert features.unexplained == pytest.approx((3 * (5 - SETTINGS.state_penalty)) ** 0.5)
    assert (features.loop_lead, features.weakest) == (0, 0)


@pytest.mark.parametrize(("frames_per_state", "pace"), [(1, np.log(8 / 3)), (2, np.log(8 / 6)), (3, 0)])
def test_pace(frames_per_state, pace):
    assert evidence(np.vstack([pause(9), spoken(frames_per_state)])).features.pace == pytest.approx(pace)


@pytest.mark.parametrize("over_silence", [0.5, 3])
def test_faint(over_silence):
    scores = np.vstack([spoken(fit=SILENCE + over_silence), pause(9)])
    assert evidence(scores).features.faint == pytest.approx(np.exp(-over_silence))
