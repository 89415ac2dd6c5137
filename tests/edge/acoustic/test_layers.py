import numpy as np
import scipy.fft
import scipy.linalg
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

from stationvoice.acoustic import layers
from tests.edge.kernels.random_arrays import floats, generators


def test_gelu():
    x = np.linspace(-30, 30, 4000, dtype=np.float32).reshape(2, -1)
    np.testing.assert_allclose(layers.gelu(x.copy()), x * scipy.special.ndtr(x), atol=1e-5)


@given(generators, st.integers(1, 70), st.integers(1, 3), st.integers(1, 9), st.sampled_from([0.1, 1, 8]))
def test_attention(random, steps, heads, size, gain):
    packed = gain * floats(random, steps, 3, heads, size)
    queries, keys, values = packed.transpose(1, 2, 0, 3).astype(float)
    expected = scipy.special.softmax(queries @ keys.mT / size**0.5, axis=2) @ values
    found = layers.attention(packed.reshape(steps, -1), heads)
    np.testing.assert_allclose(found, expected.swapaxes(0, 1).reshape(steps, -1), atol=1e-4 * gain)


@given(generators, st.integers(1, 50), st.sampled_from([0, 1, 1000]))
def test_layer_norm(random, width, offset):
    rows = floats(random, 3, width) + offset
    centred = rows - rows.mean(axis=1, keepdims=True, dtype=float)
    expected = centred / np.sqrt(centred.var(axis=1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(layers.layer_norm(rows), expected, atol=1e-5 * (1 + offset))


def test_scores_are_finite_whatever_the_weights():
    rows = np.array([[np.nan, np.inf], [-np.inf, 2]], np.float32)
    assert layers.upsample(rows, 2, 3).tolist() == [[-1e6, 1e6], [-1e6, 1e6], [-1e6, 2]]
