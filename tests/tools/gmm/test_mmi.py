import itertools

import numpy as np
import pytest

from stationvoice_tools.gmm import mmi


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_occupancies_against_every_path(random):
    likelihoods = random.uniform(0.1, 1, (5, 3)).astype(np.float32)
    follows = random.integers(1, 9, (4, 4)) * (1 - np.eye(4))
    chances = follows / follows.sum(axis=1, keepdims=True) + np.eye(4)
    rivals, own = np.zeros((5, 3)), np.zeros((5, 3))
    for path in itertools.product(range(3), repeat=5):
        likelihood = likelihoods[range(5), path].prod()
        rivals[range(5), path] += likelihood * chances[(3, *path[:-1]), path].prod()
        own[range(5), path] += likelihood * ([state for state, _ in itertools.groupby(path)] == [2, 0, 1])
    errors = mmi.loop_occupancy(likelihoods, mmi.StateLoop.of(follows))
    assert errors == pytest.approx(rivals / rivals[0].sum(), abs=1e-3)
    mmi.subtract_chain_occupancy(likelihoods, np.array([2, 0, 0, 1, 1]), errors)
    assert errors == pytest.approx(rivals / rivals[0].sum() - own / own[0].sum(), abs=1e-3)
