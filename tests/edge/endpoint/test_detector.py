import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.harness.rig import RATE, hiss
from stationvoice.audio.steps import BANK
from stationvoice.endpoint.detector import Detector, near_odds


@pytest.fixture(scope="module")
def energies(say):
    samples = np.concatenate([np.zeros(RATE, np.float32), say("부산"), np.zeros(RATE, np.float32)])
    return BANK.energies(samples + hiss(len(samples) / RATE))[:280]


@settings(max_examples=10)
@given(st.lists(st.integers(0, 140), max_size=20))
def test_blocks_of_any_size_give_the_same_odds(energies, cuts):
    detector, edges = Detector(), [0, *sorted(cuts), 140]
    parts = [near_odds(detector.push(energies[2 * first : 2 * end])) for first, end in itertools.pairwise(edges)]
    assert np.concatenate(parts) == pytest.approx(near_odds(Detector().push(energies)), abs=1e-3)


@pytest.mark.parametrize("gain", [1e-6, 1e4])
def test_gain_changes_nothing(energies, gain):
    odds = near_odds(Detector().push(energies))
    assert odds.max() > 2 and odds[20:50].max() < -2
    assert near_odds(Detector().push(energies * np.float32(gain))) == pytest.approx(odds, abs=0.01)


def test_digital_silence_is_no_speech():
    assert near_odds(Detector().push(np.zeros((400, BANK.bands), np.float32)))[50:].max() < -2
