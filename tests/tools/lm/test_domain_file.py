import pytest

from stationvoice import Recognizer, StationVoiceError, Status
from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.nlu.correction import SemanticCorrector
from stationvoice.nlu.jamo import ALPHABET
from stationvoice_tools.lm.confusions import learn_confusions
from stationvoice_tools.lm.domain_file import read_domain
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


def test_another_kind_of_kiosk_survives_a_change_of_list(run, corpus, tmp_path):
    (tmp_path / "cafe.toml").write_text(CAFE, "cp949")
    first, second = tmp_path / "a.svb", tmp_path / "b.svb"
    options = ("--bundle", "lite", "--domain", tmp_path / "cafe.toml", "-o", first)
    assert run("vocab", corpus / "stations.tsv", *options).status == 0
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


def test_standard_holds_the_shipped_domain():
    shipped = BUNDLE.read(locate("standard")).language.domain
    source = read_domain(ROOT / "models/ticketing.toml").domain
    assert (shipped.slots, shipped.categories, shipped.templates) == (source.slots, source.categories, source.templates)
