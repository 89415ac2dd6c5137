import numpy as np
import pytest

from stationvoice.confidence.features import ConfidenceFeatures, Evidence
from stationvoice_tools.evaluation import measures


def test_lbg_finds_the_clusters():
    centres = np.array([[0, 0], [0, 10], [40, 0], [40, 10]])
    codebook = measures.lbg(np.repeat(centres, 50, axis=0) + np.random.default_rng(0).normal(0, 0.3, (200, 2)), 4)
    assert sorted(np.round(codebook).tolist()) == centres.tolist()


@pytest.mark.parametrize("clusters", [None, 2])
def test_a_triphone_never_seen_borrows_the_statistics_of_its_like(clusters):
    means = np.array([[0.0], [1], [1.1], [9], [9.1]])
    ratios = np.random.default_rng(0).normal(np.repeat([2, 5], 4000), 1)
    normalise = measures.by_triphone(np.repeat([[1, 1, 1], [3, 3, 3]], 4000, axis=0), ratios, means, clusters)
    unseen = Evidence(ConfidenceFeatures(), np.array([2, 2, 1, 0, 0, 0, 4, 4, 4]), np.zeros(2), np.array([3.0, 3.0]))
    assert normalise(unseen) == pytest.approx([1, -2], abs=0.1)
