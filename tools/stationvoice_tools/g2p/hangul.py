"""Decomposing and composing Hangul syllables."""

import functools
from typing import NamedTuple

_FIRST = ord("가")
_ONSETS = "ㄱㄲㄴㄷㄸㄹㅁㅂㅃㅅㅆㅇㅈㅉㅊㅋㅌㅍㅎ"
_VOWELS = "ㅏㅐㅑㅒㅓㅔㅕㅖㅗㅘㅙㅚㅛㅜㅝㅞㅟㅠㅡㅢㅣ"
_CODAS = ("", *"ㄱㄲㄳㄴㄵㄶㄷㄹㄺㄻㄼㄽㄾㄿㅀㅁㅂㅄㅅㅆㅇㅈㅊㅋㅌㅍㅎ")


class Syllable(NamedTuple):
    """The three jamo of a syllable. `str` composes them."""

    onset: str  # ㅇ where there is none
    vowel: str
    coda: str  # empty where there is none

    def __str__(self) -> str:
        opening = _ONSETS.index(self.onset) * len(_VOWELS) + _VOWELS.index(self.vowel)
        return chr(_FIRST + opening * len(_CODAS) + _CODAS.index(self.coda))


@functools.cache
def split(syllable: str) -> Syllable:
    """Decompose one precomposed Hangul syllable."""
    opening, coda = divmod(ord(syllable) - _FIRST, len(_CODAS))
    onset, vowel = divmod(opening, len(_VOWELS))
    return Syllable(_ONSETS[onset], _VOWELS[vowel], _CODAS[coda])


def syllables() -> list[str]:
    """The syllables in common use (KS X 1001) that have no coda, or one of ㄱ ㄴ ㄹ ㅁ ㅂ ㅅ ㅇ."""
    every = (
        str(Syllable(onset, vowel, coda)) for onset in _ONSETS for vowel in _VOWELS for coda in ("", *"ㄱㄴㄹㅁㅂㅅㅇ")
    )
    return [syllable for syllable in every if len(syllable.encode("euc-kr")) == 2]
