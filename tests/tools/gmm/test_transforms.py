import numpy as np
import pytest

from stationvoice.features.mfcc import FeatureConfig
from stationvoice_tools.gmm import transforms
from stationvoice_tools.gmm.gaussians import Gaussians, moments


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_lda_ignores_a_loud_direction_that_tells_nothing(random):
    classes = random.integers(2, size=5000).astype(np.int32)
    x = np.stack([10 * random.standard_normal(5000), random.standard_normal(5000) + 2 * classes], 1).astype(np.float32)
    rows = moments(x, classes, 2)
    assert np.abs(transforms.lda(x.T @ x, rows[:, 1:3], rows[:, 0], 1)[0]) == pytest.approx([0, 1], abs=0.03)


def test_mllt_undoes_a_shared_correlation(random):
    x = (random.standard_normal((5000, 3)) @ random.standard_normal((3, 3))).astype(np.float32)
    states, flat = np.zeros(5000, np.int32), Gaussians.flat(1, 3)
    rotation = transforms.mllt(transforms.mllt_statistics(flat.updated(flat.statistics(x, states)), x, states), 5000)
    assert np.corrcoef(rotation @ x.T) == pytest.approx(np.eye(3), abs=0.01)


def test_deltas_of_a_parabola():
    config = FeatureConfig(cepstra=4)
    times = np.arange(-config.context, config.context + 1.0)
    spliced = np.repeat(3 + 2 * times + times**2, 4)
    assert transforms.deltas(config) @ spliced == pytest.approx(np.repeat([3, 2, 2], 4), abs=1e-5)
