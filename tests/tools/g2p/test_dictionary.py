import pytest

from stationvoice import StationVoiceError
from stationvoice_tools.g2p.dictionary import parse_lexicon, pronounce_phrase


def test_lexicon(tmp_path):
    lexicon = parse_lexicon(";;; comment\nA  AH\nA(2) EY\nGo\tG OW\n", tmp_path)
    assert pronounce_phrase("a GO!", lexicon) == [("AH", "G", "OW"), ("EY", "G", "OW")]
    with pytest.raises(StationVoiceError, match="line 2: 'B' has no phones"):
        parse_lexicon("A AH\nB\n", tmp_path)
