"""Continuous recognition of real speech, and Kwon, Hwang and Park's comparison of units and score terms.

The language models come from everyday sentences and the training transcripts, and never saw the talks.
"""

import contextlib
import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.harness import tasks, tickets
from stationvoice.bundle.format import BUNDLE, Model, locate
from stationvoice.decoder.continuous import ContinuousDecoder, SentenceSettings
from stationvoice.decoder.network import AGAINST_RULES, DecodingNetwork, Grammar
from stationvoice_tools.corpus.audio import read_mono
from stationvoice_tools.corpus.manifest import read_manifest
from stationvoice_tools.g2p.normalisation import PronunciationError, readings
from stationvoice_tools.graph.network import any_syllable, build_network
from stationvoice_tools.io.tables import read_table
from stationvoice_tools.lm.edit_distance import edit_distance
from stationvoice_tools.lm.grammar import pseudomorphemes, text_grammar
from stationvoice_tools.lm.ngrams import UNKNOWN
from stationvoice_tools.lm.segmenter import Pseudomorpheme

GENERAL = SentenceSettings(word_weight=5.5, tag_weight=1.0, insertion_penalty=4.0, rule_penalty=8.0, beam=100.0)
_EVERY = 3  # utterances


def readable(texts: Sequence[str]) -> list[str]:
    """The texts in their spoken spelling, without those that cannot be pronounced."""
    found = []
    for text in texts:
        with contextlib.suppress(PronunciationError):
            found.append(readings(text)[0])
    return found


def everyday(data: Path) -> list[str]:
    """The distinct sentences of the chat corpus."""
    rows = read_table(data / "text/ChatbotData.csv", {"q": (), "a": ()}, ("q", "a"))
    return list(dict.fromkeys(row.cells[column] for row in rows for column in "qa"))


def eojeols(sentence: str) -> list[Pseudomorpheme]:
    """Split at spaces only, so that each eojeol is one unit."""
    return [Pseudomorpheme(word, "X", "X") for word in sentence.split()]


@functools.cache
def general_grammar(
    data: Path, split: Callable[[str], list[Pseudomorpheme]] = pseudomorphemes, size: int = 5500
) -> Grammar:
    """A trigram of `size` units, from everyday sentences and the training transcripts."""
    spoken = [
        u.text for corpus in ("emotiontts", "zeroth") for u in read_manifest(data / "speech" / corpus / "manifest.tsv")
    ]
    return text_grammar(readable([*everyday(data), *dict.fromkeys(spoken)]), size, split)


def network(model: Model, grammar: Grammar, spell_unknown: bool = False) -> DecodingNetwork:
    """The decoding network. With `spell_unknown`, an unknown word may be any run of syllables."""
    return build_network(model.tying, grammar, {UNKNOWN: any_syllable()} if spell_unknown else {})


def error_rates(decoder: ContinuousDecoder, heard: list[tuple[str, np.ndarray]]) -> list[str]:
    """The eojeol and syllable error rates, and the search's CPU in ms for each second of audio."""
    started = time.process_time()
    texts = [decoder.text(decoder.decode(scores).best[0].units).replace("…", "") for _, scores in heard]
    cpu = (time.process_time() - started) / sum(len(scores) for _, scores in heard) * 1e5
    rates = []
    for split in (str.split, lambda text: text.replace(" ", "")):
        errors = sum(edit_distance(split(said), split(text)) for (said, _), text in zip(heard, texts, strict=True))
        rates.append(f"{errors / sum(len(split(said)) for said, _ in heard):.1%}")
    return [*rates, f"{cpu:.1f}"]


def scored_talks(model: Model, data: Path, part: str) -> list[tuple[str, np.ndarray]]:
    """The transcript and the acoustic scores of every third utterance."""
    utterances = [u for own in tickets.talks(data, part).values() for u in own if readable([u.text])][::_EVERY]
    energies = (model.scorer.bank.energies(read_mono(u.path, 16000, 60)) for u in utterances)
    return [(readings(u.text)[0], model.scorer.score(e)) for u, e in zip(utterances, energies, strict=True)]


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("--part", choices=("tune", "report"), default="report")
    options = parser.parse_args()
    model = BUNDLE.read(locate(None)).model
    heard = scored_talks(model, options.data, options.part)
    print(f"{len(heard)} utterances, {sum(len(scores) for _, scores in heard) / 6000:.0f} minutes")

    def row(name: str, split: Callable[[str], list[Pseudomorpheme]], size: int, spell: bool = False) -> list[str]:
        grammar = general_grammar(options.data, split, size)
        known, units = set(grammar.words.split("\n")), [unit for said, _ in heard for unit in split(said)]
        decoder = ContinuousDecoder(network(model, grammar, spell), GENERAL)
        decoder.decode(heard[0][1])
        return [name, f"{np.mean([str(unit) not in known for unit in units]):.1%}", *error_rates(decoder, heard)]

    rows = [("5,500 pseudomorphemes", pseudomorphemes, 5500, False), ("5,500 eojeols", eojeols, 5500, False)]
    rows += [
        ("640 pseudomorphemes", pseudomorphemes, 640, False),
        ("5,500, and syllables", pseudomorphemes, 5500, True),
    ]
    header = ["Eojeol errors", "Syllable errors", "Search, ms for each second"]
    tasks.print_table(["Units", "Out of vocabulary", *header], (row(*r) for r in rows))

    built = network(model, general_grammar(options.data, pseudomorphemes, 5500))
    meetings = built.units.meetings & AGAINST_RULES
    everywhere = replace(built, units=replace(built.units, meetings=meetings))
    terms = {
        "no trigram": (built, replace(GENERAL, word_weight=0.0)),
        "no part-of-speech trigram": (built, replace(GENERAL, tag_weight=0.0)),
        "no eojeol rules": (built, replace(GENERAL, rule_penalty=0.0)),
        "eojeol rules as constraints": (built, replace(GENERAL, rule_penalty=1000.0)),
        "no insertion penalty": (built, replace(GENERAL, insertion_penalty=0.0)),
        "insertion penalty inside eojeols too": (everywhere, GENERAL),
    }
    tasks.print_table(
        ["With", *header], ([name, *error_rates(ContinuousDecoder(*c), heard)] for name, c in terms.items())
    )


if __name__ == "__main__":
    main()
