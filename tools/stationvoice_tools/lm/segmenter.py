"""Pseudomorphemes, after Kwon, Hwang and Park: morpheme-like units whose concatenation spells the eojeol.

Kiwi finds the morphemes. Where two share a syllable (써서 is 쓰 + 어서), the first keeps it. Short units are easily
misheard, so they are merged until an eojeol is one content word, perhaps a suffix, and perhaps one function word.
"""

import functools
import itertools
from bisect import bisect
from collections.abc import Sequence
from typing import Any, NamedTuple

lazy import kiwipiepy  # Kiwi takes two seconds to start, and swapping a station list does not need it

from stationvoice_tools.g2p.hangul import split

_SUFFIX_TAG = "XSN"
_FUNCTION_TAGS = ("J", "E", "XS", "VCP")
OTHER_TAG = "X"  # of a word that has no tag, or that the tagger took for an ending although it stands alone


class Pseudomorpheme(NamedTuple):
    """A unit's text, and the part-of-speech tags of the first and the last morpheme in it."""

    text: str
    first_tag: str  # of the Sejong set
    last_tag: str

    @property
    def tag(self) -> str:
        """One tag for the whole unit, such as `NNG` or `XSV_EC`."""
        return self.first_tag if self.first_tag == self.last_tag else f"{self.first_tag}_{self.last_tag}"

    @property
    def is_function(self) -> bool:
        """Whether it is a particle, an ending or a suffix, which attaches to the unit before it."""
        return self.first_tag.startswith(_FUNCTION_TAGS)

    def __str__(self) -> str:
        """The unit as a word of a language model: `text/TAG`."""
        return f"{self.text}/{self.tag}"

    @classmethod
    def tagged(cls, text: str, tag: str = OTHER_TAG) -> Pseudomorpheme:
        """A unit with a single tag."""
        return cls(text, tag, tag)

    @classmethod
    def parse(cls, word: str) -> Pseudomorpheme:
        """The inverse of `str`. A word without a tag gets `OTHER_TAG`."""
        text, _, tag = word.partition("/")
        tags = (tag or OTHER_TAG).split("_")
        return cls(text, tags[0], tags[-1])


def segment(sentence: str, cuts: Sequence[int] = ()) -> list[tuple[int, Pseudomorpheme]]:
    """Segment Hangul words into (character offset, pseudomorpheme) pairs.

    No unit spans any of the ascending offsets in `cuts`.
    """
    owners: list[int | None] = [None] * len(sentence)
    tokens = _tagger().tokenize(sentence)
    last_tags = [""] * len(sentence)
    for number, token in enumerate(tokens):
        for at in range(token.start, min(token.end, len(sentence))):
            owners[at] = number if owners[at] is None else owners[at]
            if at == token.end - 1:
                last_tags[at] = _plain(token.tag)

    morphemes: list[tuple[int, Pseudomorpheme]] = []
    runs = itertools.groupby(range(len(sentence)), lambda at: (sentence[at] == " ", owners[at], bisect(cuts, at)))
    for owner, positions in ((owner, list(positions)) for (space, owner, _), positions in runs if not space):
        start, tag = positions[0], OTHER_TAG if owner is None else _plain(tokens[owner].tag)
        morpheme = Pseudomorpheme(sentence[start : positions[-1] + 1], tag, last_tags[positions[-1]] or tag)
        if start == 0 or sentence[start - 1] == " ":
            morphemes.append((start, morpheme._replace(first_tag=OTHER_TAG) if morpheme.is_function else morpheme))
        elif start in cuts:
            morphemes.append(
                (start, morpheme if morpheme.is_function else Pseudomorpheme.tagged(morpheme.text, _SUFFIX_TAG))
            )
        elif _merges(before := morphemes[-1][1], morpheme):
            morphemes[-1] = (
                morphemes[-1][0],
                Pseudomorpheme(before.text + morpheme.text, before.first_tag, morpheme.last_tag),
            )
        else:
            morphemes.append((start, morpheme))
    return morphemes


def _merges(before: Pseudomorpheme, morpheme: Pseudomorpheme) -> bool:
    """Whether two adjacent units of an eojeol become one."""
    if before.is_function:  # particles and endings run together, and 하 keeps its endings; a suffix stands alone
        return before.last_tag != _SUFFIX_TAG or not morpheme.is_function
    # A compound is one word. An auxiliary verb is too short to stand alone, and a stem in ㅎ changes its ending.
    return not morpheme.is_function or before.last_tag == "VX" or split(before.text[-1]).coda in ("ㅎ", "ㄶ", "ㅀ")


def _plain(tag: str) -> str:
    return tag.partition("-")[0].replace("_", "")


@functools.cache
def _tagger() -> Any:
    return kiwipiepy.Kiwi(num_workers=1)
