import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stationvoice_tools.gmm.gaussians import Gaussians
from stationvoice_tools.gmm.quantise import quantise_mixtures
from tests.edge.kernels.random_arrays import floats, generators


@given(generators, st.integers(0, 300), st.integers(1, 41))
def test_mixture_scores(random, frames, dimensions):
    sizes = random.integers(1, 6, 7)
    means, features = floats(random, sizes.sum(), dimensions), floats(random, frames, dimensions)
    model = Gaussians(sizes, floats(random, len(means)), means, np.exp(floats(random, *means.shape) / 4))
    each = model.constants - 0.5 * np.square(model.inverse_deviations * (features[:, None] - means)).sum(axis=2)
    expected = np.maximum.reduceat(each, np.cumsum(sizes) - sizes, axis=1)
    np.testing.assert_allclose(model.scorer().score(features), expected, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(quantise_mixtures(model.scorer()).score(features), expected, rtol=0.03, atol=0.2)
