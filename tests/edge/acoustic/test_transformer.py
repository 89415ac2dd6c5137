import os
import subprocess
import sys

import numpy as np
import pytest

from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.features.log_mel import BANDS, log_mel
from stationvoice.kernels.jit import target
from tests.conftest import need
from tests.edge.kernels.random_arrays import floats

SCORES_DIGEST = """
import hashlib, soundfile
from stationvoice import samples
from stationvoice.bundle.format import BUNDLE, locate
scorer = BUNDLE.read(locate("standard")).model.scorer
sound = soundfile.read(samples.REQUEST, dtype="float32")[0]
print(hashlib.sha256(scorer.score(scorer.bank.energies(sound))).hexdigest())
"""


@pytest.mark.native
def test_the_network_gives_the_same_bits_with_narrower_vectors():
    need("fma" in target()[1], "an x86 core with FMA")
    narrow = {**os.environ, "NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "+avx,+fma"}
    digests = {subprocess.check_output([sys.executable, "-c", SCORES_DIGEST], env=env) for env in (None, narrow)}
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("frames", "windows"),
    [  # each window's first frame and end, then those of the part that is kept
        (300, [(0, 300, 0, 300)]),
        (301, [(0, 260, 0, 220), (180, 301, 220, 301)]),
        (440, [(0, 260, 0, 220), (180, 440, 220, 440)]),
        (441, [(0, 260, 0, 220), (180, 441, 220, 440), (400, 441, 440, 441)]),
        (705, [(0, 260, 0, 220), (180, 480, 220, 440), (400, 700, 440, 660), (620, 705, 660, 705)]),
    ],
)
def test_a_long_utterance_has_the_scores_of_its_windows(frames, windows):
    scorer = BUNDLE.read(locate("standard")).model.scorer
    energies = np.exp(3 * floats(np.random.default_rng(0), frames, BANDS))
    spectrum = log_mel(energies)  # its level is normalised once, over the whole utterance
    parts = [scorer._score_window(spectrum[first:end])[low - first : high - first] for first, end, low, high in windows]
    scores = scorer.score(energies)
    np.testing.assert_array_equal(scores, np.concatenate(parts))
    assert len(np.unique(scores, axis=0)) == -(-frames // 2)  # every step differs, so a shifted window would show
