"""Resynthesis, and the routes and takes that training pieces are made by."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice_tools.align.forced import Alignment
from stationvoice_tools.align.transcript_graph import PAUSE, context_shape
from stationvoice_tools.augment import prosody
from stationvoice_tools.augment.environment import Augmentation
from stationvoice_tools.augment.psola import FramePlan, resynthesise
from stationvoice_tools.augment.splicing import AlignedSentence, PhoneKinds
from stationvoice_tools.corpus.pitch_marks import pitch_marks
from stationvoice_tools.g2p.phones import may_follow, phones_of
from tests import voices

WORDS = [phones_of(word) for word in ("학꾜", "가낭", "나라", "", "막")]
PHONES = ("sil", *sorted(set(itertools.chain(*WORDS))))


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


@pytest.fixture(scope="module")
def sentence():
    units = [
        (PHONES.index(p), number) if word else (0, PAUSE)
        for number, word in enumerate([(), *WORDS, ()])
        for p in word or "_"
    ]
    phones, words = np.repeat(units, 6, axis=0).T
    contexts = np.ravel_multi_index((0, phones, 0, np.tile([0, 0, 1, 1, 2, 2], len(units))), context_shape(len(PHONES)))
    return AlignedSentence(
        Alignment(contexts, np.arange(len(phones)) // 6, words, np.zeros(1)), PhoneKinds.of(PHONES, korean=True)
    )


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_a_take_is_sayable_and_fades_unless_it_ends_in_a_stop(sentence, seed, fragments, alone):
    random = np.random.default_rng(seed)
    for splice in sentence.fragments(random) if fragments else sentence.words(1, random):
        contour = (prosody.isolated if alone else prosody.running)(sentence, splice, Augmentation(), random)
        left, phone, right, position = np.unravel_index(
            contour.contexts[contour.contexts > 0], context_shape(len(PHONES))
        )
        assert (left[0], right[-1], position[-1]) == (0, 0, 2)
        assert all(may_follow(PHONES[first], PHONES[second]) for first, second in zip(phone, right, strict=True))
        if alone and sentence.phones[splice.frames[-1] + 1]:
            assert (contour.decibels[-1] < -15) == (PHONES[phone[-1]] != "gq")
