"""The `lm` subcommand."""

import sys
from pathlib import Path

from stationvoice.bundle.format import BUNDLE, locate
from stationvoice.errors import StationVoiceError
from stationvoice_bridge.atomic import write_atomically
from stationvoice_tools.g2p.normalisation import PronunciationError, read_out
from stationvoice_tools.graph.language import tags_beside
from stationvoice_tools.io.outputs import check_output
from stationvoice_tools.io.tables import read_text
from stationvoice_tools.lm import ngrams
from stationvoice_tools.lm.grammar import text_grammar


def lm(text: Path | None, bundle: str | None, units: int, output: Path) -> None:
    """Write the word and tag trigrams, estimated from `text` or read from a bundle, as two ARPA files."""
    if text and bundle:
        raise StationVoiceError("give a text or a bundle, not both")
    for path in (output, tags_beside(output)):
        check_output(path, text, locate(bundle))
    if text:
        grammar = text_grammar(_read_sentences(text), units)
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


def _read_sentences(path: Path) -> list[str]:
    """Each line, written out in Hangul. A line that cannot be pronounced is reported and left out."""
    sentences = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        try:
            sentences += [read_out(line)] if line.strip() else []
        except PronunciationError as error:
            print(f"{path}, line {number}: left out: {error}", file=sys.stderr)
    if not sentences:
        raise StationVoiceError(f"{path} has no Korean sentence")
    return sentences
