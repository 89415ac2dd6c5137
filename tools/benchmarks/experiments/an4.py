"""Word errors on AN4, beside PocketSphinx with its own English model. Both get one trigram, from the training text."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pocketsphinx

from benchmarks.harness import tasks
from stationvoice.decoder.continuous import ContinuousDecoder, SentenceSettings
from stationvoice.features.activity import active_span
from stationvoice_tools.augment.environment import Augmentation
from stationvoice_tools.corpus.audio import read_mono
from stationvoice_tools.corpus.manifest import Corpus, read_manifest
from stationvoice_tools.g2p.dictionary import read_lexicon
from stationvoice_tools.gmm.settings import ModelSettings
from stationvoice_tools.graph.network import build_network
from stationvoice_tools.lm import ngrams
from stationvoice_tools.lm.edit_distance import edit_distance
from stationvoice_tools.lm.grammar import grammar_of
from stationvoice_tools.training.pipeline import train
from stationvoice_tools.training.recipe import Recipe

_SEARCH = SentenceSettings(beam=200.0, word_weight=12.0, insertion_penalty=10.0, rule_penalty=0.0, noise_penalty=8.0)


def main() -> None:
    parser = tasks.parser(__doc__)
    parser.add_argument("folder", type=Path, help="for the checkpoints")
    options = parser.parse_args()
    corpus = options.data / "speech/an4"
    augment = Augmentation(
        copies=4, max_words=20, fragment_share=0, isolated_share=0.1, room_share=0.2, noise_share=0.3
    )
    recipe = Recipe(
        (Corpus(str(corpus / "train.tsv")),),
        lexicon=str(corpus / "an4.dic"),
        augment=augment,
        model=ModelSettings(gaussians=3000),
    )
    model = tasks.quantised(train(recipe, options.folder)[0].model)
    arpa = options.folder / "trigram.arpa"
    arpa.write_text(ngrams.arpa(ngrams.estimate(u.text.lower().split() for u in read_manifest(corpus / "train.tsv"))))

    grammar = grammar_of(ngrams.read_arpa(arpa), None)
    decoder = ContinuousDecoder(
        build_network(model.tying, grammar, {}, lexicon=read_lexicon(corpus / "an4.dic")), _SEARCH
    )

    def ours(samples: np.ndarray) -> str:
        energies = model.scorer.bank.energies(samples)
        return decoder.text(decoder.decode(model.scorer.score(energies[active_span(energies)])).best[0].units)

    peer = pocketsphinx.Decoder(lm=str(arpa), loglevel="FATAL")

    def sphinx(samples: np.ndarray) -> str:
        peer.start_utt()
        peer.process_raw((samples.clip(-1, 1) * 32767).astype("<i2").tobytes(), full_utt=True)
        peer.end_utt()
        return peer.hyp().hypstr if peer.hyp() else ""

    clips = [(u.text.lower().split(), read_mono(u.path, 16000, 60)) for u in read_manifest(corpus / "test.tsv")]

    def row(name: str, hear: Callable[[np.ndarray], str]) -> list[str]:
        hear(clips[0][1])
        started = time.process_time()
        errors = sum(edit_distance(said, hear(samples).replace("…", "").split()) for said, samples in clips)
        cpu = (time.process_time() - started) / sum(len(samples) for _, samples in clips) * 16e6
        return [name, f"{errors / sum(len(said) for said, _ in clips):.1%}", f"{cpu:.1f}"]

    systems = {
        "stationvoice, mixtures trained on AN4": ours,
        "PocketSphinx, its own English model": sphinx,
    }
    tasks.print_table(["System", "Word errors", "CPU, ms for each second"], (row(*pair) for pair in systems.items()))


if __name__ == "__main__":
    main()
