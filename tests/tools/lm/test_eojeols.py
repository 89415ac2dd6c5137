import pytest

from stationvoice.decoder.network import AGAINST_RULES, NO_INSERTION
from stationvoice_tools.lm import eojeols
from stationvoice_tools.lm.segmenter import Pseudomorpheme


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
