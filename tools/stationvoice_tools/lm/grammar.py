"""The pair of trigram models that the continuous decoder uses: of units, and of their parts of speech."""

import collections
from collections.abc import Callable, Iterable, Sequence

from stationvoice.decoder.network import Grammar
from stationvoice_tools.lm import ngrams
from stationvoice_tools.lm.segmenter import OTHER_TAG, Pseudomorpheme, segment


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


_MIN_TRIGRAMS = 2


def pseudomorphemes(sentence: str) -> list[Pseudomorpheme]:
    return [piece for _, piece in segment(sentence)]


def text_grammar(
    sentences: Iterable[str], size: int, split: Callable[[str], list[Pseudomorpheme]] = pseudomorphemes
) -> Grammar:
    """Over the `size` commonest units of Hangul sentences. Any other is `<unk>`, once for each of its syllables."""
    pieces = [split(sentence) for sentence in sentences]
    kept = {word for word, _ in collections.Counter(str(piece) for s in pieces for piece in s).most_common(size)}

    def words(piece: Pseudomorpheme) -> list[tuple[str, str]]:
        return [(str(piece), piece.tag)] if str(piece) in kept else [(ngrams.UNKNOWN, OTHER_TAG)] * len(piece.text)

    return estimate_grammar([[word for piece in s for word in words(piece)] for s in pieces], _MIN_TRIGRAMS)
