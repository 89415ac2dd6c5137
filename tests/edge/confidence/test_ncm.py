import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice.confidence.ncm import PhoneNorms, phone_ratios
from tests.edge.kernels.random_arrays import floats, generators


@given(generators, st.booleans())
def test_phon_ncm(random, by_frames):
    # Four phones with two leaves in each tree. Six frames leave the two phones of this word one frame a state.
    scores, states = floats(random, 6, 25) - 50, np.array([7, 10, 11, 20, 21, 24], np.int32)
    phones, ratios, _ = phone_ratios(scores, states, np.arange(1, 26, 2, dtype=np.int32), by_frames)
    best_leaf = scores[:, 1:].reshape(2, 3, 4, 3, 2).max(axis=4)
    rivals, own = np.einsum("ptqt->pq", best_leaf), scores[range(6), states].reshape(2, 3).sum(axis=1)
    anti = np.array([np.delete(rivals[0], 1).mean(), np.delete(rivals[1], 3).mean()])
    assert phones.tolist() == [1, 3]
    assert ratios == pytest.approx((own - anti) / (3 if by_frames else -own), abs=1e-4)
    norms = PhoneNorms(floats(random, 4), np.full(4, 0.5, np.float32))
    expected = np.log(np.exp(-2 * (ratios - norms.means[phones]) / 0.5).mean()) / -2
    assert norms.word_confidence(phones, ratios, steepness=2) == pytest.approx(expected)
