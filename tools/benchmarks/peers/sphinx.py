"""PocketSphinx's English model, with a dictionary that spells Korean in its phones, and a grammar of the names."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from worker import Listener


class Search(NamedTuple):
    """The defaults were chosen on the tuning tasks: see `tune_peers.py`."""

    beam: float = 1e-36  # for states, phones and words alike
    bestpath: bool = False  # rescore a lattice
    topn: int = 4  # Gaussians of each mixture
    ds: int = 1  # choose them at every n-th frame


class Sphinx(Listener):
    """The dictionary's words are the names' numbers."""

    def __init__(self, dictionary: Path, names: Sequence[str], search: Search) -> None:
        import pocketsphinx  # installed only by those who run this comparison

        settings = search._asdict() | {"pbeam": search.beam, "wbeam": search.beam}
        self._decoder = pocketsphinx.Decoder(dict=str(dictionary), lm=None, loglevel="FATAL", **settings)
        arcs = [(0, 1, 1.0, str(number)) for number in range(len(names))]
        self._decoder.add_fsg("names", self._decoder.create_fsg("names", 0, 1, arcs))
        self._decoder.activate_search("names")
        self._names, self._begun = names, False

    def push(self, pcm: bytes, whole: bool) -> None:
        if not self._begun:
            self._decoder.start_utt()
            self._begun = True
        self._decoder.process_raw(pcm, full_utt=whole)

    def finish(self) -> str:
        self._decoder.end_utt()
        self._begun, best = False, self._decoder.hyp()
        return self._names[int(best.hypstr)] if best and best.hypstr else ""
