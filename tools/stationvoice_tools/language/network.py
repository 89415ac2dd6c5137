"""From trigrams and the members of their classes to all that the sentence decoder needs."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from stationvoice.acoustic.tying import Tying
from stationvoice.arrays import compact
from stationvoice.errors import StationVoiceError
from stationvoice.search.ngrams import STEP
from stationvoice.search.units import FUNCTION, MAX_UNITS, OUTLOOK_STEP, PASSING, TELLING, Grammar, Network, Units
from stationvoice_tools.corpus.lexicon import Lexicon
from stationvoice_tools.korean import wrapping
from stationvoice_tools.korean.hangul import syllables
from stationvoice_tools.korean.phones import may_follow, phones_of
from stationvoice_tools.korean.rules import as_written, spoken_forms
from stationvoice_tools.korean.spelling import PronunciationError, readings
from stationvoice_tools.language import eojeols, ngrams
from stationvoice_tools.language.graph import GraphBuilder
from stationvoice_tools.language.joins import Pronunciation, pronunciations
from stationvoice_tools.language.segmenter import Piece

NOISE_TEXT = "…"
_VARIANTS = 3  # of a unit on its own
_FILLER_COST, _NOISE_COST = 5.0, 6.0  # minus log probability


class Member(NamedTuple):
    """Of a class."""

    piece: Piece
    pronunciations: list[Pronunciation]
    cost: float  # minus its log probability within the class


class _Unit(NamedTuple):
    member: Member
    word: int
    flags: int


def estimate_grammar(sentences: Sequence[Sequence[tuple[str, str]]], min_trigrams: int = 1) -> Grammar:
    """From each sentence's words and their tags."""
    tables = (ngrams.estimate(([pair[side] for pair in s] for s in sentences), min_trigrams) for side in (0, 1))
    return grammar_of(*tables)


def grammar_of(word_table: ngrams.Table, tag_table: ngrams.Table | None) -> Grammar:
    """Without a table of tags, none is likelier than another."""
    indifferent: ngrams.Table = {(word,): (0.0, 0.0) for word in (ngrams.START, ngrams.END)}
    tag_table = tag_table or {**indifferent, (ngrams.UNKNOWN,): (0.0, 0.0)}
    rarest = min(chance for gram, (chance, _) in tag_table.items() if len(gram) == 1 and gram != (ngrams.START,))
    (words, word_model), (tags, tag_model) = map(
        ngrams.pack, (word_table, {(ngrams.UNKNOWN,): (rarest, 0.0), **tag_table})
    )
    return Grammar("\n".join(words), word_model, "\n".join(tags), tag_model)


def said_as(piece: Piece, written: str, spoken: Iterable[str], cost: float) -> Member:
    """`written` is the piece in Hangul, and `spoken` are its forms on its own, the likeliest first."""
    return Member(piece, pronunciations(written, list(dict.fromkeys(spoken))[:_VARIANTS]), cost)


def said_by_rule(piece: Piece, cost: float = 0.0) -> Member:
    written = readings(piece.text)[0]
    return said_as(piece, written, spoken_forms(written), cost)


def any_syllable() -> list[Member]:
    """The members of `<unk>`: a word that the model does not know is spelt out by its sound."""
    by_sound = {phones_of(as_written(text)): text for text in reversed(syllables())}
    cost = math.log(len(by_sound))
    return [Member(Piece.tagged(text), [Pronunciation(phones)], cost) for phones, text in by_sound.items()]


def build_network(
    tying: Tying,
    grammar: Grammar,
    classes: Mapping[str, Sequence[Member]],
    telling: Collection[str] | None = None,
    lexicon: Lexicon | None = None,
) -> Network:
    """`telling` are the words that the n-best should differ in; by default all. A `lexicon` replaces Korean."""
    units = [_Unit(Member(Piece.tagged(NOISE_TEXT), [], _NOISE_COST), 0, PASSING)]
    for filler in wrapping.HESITATIONS if lexicon is None else ():
        units.append(_Unit(said_by_rule(Piece.tagged(filler, "IC"), _FILLER_COST), 0, PASSING))
    for number, word in enumerate(grammar.words.split("\n")):
        for member in _members(word, classes, lexicon):
            flags = FUNCTION * member.piece.is_function + TELLING * (telling is None or word in telling)
            units.append(_Unit(member, number, flags))
    if len(units) > MAX_UNITS:
        raise StationVoiceError(f"the names and words come to more than {MAX_UNITS:,} units: use fewer, or --no-domain")

    builder, known = GraphBuilder(tying, may_follow if lexicon is None else lambda *_: True), frozenset(tying.phones)
    unigrams = (STEP * grammar.word_model.log_probabilities[1:]).tolist()
    for number, (member, word_number, flags) in enumerate(units):
        outlook = _steps(member.cost - (0 if flags & PASSING else unigrams[word_number]))
        for pronunciation in member.pronunciations:
            if known.issuperset(pronunciation.phones):
                builder.add(number, pronunciation, bool(flags & FUNCTION), outlook)
    return Network(grammar, _tabulated(units, grammar), builder.build(noise_unit=0))


def _members(word: str, classes: Mapping[str, Sequence[Member]], lexicon: Lexicon | None) -> Iterable[Member]:
    if word.startswith("<"):
        return classes.get(word, ())
    if lexicon is not None:
        return [Member(Piece.tagged(word), [Pronunciation(p) for p in lexicon.get(word.casefold(), ())], 0)]
    try:
        return [said_by_rule(Piece.parse(word))]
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
    return min(255, max(0, round(cost / OUTLOOK_STEP)))
