"""Pseudomorphemes, after Kwon, Hwang and Park: pieces of an eojeol that still spell it when put together.

Kiwi finds the morphemes. Where two share a syllable (써서 is 쓰 + 어서), the first keeps it. Short pieces are easily
misheard, so they are merged until an eojeol is one content word, perhaps a suffix, and perhaps one function word.
"""

import functools
import itertools
from bisect import bisect
from collections.abc import Sequence
from typing import Any, NamedTuple

from stationvoice_tools.g2p.hangul import split

_SUFFIX_TAG = "XSN"
_FUNCTION_TAGS = ("J", "E", "XS", "VCP")
OTHER_TAG = "X"  # of a word that has no tag, or that the tagger took for an ending although it stands alone


class Pseudomorpheme(NamedTuple):
    text: str
    first_tag: str  # of the Sejong set
    last_tag: str

    @property
    def tag(self) -> str:
        return self.first_tag if self.first_tag == self.last_tag else f"{self.first_tag}_{self.last_tag}"

    @property
    def is_function(self) -> bool:
        return self.first_tag.startswith(_FUNCTION_TAGS)

    def __str__(self) -> str:
        """As a word of a language model."""
        return f"{self.text}/{self.tag}"

    @classmethod
    def tagged(cls, text: str, tag: str = OTHER_TAG) -> Pseudomorpheme:
        return cls(text, tag, tag)

    @classmethod
    def parse(cls, word: str) -> Pseudomorpheme:
        text, _, tag = word.partition("/")
        tags = (tag or OTHER_TAG).split("_")
        return cls(text, tags[0], tags[-1])


def segment(sentence: str, cuts: Sequence[int] = ()) -> list[tuple[int, Pseudomorpheme]]:
    """Each piece of Hangul words, with its place. None reaches across any of the ascending `cuts`."""
    owners: list[int | None] = [None] * len(sentence)
    tokens = _tagger().tokenize(sentence)
    last_tags = [""] * len(sentence)
    for number, token in enumerate(tokens):
        for at in range(token.start, min(token.end, len(sentence))):
            owners[at] = number if owners[at] is None else owners[at]
            if at == token.end - 1:
                last_tags[at] = _plain(token.tag)

    pieces: list[tuple[int, Pseudomorpheme]] = []
    runs = itertools.groupby(range(len(sentence)), lambda at: (sentence[at] == " ", owners[at], bisect(cuts, at)))
    for owner, places in ((owner, list(places)) for (space, owner, _), places in runs if not space):
        start, tag = places[0], OTHER_TAG if owner is None else _plain(tokens[owner].tag)
        piece = Pseudomorpheme(sentence[start : places[-1] + 1], tag, last_tags[places[-1]] or tag)
        if start == 0 or sentence[start - 1] == " ":
            pieces.append((start, piece._replace(first_tag=OTHER_TAG) if piece.is_function else piece))
        elif start in cuts:
            pieces.append((start, piece if piece.is_function else Pseudomorpheme.tagged(piece.text, _SUFFIX_TAG)))
        elif _merges(before := pieces[-1][1], piece):
            pieces[-1] = pieces[-1][0], Pseudomorpheme(before.text + piece.text, before.first_tag, piece.last_tag)
        else:
            pieces.append((start, piece))
    return pieces


def _merges(before: Pseudomorpheme, piece: Pseudomorpheme) -> bool:
    if before.is_function:  # particles and endings run together, and 하 takes its endings; a suffix stands alone
        return before.last_tag != _SUFFIX_TAG or not piece.is_function
    # A compound is one word. An auxiliary verb is too short to stand alone, and a stem in ㅎ changes its ending.
    return not piece.is_function or before.last_tag == "VX" or split(before.text[-1]).coda in ("ㅎ", "ㄶ", "ㅀ")


def _plain(tag: str) -> str:
    return tag.partition("-")[0].replace("_", "")


@functools.cache
def _tagger() -> Any:
    import kiwipiepy  # takes two seconds, which swapping a station list need not wait for

    return kiwipiepy.Kiwi(num_workers=1)
