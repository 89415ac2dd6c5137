import numpy as np
import scipy.fft
import scipy.linalg
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

from stationvoice.features.mfcc import FeatureConfig, FrontEnd
from tests.edge.kernels.random_arrays import floats, generators


@given(generators, st.integers(1, 40))
def test_features(random, frames):
    config = FeatureConfig(floor_db=30, prior_frames=20)
    front_end = FrontEnd(config, floats(random, config.cepstra), floats(random, 6, config.spliced_size))
    energies = random.exponential(1, (frames, config.bands))
    energies /= energies.mean(axis=1, keepdims=True)  # every frame is speech, at level 1
    cepstra = scipy.fft.dct(np.log(energies + 1e-3))[:, : config.cepstra] / np.sqrt(2 * config.bands)
    cepstra -= front_end.cmn_prior
    cepstra -= cepstra.mean(axis=0) * frames / (frames + 20)
    window = np.arange(frames)[:, None] + np.arange(-config.context, config.context + 1)
    expected = cepstra[window.clip(0, frames - 1)].reshape(frames, -1) @ front_end.projection.T
    for gain in (1e-6, 1e6):
        np.testing.assert_allclose(front_end.features((gain * energies).astype(np.float32)), expected, atol=2e-3)
