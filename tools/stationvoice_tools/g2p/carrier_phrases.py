"""Carrier phrases: the fillers and endings that passengers say around a name, as in 어, 부산역까지요."""

from stationvoice_tools.g2p.hangul import Syllable
from stationvoice_tools.g2p.phones import Phones, phones_of
from stationvoice_tools.g2p.rules import spoken_forms

HESITATIONS = ("어", "음", "아", "저", "그")
FILLERS = (*HESITATIONS, "저기", "저기요")
DETACHED_ENDINGS = ("역", "역이요", "이요", "까지", "까지요", "주세요", "가요")  # these may follow a pause
_STATION_ENDINGS = ("역", "역이요", "역까지", "역까지요", "역으로", "까지", "까지요", "이요", "요", "행", "입니다")
_COMMAND_ENDINGS = ("요", "할게요", "해주세요")


def joined_endings(coda: str, command: bool) -> list[tuple[Phones, Phones]]:
    """The endings that may follow a name whose spelling ends in `coda`, with sandhi at the join.

    Each is (coda phones, ending phones): 대곡 + 역 gives (nx), (n jv gq), and 대곡 + 이요 gives (g), (i jo).
    """
    towards = "로" if coda in ("", "ㄹ") else "으로"
    joined = []
    for ending in _COMMAND_ENDINGS if command else (*_STATION_ENDINGS, towards):
        for spoken in spoken_forms(f"아{Syllable('ㅇ', 'ㅏ', coda)}{ending}")[:2]:
            phones = phones_of(spoken)[2:]
            joined.append((phones[:1], phones[1:]) if coda else ((), phones))
    return [(spoken_coda, ending) for spoken_coda, ending in joined if ending]
