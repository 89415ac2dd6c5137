import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice import StationVoiceError
from stationvoice.decoder.ngrams import advance
from stationvoice_tools.lm import ngrams


@given(
    st.lists(st.lists(st.sampled_from("abcd"), max_size=6), min_size=1, max_size=12),
    st.integers(1, 2),
    st.text("abcd", max_size=4),
)
def test_a_trigram_sums_to_one_after_arpa_and_packing(tmp_path_factory, sentences, least, history):
    path = tmp_path_factory.getbasetemp() / "a.arpa"
    path.write_text(ngrams.arpa(table := ngrams.estimate(sentences, least)))
    words, model = ngrams.pack(ngrams.read_arpa(path))
    tables, state = model.tables(), 1 if model.children[1] else 0
    for word in (word for word in history if word in words):
        state = advance(tables, state, words.index(word))[1]
    assert sum(math.exp(advance(tables, state, word)[0]) for word in range(len(words))) == pytest.approx(1, abs=0.005)
    unpacked = ngrams.unpack(words, model)
    assert unpacked.keys() == table.keys()
    np.testing.assert_allclose([unpacked[gram] for gram in table], list(table.values()), atol=0.001)


def test_an_arpa_file_made_elsewhere(shared):
    table = ngrams.read_arpa(shared / "data/speech/an4/an4.lm")
    assert ngrams.pack(table)[1].size == sum(len(gram) == 1 for gram in table) > 50


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("hello", "not a whole ARPA"),
        ("\\data\\\n\\1-grams:\n-1 <s>\n", "not a whole ARPA"),
        ("\\data\\\n\\1-grams:\n-1 <s>\n\\end\\", "no unigram </s>"),
        ("\\data\\\n\\1-grams:\nx <s>\n", "line 3"),
        ("\\data\\\n\\2-grams:\n-1 a b\n", "not listed before"),
    ],
)
def test_a_bad_arpa_file(tmp_path, text, complaint):
    (tmp_path / "a").write_text(text)
    with pytest.raises(StationVoiceError, match=complaint):
        ngrams.read_arpa(tmp_path / "a")
