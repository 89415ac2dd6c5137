import csv
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice_tools.g2p.carrier_phrases import joined_endings
from stationvoice_tools.g2p.hangul import split
from stationvoice_tools.g2p.normalisation import PronunciationError, readings
from stationvoice_tools.g2p.phones import CLASSES, phones_of
from stationvoice_tools.g2p.rules import as_written, spoken_forms
from stationvoice_tools.stations.names import pronounce

hangul = st.text(st.characters(min_codepoint=ord("가"), max_codepoint=ord("힣")), min_size=1, max_size=8)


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


def test_a_spelt_out_pronunciation_is_kept():
    assert [as_written(text) for text in ("울산", "선릉", "학여울", "꽃")] == ["울산", "선릉", "하겨울", "꼳"]


def test_standard_examples(shared):
    # Spelling does not show a verb stem (24), a compound's seam (28, 29) or a Sino-Korean word's own tensing.
    needs_morphology = {"줄넘기", "공권력", "문법", "베갯잇", "도리깻열", "뒷윷"}
    # The list contradicts its own article 23 on the first two (없다 is 업따), and article 9 on the third.
    misprinted = {"맛없다", "옷맵시", "옷 맞추다"}
    rows, missed = table(shared / "data/pronunciation/standard-examples.tsv"), []
    for row in rows:
        if spoken_forms(readings(row["spelling"])[0])[0] not in row["pronunciation"].replace(" ", "").split("/"):
            missed.append(row)
    assert {row["spelling"] for row in missed if row["rule"] not in ("24", "28", "29")} == needs_morphology | misprinted
    assert (len(rows) - len(missed), len(rows)) == (325, 378)


def test_every_station_and_place_has_a_pronunciation(shared):
    for row in table(shared / "data/stations/stations.tsv") + table(shared / "data/stations/places.tsv"):
        assert all(map(phones_of, pronounce(row["name"])))


@given(st.lists(hangul, min_size=1, max_size=3))
def test_speech_keeps_every_syllable_and_has_seven_codas(words):
    known = {phone for members in CLASSES.values() for phone in members.split()}
    for spoken in (*spoken_forms(" ".join(words)), as_written(" ".join(words))):
        assert len(spoken) == len("".join(words))
        assert {split(syllable).coda for syllable in spoken} <= {"", *"ㄱㄴㄷㄹㅁㅂㅇ"}
        assert set(phones_of(spoken)) <= known
    assert all(ending for _, ending in joined_endings(split(words[-1][-1]).coda, command=False))


@given(st.text(max_size=12) | st.text("가힣역 ()[]·,.019AbT", max_size=12))
def test_any_text_is_pronounced_or_refused(text):
    try:
        forms = pronounce(text)
    except PronunciationError:
        return
    assert forms and all(map(phones_of, forms))


def test_command_goes_on_after_a_bad_name(run):
    status, out, err = run("pronounce", "선릉", "釜山", "왕십리")
    assert (status, out) == (1, "선릉\t설릉\t선능\n왕십리\t왕심니\n")
    assert "釜" in err
    assert run("pronounce", "--phones", "왕십리").out == "왕십리\twa nx s i mq n i\n"
