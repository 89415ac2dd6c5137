import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice_tools.lm.segmenter import segment


@pytest.mark.parametrize(
    ("sentence", "units"),
    [
        ("호텔 방을 예약하려고 하거든요", "호텔 방 -을 예약 -하려고 하 -거든요"),
        ("편지를 써서 보냈습니다", "편지 -를 써 -서 보냈 -습니다"),
        ("학생들에게는 좋고", "학생 -들 -에게는 좋고"),
        ("지금 먹고 싶어요", "지금 먹 -고 싶어요"),
    ],
)
def test_pseudomorphemes(sentence, units):
    assert " ".join("-" * unit.is_function + unit.text for _, unit in segment(sentence)) == units


@given(
    st.lists(st.text("가는을하였습니다역서울써좋게요뷁", min_size=1, max_size=6), min_size=1, max_size=5).map(" ".join)
)
def test_pseudomorphemes_spell_their_sentence(sentence):
    assert "".join(" " * (not p.is_function) + p.text for _, p in segment(sentence)).lstrip() == sentence
