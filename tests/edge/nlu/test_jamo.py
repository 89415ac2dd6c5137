import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice.nlu.jamo import SYMBOLS, JamoTrie, to_jamo
from stationvoice_tools.lm.edit_distance import GAP, edit_path


@given(
    st.lists(st.text("가나당산", min_size=1, max_size=3), min_size=1, max_size=6),
    st.text("가나당산", min_size=1, max_size=3),
)
def test_near_words_have_their_true_edit_distance(words, text):
    costs = np.random.default_rng(0).uniform(0.6, 1.5, (SYMBOLS, SYMBOLS)).astype(np.float32) * (
        1 - np.eye(SYMBOLS, dtype="f")
    )
    dictionary, heard = JamoTrie(words), to_jamo(text)
    found = {
        words[word]: cost
        for start, end, node, cost in dictionary.matches(heard, costs).tolist()
        for word in dictionary.words[dictionary.first_word[node] : dictionary.first_word[node + 1]]
        if (start, end) == (0, len(heard.sounds))
    }
    for word in words:
        said = to_jamo(word).sounds
        path = edit_path(said.astype(np.int32), heard.sounds.astype(np.int32), costs)
        distance = sum(costs[0 if i == GAP else said[i], 0 if j == GAP else heard.sounds[j]] for i, j in path)
        assert found.get(word, np.inf) >= distance - 1e-4
        if distance < 2.4:  # too few gaps to leave the band
            assert found[word] == pytest.approx(distance, abs=1e-4)
