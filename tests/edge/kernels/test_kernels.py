"""Fast code against the direct formula, on random models."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

from stationvoice.acoustic import layers, transformer
from stationvoice.acoustic.dense import Dense, tiled
from stationvoice.confidence.ncm import PhoneNorms, phone_ratios
from stationvoice.features import plp
from stationvoice.features.filterbank import EnergyStream, filterbank
from stationvoice.features.mfcc import FeatureConfig, FrontEnd
from stationvoice.kernels.jit import target
from stationvoice_tools.gmm.gaussians import Gaussians
from stationvoice_tools.gmm.quantise import quantise_mixtures
from tests.conftest import need

generators = st.integers(0, 2**32).map(np.random.default_rng)


def floats(random, *shape):
    return random.standard_normal(shape).astype(np.float32)


@given(generators, st.integers(0, 300), st.integers(1, 41))
def test_mixture_scores(random, frames, dimensions):
    sizes = random.integers(1, 6, 7)
    means, features = floats(random, sizes.sum(), dimensions), floats(random, frames, dimensions)
    model = Gaussians(sizes, floats(random, len(means)), means, np.exp(floats(random, *means.shape) / 4))
    each = model.constants - 0.5 * np.square(model.inverse_deviations * (features[:, None] - means)).sum(axis=2)
    expected = np.maximum.reduceat(each, np.cumsum(sizes) - sizes, axis=1)
    np.testing.assert_allclose(model.scorer().score(features), expected, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(quantise_mixtures(model.scorer()).score(features), expected, rtol=0.03, atol=0.2)


@given(generators, st.integers(0, 9), st.integers(1, 50), st.integers(1, 40))
def test_int8_sums_are_exact(random, rows, outputs, fours):
    values = [-127, 127, *random.integers(-127, 128, 4)]
    weights, inputs = random.choice(values, (outputs, 4 * fours)), random.choice(values, (rows, 4 * fours))
    inputs[:, 0] = 127  # so that each row's step is 1
    ones = [np.ones(size, np.float32) for size in weights.shape]
    layer = Dense(tiled(weights.astype(np.int8)), ones[0], 0 * ones[0], 0 * ones[1], ones[1])
    np.testing.assert_array_equal(layer(inputs.astype(np.float32)), inputs @ weights.T)


@pytest.mark.native
@pytest.mark.parametrize(("core", "features"), [("haswell", "+avx2,+fma"), ("generic", "")])
def test_int8_sums_on_lesser_cores(core, features):
    need(platform.machine() == "x86_64" or not features, "an x86 machine")
    environment = {**os.environ, "NUMBA_CPU_NAME": core, "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_int8_sums_are_exact"]
    assert "1 passed" in subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


SCORES_DIGEST = """
import hashlib, soundfile
from stationvoice import bundle, samples
scorer = bundle.BUNDLE.read(bundle.locate("standard")).model.scorer
sound = soundfile.read(samples.REQUEST, dtype="float32")[0]
print(hashlib.sha256(scorer.score(scorer.bank.energies(sound))).hexdigest())
"""


@pytest.mark.native
def test_the_network_gives_the_same_bits_with_narrower_vectors():
    need("fma" in target()[1], "an x86 core with FMA")
    narrow = {**os.environ, "NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+avx,+fma"}
    digests = {subprocess.check_output([sys.executable, "-c", SCORES_DIGEST], env=env) for env in (None, narrow)}
    assert len(digests) == 1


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
def test_standardise(random, width, offset):
    rows = floats(random, 3, width) + offset
    centred = rows - rows.mean(axis=1, keepdims=True, dtype=float)
    expected = centred / np.sqrt(centred.var(axis=1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(layers.standardise(rows), expected, atol=1e-5 * (1 + offset))


def test_scores_are_finite_whatever_the_weights():
    rows = np.array([[np.nan, np.inf], [-np.inf, 2]], np.float32)
    assert layers.for_each_frame(rows, 2, 3).tolist() == [[-1e6, 1e6], [-1e6, 1e6], [-1e6, 2]]


@given(generators, st.sampled_from([8000, 16000]), st.lists(st.integers(0, 3000), max_size=8))
def test_energies_do_not_depend_on_the_blocks(random, rate, cuts):
    bank, samples = filterbank(rate, 24), floats(random, 3000)
    stream = EnergyStream(bank)
    in_blocks = np.concatenate([stream.push(block) for block in np.split(samples, sorted(cuts))])
    np.testing.assert_array_equal(in_blocks, bank.energies(samples))


@pytest.mark.parametrize("bank", [filterbank(8000, 23), filterbank(16000, 32), transformer.whisper_bank()])
def test_a_tone_lands_in_its_band(bank):
    for band in (3, 12, 22):
        tone = np.sin(2 * np.pi * bank.centres[band] * np.arange(1600) / bank.rate).astype(np.float32) + 5
        assert (bank.energies(tone).argmax(axis=1) == band).all()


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


@given(st.integers(0, 1000))
def test_plp_cepstra_are_those_of_the_all_pole_spectrum(seed):
    spectrum = np.exp(np.random.default_rng(seed).normal(0, 1, 32)).astype(np.float32)
    lags = plp.autocorrelations(12, 32) @ spectrum
    predictor = scipy.linalg.solve_toeplitz(lags[:-1], lags[1:])
    expected = np.fft.irfft(-2 * np.log(np.abs(np.fft.rfft(np.append(1, -predictor), 4096))))[:12]
    expected[0] = np.log(lags[0] - predictor @ lags[1:])
    np.testing.assert_allclose(plp.all_pole_cepstra(lags[None])[0], expected, atol=1e-3)
