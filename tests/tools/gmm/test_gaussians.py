import numpy as np
import pytest

from stationvoice_tools.gmm.gaussians import Gaussians


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_splitting_finds_two_clusters(random):
    features = (random.standard_normal((4000, 1)) + random.choice([-4, 4], (4000, 1))).astype(np.float32)
    states, model = np.zeros(4000, np.int32), Gaussians.flat(1, 1)
    for _ in range(6):
        model = model.updated(model.statistics(features, states), total=2)
    assert sorted(model.means[:, 0]) == pytest.approx([-4, 4], abs=0.1)
    assert model.inverse_deviations[:, 0] == pytest.approx(1, abs=0.1)
