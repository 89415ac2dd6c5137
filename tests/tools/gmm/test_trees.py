import numpy as np
import pytest

from stationvoice_tools.align.transcript_graph import context_shape
from stationvoice_tools.gmm import trees
from stationvoice_tools.gmm.contexts import context_statistics

PHONES = ("sil", "a", "m", "n", "nx", "s")
QUESTIONS = trees.class_questions(PHONES, {"nasal": "m n nx"})


@pytest.fixture
def frames():
    """The first state of `a` after m, n and s. It is shifted after the nasals, and never follows nx."""
    random = np.random.default_rng(0)
    left = random.choice([2, 3, 5], 3000)
    features = (random.standard_normal((3000, 2)) + 2.0 * (left != 5)[:, None]).astype(np.float32)
    return features, left, context_statistics(features, np.ravel_multi_index((left, 1, 0, 0), context_shape(6)))


def test_the_gain_is_that_of_the_formula(frames):
    features, left, statistics = frames
    root = trees.grow_trees(statistics, QUESTIONS, min_gain=50, min_frames=10)[0].root

    def likelihood(x):
        return -0.5 * len(x) * (np.log(2 * np.pi * x.var(axis=0)) + 1).sum()

    expected = likelihood(features[left == 5]) + likelihood(features[left != 5]) - likelihood(features)
    assert root.gain == pytest.approx(expected, rel=1e-4)


def test_an_unseen_triphone_joins_its_phonetic_class(frames):
    grown = trees.grow_trees(frames[2], QUESTIONS, min_gain=50, min_frames=10)
    after = trees.tie(PHONES, QUESTIONS, grown, [50] * len(grown)).table()[:, 1, 0, 0]
    assert after[4] == after[2] == after[3] != after[5]
    uncut = trees.tie(PHONES, QUESTIONS, grown, [1e6] * len(grown))
    assert uncut.states == 16
    assert len(set(uncut.table()[:, 1, :, 0].ravel())) == 1
