import itertools

import numpy as np
import pytest

from stationvoice.decoder.viterbi import viterbi_align
from stationvoice.features.mfcc import FeatureConfig
from stationvoice_tools.align.transcript_graph import context_shape, transcript_graph
from stationvoice_tools.corpus.audio import add_noise, speech_power
from stationvoice_tools.gmm import mmi, transforms
from stationvoice_tools.gmm.gaussians import Gaussians, moments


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


@pytest.mark.parametrize("spoken", [[1, 2, 4], [0, 1, 3, 0, 4, 0], [1, 3, 4, 0]])
def test_alignment_picks_the_variant_and_the_pauses_with_their_contexts(spoken):
    graph = transcript_graph([[(1, 2), (1, 3)], [(4,)]], phones=5).graph
    scores = np.where(np.repeat(spoken, 3)[:, None] == np.arange(5), 0, -9).astype(np.float32)
    left, phone, right, _ = np.unravel_index(graph.states, context_shape(5))
    path = viterbi_align(scores, graph._replace(states=phone.astype(np.int32)))[::3]
    triphones = [t for t in zip([0, *spoken], spoken, [*spoken[1:], 0], strict=False) if t[1]]
    assert [t for t in zip(left[path], phone[path], right[path], strict=True) if t[1]] == triphones
    assert not len(viterbi_align(scores[:8], graph._replace(states=phone.astype(np.int32))))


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


def test_snr_counts_the_louder_half_of_the_clip(random):
    clip = np.concatenate([np.full(8000, 0.5), np.zeros(8000)]).astype(np.float32)
    noisy = add_noise(clip, random.standard_normal(16000), speech_power(clip, 16000), snr_db=10)
    assert np.square(noisy - clip).mean() == pytest.approx(0.025, rel=1e-4)
