import importlib.util

import numpy as np
import pytest
lazy import torch

from stationvoice.audio.steps import BANK
from stationvoice.endpoint.detector import DETECTOR, NEAR, Detector, FeatureStream, near_odds
from tests.conftest import need
lazy from stationvoice_tools.live.detector_training import Network


@pytest.fixture(autouse=True)
def _torch():
    need(importlib.util.find_spec("torch"), "torch")


def test_the_runtime_matches_torch():
    torch.manual_seed(0)
    network = Network()
    energies = np.random.default_rng(0).lognormal(0, 3, (400, BANK.bands)).astype(np.float32)
    with torch.no_grad():
        near = network(torch.from_numpy(FeatureStream().push(energies))[None])[0].softmax(dim=-1)[..., NEAR]
    expected = near.logit().numpy()
    odds = near_odds(Detector(DETECTOR.decode(DETECTOR.encode(network.quantised()))).push(energies))
    assert np.abs(odds - expected).max() < 0.1 * expected.std()


def test_a_short_training_learns_where_speech_is(run, corpus, say, tmp_path, monkeypatch):
    monkeypatch.setattr("stationvoice_tools.live.detector_training._SHARD_SCENES", 64)
    monkeypatch.setattr("stationvoice_tools.live.detector_training._BATCH_SCENES", 4)
    monkeypatch.setattr("stationvoice_tools.live.training_scenes._SYNTHETIC_HALLS", 10)
    (tmp_path / "r.toml").write_text(
        'shards = 1\nlone_word_shards = 1\nepochs = 2\n[[corpus]]\nmanifest = "train.tsv"\n'
    )
    assert run("train-detector", tmp_path / "r.toml", "--data", corpus, "-o", tmp_path, "--jobs", 1).status == 0
    samples = np.pad(say("광주송정"), (32000, 8000))
    samples += np.random.default_rng(0).normal(0, 0.003, len(samples)).astype(np.float32)
    odds = near_odds(Detector(DETECTOR.read(tmp_path / "detector.svd")).push(BANK.energies(samples)[:340]))[:, 0]
    assert odds[120:150].mean() > odds[60:100].mean() + 2
