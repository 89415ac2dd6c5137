import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice_tools.align.forced import Alignment
from stationvoice_tools.align.transcript_graph import PAUSE, context_shape
from stationvoice_tools.augment import prosody
from stationvoice_tools.augment.environment import Augmentation
from stationvoice_tools.augment.splicing import AlignedSentence, PhoneKinds
from stationvoice_tools.g2p.phones import may_follow, phones_of

WORDS = [phones_of(word) for word in ("학꾜", "가낭", "나라", "", "막")]
PHONES = ("sil", *sorted(set(itertools.chain(*WORDS))))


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
def test_a_segment_is_pronounceable_and_fades_unless_it_ends_in_a_stop(sentence, seed, fragments, alone):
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
