import csv
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice_tools.g2p.normalisation import PronunciationError
from stationvoice_tools.g2p.phones import phones_of
from stationvoice_tools.stations.names import pronounce


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.mark.parametrize(
    ("name", "standard", "variant"),
    [
        ("선릉", "설릉", "선능"),
        ("신림", "실림", "신님"),
        ("선정릉", "선정능", None),
        ("왕십리", "왕심니", None),
        ("학여울", "항녀울", "하겨울"),
        ("부산역", "부산녁", "부사녁"),
        ("서울역", "서울력", "서울"),
        ("밀양", "미량", None),
        ("김해", "김해", "기매"),
        ("의정부", "의정부", "으정부"),
        ("을지로3가", "을찌로삼가", "을지로삼가"),
        ("4.19민주묘지", "사일구민주묘지", None),
        ("2·28기념관", "이이팔기념관", None),
        ("여수EXPO", "여수엑쓰포", None),
        ("인천공항T1", "인천공항티원", "인천공항티일"),
        ("ＤＭＣ", "디엠씨", None),
        ("경성대·부경대", "경성대부경대", "부경대"),
        ("덕풍∙신장", "덕풍신장", "신장"),
        ("울산(통도사)", "울싼", "통도사"),
        ("울산 (통도사)역", "울싼", "울싼통도사"),
        ("제63부두", "제육씹쌈부두", None),
        ("기암리(岐岩)", "기암니", None),
    ],
)
def test_names(name, standard, variant):
    forms = pronounce(name)
    assert forms[0] == standard
    assert variant is None or variant in forms
    assert pronounce(unicodedata.normalize("NFD", name)) == forms


def test_a_region_in_brackets_is_no_name_of_its_own():
    assert {"판교", "경기판교"} <= set(pronounce("판교(경기)"))
    assert "경기" not in pronounce("판교(경기)")


@pytest.mark.parametrize(("name", "cause"), [("釜山", "釜"), ("Seoul", "Seoul"), ("()", "nothing"), ("ㅂㅅ", "U+1107")])
def test_what_cannot_be_read_is_named(name, cause):
    with pytest.raises(PronunciationError) as raised:
        pronounce(name)
    assert cause in str(raised.value)


def test_every_station_and_place_has_a_pronunciation(shared):
    for row in table(shared / "data/stations/stations.tsv") + table(shared / "data/stations/places.tsv"):
        assert all(map(phones_of, pronounce(row["name"])))


@given(st.text(max_size=12) | st.text("가힣역 ()[]·,.019AbT", max_size=12))
def test_any_text_is_pronounced_or_refused(text):
    try:
        forms = pronounce(text)
    except PronunciationError:
        return
    assert forms and all(map(phones_of, forms))
