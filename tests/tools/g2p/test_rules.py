import csv

from hypothesis import given
from hypothesis import strategies as st

from stationvoice_tools.g2p.carrier_phrases import joined_endings
from stationvoice_tools.g2p.hangul import split
from stationvoice_tools.g2p.normalisation import readings
from stationvoice_tools.g2p.phones import CLASSES, phones_of
from stationvoice_tools.g2p.rules import as_written, spoken_forms

hangul = st.text(st.characters(min_codepoint=ord("가"), max_codepoint=ord("힣")), min_size=1, max_size=8)


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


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


@given(st.lists(hangul, min_size=1, max_size=3))
def test_speech_keeps_every_syllable_and_has_seven_codas(words):
    known = {phone for members in CLASSES.values() for phone in members.split()}
    for spoken in (*spoken_forms(" ".join(words)), as_written(" ".join(words))):
        assert len(spoken) == len("".join(words))
        assert {split(syllable).coda for syllable in spoken} <= {"", *"ㄱㄴㄷㄹㅁㅂㅇ"}
        assert set(phones_of(spoken)) <= known
    assert all(ending for _, ending in joined_endings(split(words[-1][-1]).coda, command=False))
