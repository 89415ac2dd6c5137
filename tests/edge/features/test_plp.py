import numpy as np
import scipy.fft
import scipy.linalg
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

from stationvoice.features import plp


@given(st.integers(0, 1000))
def test_plp_cepstra_are_those_of_the_all_pole_spectrum(seed):
    spectrum = np.exp(np.random.default_rng(seed).normal(0, 1, 32)).astype(np.float32)
    lags = plp.autocorrelations(12, 32) @ spectrum
    predictor = scipy.linalg.solve_toeplitz(lags[:-1], lags[1:])
    expected = np.fft.irfft(-2 * np.log(np.abs(np.fft.rfft(np.append(1, -predictor), 4096))))[:12]
    expected[0] = np.log(lags[0] - predictor @ lags[1:])
    np.testing.assert_allclose(plp.all_pole_cepstra(lags[None])[0], expected, atol=1e-3)
