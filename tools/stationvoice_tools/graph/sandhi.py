"""Cross-unit sandhi: the pronunciations that arise at a unit's joins. 먹 is also 멍 (먹는), and 고 also 꼬 (먹고)."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from stationvoice.acoustic.tying import SILENCE_NAME
from stationvoice_tools.g2p.hangul import Syllable, split
from stationvoice_tools.g2p.phones import CLASSES, ONSETS, Phones, may_follow, phones_of
from stationvoice_tools.g2p.rules import spoken_forms

type Neighbours = frozenset[str] | None  # the phones that may stand on one side; None means any


class Pronunciation(NamedTuple):
    """A unit's phones, and the neighbouring phones with which they occur."""

    phones: Phones
    before: Neighbours = None
    after: Neighbours = None


def _set(phones: str) -> frozenset[str]:
    return frozenset(phones.split())


_VOWELS = _set(CLASSES["vowel"])
_ALL = _VOWELS | _set(CLASSES["coda"]) | {SILENCE_NAME, *ONSETS.values()}
_NASAL_CODAS, _L = _set(CLASSES["nasal coda"]), _set("l")
_TENSING = _set(CLASSES["stop coda"]) | _L
# What a first phone becomes, and after which phones.
_ONSET_CHANGES: frozendict[str, list[tuple[Phones, frozenset[str]]]] = frozendict(
    {
        **{lax: [((lax * 2,), _TENSING)] for lax in "gdbzs"},
        "r": [(("n",), _NASAL_CODAS)],
        "n": [(("r",), _L)],
        "h": [((), _set("k t p c n m r nx"))],
        **{glide: [(("n", glide), _NASAL_CODAS), (("r", glide), _L)] for glide in ("ja", "jv", "jo", "ju", "je")},
    }
)
# To find what a coda becomes, the rules are run on it before each of these syllables.
# Each has its number of phones, and the following phones that it represents.
_PROBES = (
    ("", 0, _ALL - _set("n m") - _VOWELS),
    ("마", 2, _set("n m")),
    ("라", 2, _set("r")),
    ("은", 2, _VOWELS),
    ("이", 1, _set("i")),
    (" 아", 1, _VOWELS),
)


def pronunciations(written: str, alone: Iterable[str]) -> list[Pronunciation]:
    """Every context-dependent pronunciation of `written`, given its spoken forms in isolation (`alone`)."""
    coda, found = split(written[-1]).coda, []
    for spoken in alone:
        stem = phones_of(spoken)[: -1 if coda else None]
        starts = [(stem, None), *(((*new, *stem[1:]), before) for new, before in _ONSET_CHANGES.get(stem[0], ()))]
        found += [
            Pronunciation((*start, *end), before, after) for start, before in starts for end, after in _ends(coda)
        ]
    return list(dict.fromkeys(found))


@functools.cache
def _ends(coda: str) -> list[tuple[Phones, Neighbours]]:
    """Each sound of a written coda, and the phones that may follow it."""
    if not coda:
        return [((), None)]
    ends: dict[Phones, frozenset[str]] = {}
    word = f"아{Syllable('ㅇ', 'ㅏ', coda)}"
    for probe, length, followers in _PROBES:
        end = phones_of(spoken_forms(word + probe)[0])[2 : -length or None]
        ends[end] = ends.get(end, frozenset()) | followers
    if "h" not in (end := phones_of(spoken_forms(word + "하")[0])[2:-1]):
        ends[end] = ends.get(end, frozenset()) | _VOWELS
    return [(end, frozenset(p for p in after if not end or may_follow(end[-1], p))) for end, after in ends.items()]
