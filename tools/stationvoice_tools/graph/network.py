"""Building the continuous decoder's network from class trigrams and the members of their classes."""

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
_VARIANTS = 3  # pronunciations of a unit in isolation, at most
_FILLER_COST, _NOISE_COST = 5.0, 6.0  # minus log probability


class Member(NamedTuple):
    """One unit that a word of the language model stands for, such as one station of `<station>`."""

    morpheme: Pseudomorpheme
    pronunciations: list[Pronunciation]
    cost: float  # minus its log probability within the class


class _Unit(NamedTuple):
    member: Member
    word: int
    flags: int


def said_as(morpheme: Pseudomorpheme, written: str, spoken: Iterable[str], cost: float) -> Member:
    """A member with given pronunciations.

    `written` is its Hangul spelling, and `spoken` are its forms in isolation, the likeliest first.
    """
    return Member(morpheme, pronunciations(written, list(dict.fromkeys(spoken))[:_VARIANTS]), cost)


def said_by_rule(morpheme: Pseudomorpheme, cost: float = 0.0) -> Member:
    """A member that is pronounced by the Korean G2P rules."""
    written = readings(morpheme.text)[0]
    return said_as(morpheme, written, spoken_forms(written), cost)


def any_syllable() -> list[Member]:
    """The members of `<unk>`: one for each distinct syllable, so that unknown words are spelt out by sound."""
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
    """Compile `grammar`, with its `classes` expanded, into a decoding network.

    `semantic` are the words in which n-best entries should differ; by default, all. A `lexicon` replaces the Korean
    rules and fillers.
    """
    units = [_Unit(Member(Pseudomorpheme.tagged(NOISE_TEXT), [], _NOISE_COST), 0, FILLER)]
    for filler in carrier_phrases.HESITATIONS if lexicon is None else ():
        units.append(_Unit(said_by_rule(Pseudomorpheme.tagged(filler, "IC"), _FILLER_COST), 0, FILLER))
    for number, word in enumerate(grammar.words.split("\n")):
        for member in _members(word, classes, lexicon):
            flags = FUNCTION * member.morpheme.is_function + SEMANTIC * (semantic is None or word in semantic)
            units.append(_Unit(member, number, flags))
    if len(units) > MAX_UNITS:
        raise StationVoiceError(f"the names and words come to more than {MAX_UNITS:,} units: use fewer, or --no-domain")

    builder = GraphBuilder(tying, may_follow if lexicon is None else lambda *_: True)
    known = frozenset(tying.phones)
    unigrams = (STEP * grammar.word_model.log_probabilities[1:]).tolist()
    for number, (member, word_number, flags) in enumerate(units):
        look_ahead = _quantised(member.cost - (0 if flags & FILLER else unigrams[word_number]))
        for pronunciation in member.pronunciations:
            if known.issuperset(pronunciation.phones):
                builder.add(number, pronunciation, bool(flags & FUNCTION), look_ahead)
    return DecodingNetwork(grammar, _unit_table(units, grammar), builder.build(noise_unit=0))


def _members(word: str, classes: Mapping[str, Sequence[Member]], lexicon: Lexicon | None) -> Iterable[Member]:
    if word.startswith("<"):
        return classes.get(word, ())
    if lexicon is not None:
        return [Member(Pseudomorpheme.tagged(word), [Pronunciation(p) for p in lexicon.get(word.casefold(), ())], 0)]
    try:
        return [said_by_rule(Pseudomorpheme.parse(word))]
    except PronunciationError as error:
        raise StationVoiceError(f"the language model's word '{word}': {error}") from None


def _unit_table(units: list[_Unit], grammar: Grammar) -> Units:
    morphemes = [unit.member.morpheme for unit in units]
    tags = {tag: i for i, tag in enumerate(grammar.tags.split("\n"))}
    openings = [eojeols.opening(morpheme) for morpheme in morphemes]
    closings = [eojeols.closing(morpheme) for morpheme in morphemes]
    columns = {kind: i for i, kind in enumerate(dict.fromkeys(openings))}
    rows = {kind: i for i, kind in enumerate(dict.fromkeys([eojeols.SENTENCE_START, *closings]))}
    return Units(
        texts="\n".join(morpheme.text for morpheme in morphemes),
        words=compact([unit.word for unit in units]),
        tags=compact([tags.get(morpheme.tag, tags[ngrams.UNKNOWN]) for morpheme in morphemes]),
        shares=compact([_quantised(unit.member.cost) for unit in units]),
        flags=compact([unit.flags for unit in units]),
        openings=compact([columns[kind] for kind in openings]),
        closings=compact([rows[kind] for kind in closings]),
        meetings=compact([[eojeols.meeting(row, column) for column in columns] for row in rows]),
    )


def _quantised(cost: float) -> int:
    """A cost in nats, as a uint8 count of `LOOK_AHEAD_STEP`."""
    return min(255, max(0, round(cost / LOOK_AHEAD_STEP)))
