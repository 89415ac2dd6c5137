"""Morphotactics: which pseudomorphemes may be adjacent in an eojeol (a space-delimited Korean word).

Breaking a rule costs a penalty. Forbidding it would let one recognition error cause more.
"""

from typing import NamedTuple

from stationvoice.decoder.network import AGAINST_RULES, NO_INSERTION
from stationvoice_tools.g2p.hangul import split
from stationvoice_tools.lm.segmenter import Pseudomorpheme

_COUNTERS = ("명", "장", "개", "분", "매", "시", "살", "원", "마리", "권", "석", "인", "월", "년")
_CLASSES = frozendict(
    {
        "numeral": ("NR", "SN"),
        "determiner": ("MM", "ETM"),
        "stem": ("VV", "VA", "VX", "VCP", "VCN", "XSV", "XSA", "EP"),
        "particle": ("J",),
        "ending": ("E",),
    }
)
# The sounds that may come before these particles: a vowel, ㄹ, or another consonant.
_AFTER_CONSONANT, _AFTER_VOWEL = ("ㄹ", "consonant"), ("vowel",)
_ALLOMORPHS = frozendict(
    {
        **dict.fromkeys(("은", "을", "이", "과", "이랑", "이나"), _AFTER_CONSONANT),
        **dict.fromkeys(("는", "를", "가", "와", "랑", "나"), _AFTER_VOWEL),
    }
)


class Closing(NamedTuple):
    """What the rules need to know of a unit's end: its word class and its last sound."""

    kind: str
    sound: str = ""
    bright: bool = False  # vowel harmony: its last vowel is ㅏ or ㅗ


class Opening(NamedTuple):
    """What a unit's start requires of the unit before it."""

    kind: str
    sounds: tuple[str, ...] = ()  # that may come before it; none means any
    bright: bool | None = None  # the vowel harmony that it requires, if any


SENTENCE_START = Closing("start")


def closing(morpheme: Pseudomorpheme) -> Closing:
    """Classify the end of a pseudomorpheme."""
    kind = next((kind for kind, tags in _CLASSES.items() if morpheme.last_tag.startswith(tags)), "noun")
    if not "가" <= morpheme.text[-1:] <= "힣":
        return Closing(kind)
    _, vowel, coda = split(morpheme.text[-1])
    return Closing(kind, "vowel" if not coda else "ㄹ" if coda == "ㄹ" else "consonant", vowel in "ㅏㅑㅗㅘ")


def opening(morpheme: Pseudomorpheme) -> Opening:
    """Classify the start of a pseudomorpheme."""
    text, tag = morpheme.text, morpheme.first_tag
    if tag.startswith("J"):
        towards = ("consonant",) if text.startswith("으로") else ("vowel", "ㄹ") if text.startswith("로") else ()
        return Opening("particle", _ALLOMORPHS.get(text, towards))
    if tag.startswith("E"):
        sounds = _AFTER_CONSONANT if text[0] in "으은을습" else ()
        return Opening("ending", sounds, True if text[0] in "아았" else False if text[0] in "어었" else None)
    if tag == "NNB":
        return Opening("counter" if text in _COUNTERS else "bound noun")
    return Opening("suffix" if morpheme.is_function else "content")


def meeting(before: Closing, after: Opening) -> int:
    """The flags (`NO_INSERTION`, `AGAINST_RULES`) for two adjacent units."""
    allowed = {
        "particle": ("noun", "numeral", "ending"),
        "ending": ("stem",),
        "suffix": ("noun", "numeral"),
        "counter": ("numeral", "determiner"),
        "bound noun": ("determiner", "noun", "numeral"),
    }.get(after.kind)
    fits = before.kind in allowed if allowed else before.kind != "stem"
    fits &= not (after.sounds and before.sound) or before.sound in after.sounds
    fits &= after.bright in (None, before.bright)
    return NO_INSERTION * (after.kind not in ("content", "bound noun")) + AGAINST_RULES * (not fits)
