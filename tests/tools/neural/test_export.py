import numpy as np
import pytest

from stationvoice.acoustic.transformer import WINDOW
from stationvoice.features.log_mel import log_mel
from stationvoice_tools.training.scorer_kinds import quantise


def energies(frames, seed=0):
    return np.exp(np.random.default_rng(seed).normal(0, 2, (frames, 80))).astype(np.float32)


@pytest.fixture(scope="module")
def scorer(encoder):
    import torch

    from stationvoice_tools.neural.export import export

    return export(encoder, [torch.from_numpy(log_mel(energies(100, seed)))[None] for seed in range(1, 5)])


@pytest.mark.parametrize("frames", [1, 2, 7, 64, WINDOW])
def test_the_runtime_matches_torch(encoder, scorer, frames):
    import torch

    expected = encoder(torch.from_numpy(log_mel(energies(frames)))[None])[0].detach().numpy().repeat(2, 0)[:frames]
    np.testing.assert_allclose(scorer.score(energies(frames)), expected, atol=1e-4)
    np.testing.assert_allclose(quantise(scorer).score(energies(frames)), expected, atol=0.06 * expected.std())


@pytest.mark.parametrize("frames", [WINDOW + 1, 441, 1500])
def test_a_long_utterance_gets_a_score_for_every_frame(scorer, frames):
    assert scorer.score(energies(frames)).shape == (frames, 37)


def test_a_quantised_scorer_goes_back_into_torch(scorer):
    import torch

    from stationvoice_tools.neural.export import import_scorer

    expected, spectrum = scorer.score(energies(64))[::2], torch.from_numpy(log_mel(energies(64)))[None]
    np.testing.assert_allclose(import_scorer(scorer)(spectrum)[0].detach(), expected, atol=1e-4)
    np.testing.assert_allclose(
        import_scorer(quantise(scorer))(spectrum)[0].detach(), expected, atol=0.05 * expected.std()
    )
