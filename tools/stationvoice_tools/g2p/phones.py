"""The Korean phone set, and the phonetic classes that the decision trees ask about.

These are the phone-like units of Kim and Kim (2012), less their long vowels, which today's speakers do not keep
apart, and plus the final [t] that they lack. A `q` marks a coda.
"""

import functools

from stationvoice_tools.g2p.hangul import split

type Phones = tuple[str, ...]

ONSETS = frozendict({
    "ㄱ": "g", "ㄲ": "gg", "ㅋ": "k", "ㄷ": "d", "ㄸ": "dd", "ㅌ": "t", "ㅂ": "b", "ㅃ": "bb", "ㅍ": "p",
    "ㅈ": "z", "ㅉ": "zz", "ㅊ": "c", "ㅅ": "s", "ㅆ": "ss", "ㅎ": "h", "ㄴ": "n", "ㅁ": "m", "ㄹ": "r",
})  # fmt: skip
_VOWELS = frozendict({
    "ㅏ": "a", "ㅓ": "v", "ㅗ": "o", "ㅜ": "u", "ㅡ": "y", "ㅣ": "i", "ㅐ": "e", "ㅔ": "e", "ㅢ": "yi",
    "ㅑ": "ja", "ㅕ": "jv", "ㅛ": "jo", "ㅠ": "ju", "ㅒ": "je", "ㅖ": "je",
    "ㅘ": "wa", "ㅝ": "wv", "ㅟ": "wi", "ㅙ": "we", "ㅚ": "we", "ㅞ": "we",
})  # fmt: skip
CODAS = frozendict({"ㄱ": "gq", "ㄷ": "dq", "ㅂ": "bq", "ㄴ": "nq", "ㅁ": "mq", "ㅇ": "nx", "ㄹ": "l"})

CLASSES = frozendict(
    {
        "vowel": "a v o u y i e yi ja jv jo ju je wa wv wi we",
        "voiced": "a v o u y i e yi ja jv jo ju je wa wv wi we n m r nq mq nx l",
        "plain vowel": "a v o u y i e",
        "starts palatal": "i ja jv jo ju je",
        "starts front": "i e ja jv jo ju je wi",
        "starts round": "o u wa wv wi we",
        "starts back": "a v o u y yi wa wv we",
        "starts open": "a v",
        "starts close": "i y u yi",
        "w glide": "wa wv wi we",
        "j glide": "ja jv jo ju je",
        "ends in a": "a ja wa",
        "ends in v": "v jv wv",
        "ends in o": "o jo",
        "ends in u": "u ju",
        "ends in e": "e je we",
        "ends in i": "i wi yi",
        "ends front": "i wi yi e je we",
        "ends round": "o jo u ju",
        "ends open": "a ja wa v jv wv",
        "ends back": "v jv wv o jo u ju",
        "ends close": "i wi yi y u ju",
        "ends close and back": "y u ju",
        "coda": "gq dq bq nq mq nx l",
        "stop coda": "gq dq bq",
        "nasal coda": "nq mq nx",
        "no sound": "sil gq dq bq",
        "nasal": "n m nq mq nx",
        "nasal onset": "n m",
        "n": "n nq",
        "m": "m mq",
        "liquid": "r l",
        "sonorant consonant": "n m r nq mq nx l",
        "obstruent": "g gg k d dd t b bb p z zz c s ss h gq dq bq",
        "plosive": "g gg k d dd t b bb p",
        "lax": "g d b z",
        "tense": "gg dd bb zz ss",
        "aspirated": "k t p c",
        "breathy": "k t p c s h",
        "long closure": "gg dd bb zz k t p c gq dq bq",
        "fricative": "s ss",
        "affricate": "z zz c",
        "sibilant": "s ss z zz c",
        "labial": "b bb p m mq bq",
        "labial stop": "b bb p bq",
        "velar": "g gg k gq nx",
        "velar stop": "g gg k gq",
        "alveolar": "d dd t n r nq l dq s ss",
        "alveolar stop": "d dd t dq",
        "coronal": "d dd t n r nq l dq s ss z zz c",
    }
)


def phones_of(spoken: str) -> Phones:
    """The phones of phonetically spelt Hangul, such as `spoken_forms` returns."""
    return tuple(phone for syllable in spoken for phone in _syllable_phones(syllable))


@functools.cache
def _syllable_phones(syllable: str) -> Phones:
    onset, vowel, coda = split(syllable)
    return tuple(phone for phone in (ONSETS.get(onset), _VOWELS[vowel], CODAS.get(coda)) if phone)


def letters_of(phone: str) -> str:
    """The Hangul letters that are pronounced as `phone`, separated by spaces."""
    return " ".join(letter for table in (ONSETS, _VOWELS, CODAS) for letter, own in table.items() if own == phone)


def may_follow(first: str, second: str) -> bool:
    """Whether Korean phonotactics allow `second` after `first`. A syllable is (onset) vowel (coda)."""
    if first in _VOWELS.values():
        return True
    if first in ONSETS.values():
        return second in _VOWELS.values()
    if second in CODAS.values():
        return False
    if first in ("gq", "dq", "bq"):  # what follows a stop is tense or aspirated, or has changed the stop
        return second in ("sil", "gg", "dd", "bb", "zz", "ss", "k", "t", "p", "c")
    return first in ("sil", "nx") or second not in _VOWELS.values()  # other codas link to a vowel
