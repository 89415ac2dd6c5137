import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice.features.filterbank import EnergyStream, filterbank
from stationvoice.features.log_mel import whisper_bank
from tests.edge.kernels.random_arrays import floats, generators


@given(generators, st.sampled_from([8000, 16000]), st.lists(st.integers(0, 3000), max_size=8))
def test_energies_do_not_depend_on_the_blocks(random, rate, cuts):
    bank, samples = filterbank(rate, 24), floats(random, 3000)
    stream = EnergyStream(bank)
    in_blocks = np.concatenate([stream.push(block) for block in np.split(samples, sorted(cuts))])
    np.testing.assert_array_equal(in_blocks, bank.energies(samples))


@pytest.mark.parametrize("bank", [filterbank(8000, 23), filterbank(16000, 32), whisper_bank()])
def test_a_tone_lands_in_its_band(bank):
    for band in (3, 12, 22):
        tone = np.sin(2 * np.pi * bank.centres[band] * np.arange(1600) / bank.rate).astype(np.float32) + 5
        assert (bank.energies(tone).argmax(axis=1) == band).all()
