import pytest

from stationvoice_tools.g2p.phones import phones_of
from stationvoice_tools.graph.sandhi import pronunciations


@pytest.mark.parametrize(
    ("first", "second", "spoken"),
    [("먹", "는", "멍는"), ("먹", "고", "먹꼬"), ("옷", "이", "오시"), ("밭", "이", "바치"), ("닭", "을", "달글"),
     ("부탁", "해", "부타캐"), ("서울", "역", "서울력"), ("신", "라", "실라"), ("대곡", "역", "대공녁")],
)  # fmt: skip
def test_pronunciations_at_a_join(first, second, spoken):
    def alone(text):
        return pronunciations(text, ["닥" if text == "닭" else {"옷": "옫", "밭": "받"}.get(text, text)])

    joined = {
        (*a.phones, *b.phones)
        for a in alone(first)
        for b in alone(second)
        if a.before is None and (b.after is None or "sil" in b.after)
        if (a.after is None or b.phones[0] in a.after) and (b.before is None or a.phones[-1] in b.before)
    }
    assert phones_of(spoken) in joined and len(joined) <= 4
