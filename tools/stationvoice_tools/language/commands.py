"""`lm`."""

import collections
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from stationvoice.bundle import BUNDLE, locate
from stationvoice.errors import StationVoiceError
from stationvoice.search.units import Grammar
from stationvoice_bridge.atomic import write_atomically
from stationvoice_tools.korean.spelling import PronunciationError, read_out
from stationvoice_tools.language import ngrams
from stationvoice_tools.language.build import tags_beside
from stationvoice_tools.language.network import estimate_grammar
from stationvoice_tools.language.segmenter import OTHER_TAG, Piece, segment
from stationvoice_tools.outputs import check_output
from stationvoice_tools.tables import read_text

_MIN_TRIGRAMS = 2


def lm(text: Path | None, bundle: str | None, units: int, output: Path) -> None:
    if text and bundle:
        raise StationVoiceError("give a text or a bundle, not both")
    for path in (output, tags_beside(output)):
        check_output(path, text, locate(bundle))
    if text:
        grammar = text_grammar(_readable(text), units)
    elif language := BUNDLE.read(locate(bundle)).language:
        grammar = language.network.grammar
    else:
        raise StationVoiceError("this bundle has no language model")
    for path, names, model in (
        (output, grammar.words, grammar.word_model),
        (tags_beside(output), grammar.tags, grammar.tag_model),
    ):
        write_atomically(path, ngrams.arpa(ngrams.unpack(names.split("\n"), model)).encode())
        print(f"{path}: {model.size:,} words, {len(model.words) - 1:,} n-grams")


def pseudomorphemes(sentence: str) -> list[Piece]:
    return [piece for _, piece in segment(sentence)]


def text_grammar(sentences: Iterable[str], size: int, split: Callable[[str], list[Piece]] = pseudomorphemes) -> Grammar:
    """Over the `size` commonest units of Hangul sentences. Any other is `<unk>`, once for each of its syllables."""
    pieces = [split(sentence) for sentence in sentences]
    kept = {word for word, _ in collections.Counter(str(piece) for s in pieces for piece in s).most_common(size)}

    def words(piece: Piece) -> list[tuple[str, str]]:
        return [(str(piece), piece.tag)] if str(piece) in kept else [(ngrams.UNKNOWN, OTHER_TAG)] * len(piece.text)

    return estimate_grammar([[word for piece in s for word in words(piece)] for s in pieces], _MIN_TRIGRAMS)


def _readable(path: Path) -> list[str]:
    sentences = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        try:
            sentences += [read_out(line)] if line.strip() else []
        except PronunciationError as error:
            print(f"{path}, line {number}: left out: {error}", file=sys.stderr)
    if not sentences:
        raise StationVoiceError(f"{path} has no Korean sentence")
    return sentences
