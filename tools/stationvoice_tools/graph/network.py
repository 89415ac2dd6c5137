"""From trigrams and the members of their classes to all that the sentence decoder needs."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from stationvoice.acoustic.tying import Tying
from stationvoice.decoder.network import (
    FILLER,
    FUNCTION,
    LOOK_AHEAD_STEP,
    MAX_UNITS,
    SEMANTIC,
    DecodingNetwork,
    Grammar,
    Units,
)
from stationvoice.decoder.ngrams import STEP
from stationvoice.errors import StationVoiceError
from stationvoice.kernels.arrays import compact
from stationvoice_tools.g2p import carrier_phrases
from stationvoice_tools.g2p.dictionary import Lexicon
from stationvoice_tools.g2p.hangul import syllables
from stationvoice_tools.g2p.normalisation import PronunciationError, readings
from stationvoice_tools.g2p.phones import may_follow, phones_of
from stationvoice_tools.g2p.rules import as_written, spoken_forms
from stationvoice_tools.graph.sandhi import Pronunciation, pronunciations
from stationvoice_tools.graph.unit_graph import GraphBuilder
from stationvoice_tools.lm import eojeols, ngrams
from stationvoice_tools.lm.segmenter import Pseudomorpheme

NOISE_TEXT = "…"
_VARIANTS = 3  # of a unit on its own
_FILLER_COST, _NOISE_COST = 5.0, 6.0  # minus log probability


class Member(NamedTuple):
    """Of a class."""

    piece: Pseudomorpheme
    pronunciations: list[Pronunciation]
    cost: float  # minus its log probability within the class


class _Unit(NamedTuple):
    member: Member
    word: int
    flags: int


def said_as(piece: Pseudomorpheme, written: str, spoken: Iterable[str], cost: float) -> Member:
    """`written` is the piece in Hangul, and `spoken` are its forms on its own, the likeliest first."""
    return Member(piece, pronunciations(written, list(dict.fromkeys(spoken))[:_VARIANTS]), cost)


def said_by_rule(piece: Pseudomorpheme, cost: float = 0.0) -> Member:
    written = readings(piece.text)[0]
    return said_as(piece, written, spoken_forms(written), cost)


def any_syllable() -> list[Member]:
    """The members of `<unk>`: a word that the model does not know is spelt out by its sound."""
    by_sound = {phones_of(as_written(text)): text for text in reversed(syllables())}
    cost = math.log(len(by_sound))
    return [Member(Pseudomorpheme.tagged(text), [Pronunciation(phones)], cost) for phones, text in by_sound.items()]


def build_network(
    tying: Tying,
    grammar: Grammar,
    classes: Mapping[str, Sequence[Member]],
    semantic: Collection[str] | None = None,
    lexicon: Lexicon | None = None,
) -> DecodingNetwork:
    """`semantic` are the words that the n-best should differ in; by default all. A `lexicon` replaces Korean."""
    units = [_Unit(Member(Pseudomorpheme.tagged(NOISE_TEXT), [], _NOISE_COST), 0, FILLER)]
    for filler in carrier_phrases.HESITATIONS if lexicon is None else ():
        units.append(_Unit(said_by_rule(Pseudomorpheme.tagged(filler, "IC"), _FILLER_COST), 0, FILLER))
    for number, word in enumerate(grammar.words.split("\n")):
        for member in _members(word, classes, lexicon):
            flags = FUNCTION * member.piece.is_function + SEMANTIC * (semantic is None or word in semantic)
            units.append(_Unit(member, number, flags))
    if len(units) > MAX_UNITS:
        raise StationVoiceError(f"the names and words come to more than {MAX_UNITS:,} units: use fewer, or --no-domain")

    builder, known = GraphBuilder(tying, may_follow if lexicon is None else lambda *_: True), frozenset(tying.phones)
    unigrams = (STEP * grammar.word_model.log_probabilities[1:]).tolist()
    for number, (member, word_number, flags) in enumerate(units):
        look_ahead = _steps(member.cost - (0 if flags & FILLER else unigrams[word_number]))
        for pronunciation in member.pronunciations:
            if known.issuperset(pronunciation.phones):
                builder.add(number, pronunciation, bool(flags & FUNCTION), look_ahead)
    return DecodingNetwork(grammar, _tabulated(units, grammar), builder.build(noise_unit=0))


def _members(word: str, classes: Mapping[str, Sequence[Member]], lexicon: Lexicon | None) -> Iterable[Member]:
    if word.startswith("<"):
        return classes.get(word, ())
    if lexicon is not None:
        return [Member(Pseudomorpheme.tagged(word), [Pronunciation(p) for p in lexicon.get(word.casefold(), ())], 0)]
    try:
        return [said_by_rule(Pseudomorpheme.parse(word))]
    except PronunciationError as error:
        raise StationVoiceError(f"the language model's word '{word}': {error}") from None


def _tabulated(units: list[_Unit], grammar: Grammar) -> Units:
    pieces, tags = [unit.member.piece for unit in units], {tag: i for i, tag in enumerate(grammar.tags.split("\n"))}
    openings, closings = [eojeols.opening(piece) for piece in pieces], [eojeols.closing(piece) for piece in pieces]
    columns = {kind: i for i, kind in enumerate(dict.fromkeys(openings))}
    rows = {kind: i for i, kind in enumerate(dict.fromkeys([eojeols.SENTENCE_START, *closings]))}
    return Units(
        texts="\n".join(piece.text for piece in pieces),
        words=compact([unit.word for unit in units]),
        tags=compact([tags.get(piece.tag, tags[ngrams.UNKNOWN]) for piece in pieces]),
        shares=compact([_steps(unit.member.cost) for unit in units]),
        flags=compact([unit.flags for unit in units]),
        openings=compact([columns[kind] for kind in openings]),
        closings=compact([rows[kind] for kind in closings]),
        meetings=compact([[eojeols.meeting(row, column) for column in columns] for row in rows]),
    )


def _steps(cost: float) -> int:
    return min(255, max(0, round(cost / LOOK_AHEAD_STEP)))
