import numpy as np
import pytest

from stationvoice_tools.augment.psola import FramePlan, resynthesise
from stationvoice_tools.corpus.pitch_marks import pitch_marks
from tests import voices


@pytest.mark.parametrize(("pace", "pitch"), [(1, 1), (0.4, 1), (1, 1.3), (1.5, 0.8)])
def test_timing_and_pitch_change_on_their_own(pace, pitch):
    vowel = voices.say_phones([("a",)], voices.Voice(pitch=125, size=1, pace=6))
    sources = np.arange(4800, 12800, 160 * pace)
    plan = FramePlan(sources, *(np.full(len(sources), value) for value in (pace, pitch, 0.5)))
    made = resynthesise(vowel, pitch_marks(vowel, 16000), plan, 160, np.random.default_rng(0))
    assert len(made) == pytest.approx(8000 / pace, abs=160)
    assert 16000 / (60 + np.correlate(made, made, "full")[len(made) + 59 :][:150].argmax()) == pytest.approx(
        125 * pitch, rel=0.03
    )
    assert made.std() == pytest.approx(0.5 * vowel[4800:12800].std(), rel=0.3)
