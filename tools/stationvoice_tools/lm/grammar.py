"""The pair of trigram models that the continuous decoder uses: of units, and of their parts of speech."""

import collections
from collections.abc import Callable, Iterable, Sequence

from stationvoice.decoder.network import Grammar
from stationvoice_tools.lm import ngrams
from stationvoice_tools.lm.segmenter import OTHER_TAG, Pseudomorpheme, segment

_MIN_TRIGRAMS = 2  # occurrences in a text, for a trigram to be kept


def estimate_grammar(sentences: Sequence[Sequence[tuple[str, str]]], min_trigrams: int = 1) -> Grammar:
    """Estimate both trigram models from sentences of (word, tag) pairs."""
    tables = (ngrams.estimate(([pair[side] for pair in s] for s in sentences), min_trigrams) for side in (0, 1))
    return grammar_of(*tables)


def grammar_of(word_table: ngrams.Table, tag_table: ngrams.Table | None) -> Grammar:
    """Pack n-gram tables into a `Grammar`. Without `tag_table`, all tags are equally likely."""
    uniform: ngrams.Table = {(word,): (0.0, 0.0) for word in (ngrams.START, ngrams.END)}
    tag_table = tag_table or {**uniform, (ngrams.UNKNOWN,): (0.0, 0.0)}
    rarest = min(log_prob for gram, (log_prob, _) in tag_table.items() if len(gram) == 1 and gram != (ngrams.START,))
    words, word_model = ngrams.pack(word_table)
    tags, tag_model = ngrams.pack({(ngrams.UNKNOWN,): (rarest, 0.0), **tag_table})
    return Grammar("\n".join(words), word_model, "\n".join(tags), tag_model)


def pseudomorphemes(sentence: str) -> list[Pseudomorpheme]:
    """Segment a sentence of Hangul words."""
    return [morpheme for _, morpheme in segment(sentence)]


def text_grammar(
    sentences: Iterable[str], size: int, split: Callable[[str], list[Pseudomorpheme]] = pseudomorphemes
) -> Grammar:
    """Estimate trigrams over the `size` most frequent units of Hangul sentences.

    Any other unit becomes `<unk>`, once for each of its syllables.
    """
    segmented = [split(sentence) for sentence in sentences]
    kept = {
        word for word, _ in collections.Counter(str(morpheme) for s in segmented for morpheme in s).most_common(size)
    }

    def words(morpheme: Pseudomorpheme) -> list[tuple[str, str]]:
        return (
            [(str(morpheme), morpheme.tag)]
            if str(morpheme) in kept
            else [(ngrams.UNKNOWN, OTHER_TAG)] * len(morpheme.text)
        )

    return estimate_grammar([[word for morpheme in s for word in words(morpheme)] for s in segmented], _MIN_TRIGRAMS)
