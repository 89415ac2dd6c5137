import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stationvoice import Recognizer, StationVoiceError, Status
from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.decoder.network import AGAINST_RULES, NO_INSERTION
from stationvoice.decoder.ngrams import advance
from stationvoice.nlu.correction import SemanticCorrector
from stationvoice.nlu.jamo import ALPHABET
from stationvoice_tools.g2p.phones import phones_of
from stationvoice_tools.graph.sandhi import pronunciations
from stationvoice_tools.lm import eojeols, ngrams
from stationvoice_tools.lm.confusions import learn_confusions
from stationvoice_tools.lm.domain_file import read_domain
from stationvoice_tools.lm.segmenter import Pseudomorpheme, segment
from tests.conftest import ROOT

CAFE = """
requests = ["drink [count] [please]"]
[slots]
drink = "text"
cups = "integer"
[categories]
drink = { coffee = "커피 | 아메리카노", tea = "홍차" }
cups = { numbers = [1, 9], said = ["counting"] }
[templates.drink]
"{drink}" = "drink = {drink}"
[templates.count]
"{cups} (잔|컵)" = "cups = {cups}"
[templates.please]
"[좀] 주세요" = ""
"""


@pytest.mark.parametrize(
    ("sentence", "pieces"),
    [
        ("호텔 방을 예약하려고 하거든요", "호텔 방 -을 예약 -하려고 하 -거든요"),
        ("편지를 써서 보냈습니다", "편지 -를 써 -서 보냈 -습니다"),
        ("학생들에게는 좋고", "학생 -들 -에게는 좋고"),
        ("지금 먹고 싶어요", "지금 먹 -고 싶어요"),
    ],
)
def test_pseudomorphemes(sentence, pieces):
    assert " ".join("-" * piece.is_function + piece.text for _, piece in segment(sentence)) == pieces


@given(
    st.lists(st.text("가는을하였습니다역서울써좋게요뷁", min_size=1, max_size=6), min_size=1, max_size=5).map(" ".join)
)
def test_pieces_spell_their_sentence(sentence):
    assert "".join(" " * (not p.is_function) + p.text for _, p in segment(sentence)).lstrip() == sentence


@pytest.mark.parametrize(
    ("before", "after", "flags"),
    [
        ("밥/NNG", "을/JKO", NO_INSERTION),
        ("밥/NNG", "를/JKO", NO_INSERTION + AGAINST_RULES),
        ("서울/NNP", "로/JKB", NO_INSERTION),
        ("서울/NNP", "으로/JKB", NO_INSERTION + AGAINST_RULES),
        ("잡/VV", "아요/EF", NO_INSERTION),
        ("먹/VV", "아요/EF", NO_INSERTION + AGAINST_RULES),
        ("밥/NNG", "습니다/EF", NO_INSERTION + AGAINST_RULES),
        ("두/MM", "명/NNB", NO_INSERTION),
        ("를/JKO", "명/NNB", NO_INSERTION + AGAINST_RULES),
        ("먹/VV", "밥/NNG", AGAINST_RULES),
        ("를/JKO", "먹/VV", 0),
    ],
)
def test_eojeol_rules(before, after, flags):
    assert (
        eojeols.meeting(eojeols.closing(Pseudomorpheme.parse(before)), eojeols.opening(Pseudomorpheme.parse(after)))
        == flags
    )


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


def test_arpa_out_and_in(run, corpus, small_bundle, tmp_path):
    assert run("lm", "--bundle", small_bundle, "-o", tmp_path / "a.arpa").status == 0
    options = ("--bundle", small_bundle, "--lm", tmp_path / "a.arpa", "-o", tmp_path / "b.svb")
    assert run("vocab", corpus / "stations.tsv", *options).status == 0
    assert (tmp_path / "b.svb").read_bytes() == small_bundle.read_bytes()

    (tmp_path / "t.txt").write_text("밥을 먹고 싶어요\n\n☃\n표를 2장 샀습니다\n", "cp949", errors="replace")
    assert run("lm", tmp_path / "t.txt", "-o", tmp_path / "t.arpa").status == 0
    assert ("밥/NNG", "을/JKO") in ngrams.read_arpa(tmp_path / "t.arpa")
    for arpa, deaf in (("a.arpa", False), ("t.arpa", True)):
        options = ("--bundle", small_bundle, "--lm", tmp_path / arpa, "-o", tmp_path / "c.svb")
        status, _, err = run("vocab", corpus / "stations.tsv", *options)
        assert (status, "has no word <station>" in err) == (0, deaf)
    assert "overwritten" in run("lm", tmp_path / "t.txt", "-o", tmp_path / "t.txt").err


def test_another_kind_of_kiosk_survives_a_change_of_list(run, corpus, tmp_path):
    (tmp_path / "cafe.toml").write_text(CAFE, "cp949")
    first, second = tmp_path / "a.svb", tmp_path / "b.svb"
    assert (
        run(
            "vocab", corpus / "stations.tsv", "--bundle", "lite", "--domain", tmp_path / "cafe.toml", "-o", first
        ).status
        == 0
    )
    assert run("vocab", ROOT / "models/korail.tsv", "--bundle", first, "-o", second).status == 0
    cafe = Recognizer.load(second)
    assert cafe.understand("아메리카노 두 잔 주세요").slots == {"drink": "coffee", "cups": 2}
    assert cafe.understand("부산까지").status is Status.REJECTED
    assert {"아메리카노", "두"} <= set(cafe.requests.decoder.texts)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"{drink}" =', '"{food}" =', "no category food"),
        ("drink = {drink}", "food = {drink}", "no slot 'food'"),
        ("cups = {cups}", "cups = many", "integer slot"),
        ("{cups} (잔|컵)", "[{cups}] 잔", "optional word"),
        ("(잔|컵)", "(잔|컵", "brackets must close"),
        ("[좀] 주세요", "[좀]", "all of it is optional"),
        ("[count]", "[number]", r"no \[templates.number\]"),
        ('cups = "integer"', 'cups = "station"', "does not suit"),
        ("[1, 9]", "[1, 9999999]", "category cups"),
        ('"홍차"', '"홍차|"', "is empty"),
        ("[slots]", "[slots", "cafe.toml"),
    ],
)
def test_a_mistake_in_a_domain_is_named(tmp_path, old, new, complaint):
    (tmp_path / "cafe.toml").write_text(CAFE.replace(old, new), "utf-8")
    with pytest.raises(StationVoiceError, match=complaint):
        read_domain(tmp_path / "cafe.toml")


def test_confusions_follow_the_recognisers_errors(tmp_path):
    (tmp_path / "cafe.toml").write_text(CAFE, "utf-8")
    domain = read_domain(tmp_path / "cafe.toml").domain
    learnt = learn_confusions(
        [("홍차 주세요", "홍마 주세요")] * 20, SemanticCorrector(domain, {}), len(domain.categories)
    )
    said, heard, drink = ALPHABET.index("\u110e"), ALPHABET.index("\u1106"), 2
    assert learnt.lexical[said, heard] < domain.confusions.lexical[said, heard] / 2
    assert learnt.semantic[drink, -2] < domain.confusions.semantic[drink, -2]
    assert domain.confusions.lexical[said, ALPHABET.index("\u110c")] < domain.confusions.lexical[said, heard]


@pytest.mark.parametrize("name", ["standard", "lite"])
def test_the_shipped_bundles_hold_the_shipped_domain(name):
    shipped, source = BUNDLE.read(locate(name)).language.domain, read_domain(ROOT / "models/ticketing.toml").domain
    assert (shipped.slots, shipped.categories, shipped.templates) == (source.slots, source.categories, source.templates)
