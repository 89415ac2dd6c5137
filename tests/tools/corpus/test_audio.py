import numpy as np
import pytest

from stationvoice_tools.corpus.audio import add_noise, convolve, speech_power


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_snr_counts_the_louder_half_of_the_clip(random):
    clip = np.concatenate([np.full(8000, 0.5), np.zeros(8000)]).astype(np.float32)
    noisy = add_noise(clip, random.standard_normal(16000), speech_power(clip, 16000), snr_db=10)
    assert np.square(noisy - clip).mean() == pytest.approx(0.025, rel=1e-4)


@pytest.mark.parametrize("taps", [1, 30, 500])
def test_convolution_matches_the_direct_sum(random, taps):
    samples, room = random.standard_normal(100, np.float32), random.standard_normal(taps, np.float32)
    assert convolve(samples, room) == pytest.approx(np.convolve(samples, room)[:100], abs=1e-4)
