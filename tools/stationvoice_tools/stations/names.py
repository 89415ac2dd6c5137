"""The names by which passengers call a station, derived from how the list spells it."""

import re

from stationvoice.decoder.vocabulary import MAX_TEXT
from stationvoice_tools.g2p.normalisation import PronunciationError, normalise, readings
from stationvoice_tools.g2p.rules import spoken_forms

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_HANJA_GLOSS = re.compile(r"[\u4e00-\u9fff ]*")  # only shows which characters the name stands for
# In brackets, these tell namesakes apart or name a line. Nobody asks for a ticket to them alone.
_QUALIFIER = re.compile(
    "서울|부산|대구|인천|광주|대전|울산|세종|경기|강원|[충전경][남북]|제주|지하|지상|분당|구|신|.*호선|..+선|[KSI][TR][XT]"
)


def without_suffix(name: str) -> str:
    """Remove the 역 that some lists add, as in 남영역, 쌍용(나사렛대)역 and 수원역(분당), but not in 구역."""
    return re.sub(r"(?<=\S\S) ?역(?= ?[(\[]|$)", "", name)


def main_name(name: str) -> str:
    """The name without its bracketed parts and its final 역."""
    return _BRACKETS.sub(" ", without_suffix(name)).strip() or name


def written_forms(name: str) -> list[str]:
    """Each thing that a passenger may call this station, in Hangul spelling. The main name comes first."""
    name = normalise(name)
    if len(name) > MAX_TEXT:
        raise PronunciationError(f"the name is longer than {MAX_TEXT} characters")
    forms = []
    for whole in dict.fromkeys([re.sub(r"(?<=[)\]]) ?역$", "", name), without_suffix(name)]):
        main = _BRACKETS.sub(" ", whole).strip() or whole
        forms.append(main)
        sub_names = [sub.strip() for sub in _BRACKETS.findall(whole) if not _HANJA_GLOSS.fullmatch(sub)]
        for sub in sub_names:
            forms += [f"{sub} {main}"] if _QUALIFIER.fullmatch(sub) else [sub, *_halves(sub)]
            forms.append(f"{main} {sub}")
        forms += _halves(main)
    return list(dict.fromkeys(reading for form in forms for reading in readings(form)))


def _halves(name: str) -> list[str]:
    """The parts of a joint name: 경성대·부경대 is also called by either half."""
    return [half.strip() for half in re.split(r"(?<!\d)[·,]|[·,](?!\d)", name) if len(half.strip()) > 1]


def pronounce(name: str) -> list[str]:
    """Every pronunciation of a name, as phonetically spelt Hangul. The standard one comes first."""
    return list(dict.fromkeys(spoken for form in written_forms(name) for spoken in spoken_forms(form)))
