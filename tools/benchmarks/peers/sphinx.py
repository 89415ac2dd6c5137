"""PocketSphinx's English model, with a dictionary that spells Korean in its phones, and a grammar of the names."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

lazy import pocketsphinx

from benchmarks.harness.worker import Engine


class Search(NamedTuple):
    """The defaults were chosen on the tuning tasks: see `benchmarks.peers.tune`."""

    beam: float = 1e-36  # for states, phones and words alike
    bestpath: bool = False  # rescore a lattice
    topn: int = 4  # Gaussians of each mixture
    ds: int = 1  # choose them at every n-th frame


class Sphinx(Engine):
    """The dictionary's words are the names' numbers."""

    def __init__(self, dictionary: Path, names: Sequence[str], search: Search) -> None:
        settings = search._asdict() | {"pbeam": search.beam, "wbeam": search.beam}
        self._decoder = pocketsphinx.Decoder(dict=str(dictionary), lm=None, loglevel="FATAL", **settings)
        arcs = [(0, 1, 1.0, str(number)) for number in range(len(names))]
        self._decoder.add_fsg("names", self._decoder.create_fsg("names", 0, 1, arcs))
        self._decoder.activate_search("names")
        self._names, self._new_endpointer = names, pocketsphinx.Endpointer
        self._reset()

    def push(self, pcm: bytes, whole: bool) -> None:
        """Live audio goes through the endpointer, and only speech is decoded."""
        self._clip += pcm
        frame = self._endpointer.frame_bytes
        while not whole and self._passed + frame < len(self._clip):
            self._follow(self._endpointer.process(self._clip[self._passed : self._passed + frame]))
            self._passed += frame

    def finish(self) -> str:
        """The name in the longest stretch of speech, or else in the whole clip."""
        if self._endpointer.in_speech:
            self._follow(self._endpointer.end_stream(self._clip[self._passed :]), last=True)
        if not self._stretches:
            self._decoder.start_utt()
            self._decoder.process_raw(self._clip, full_utt=True)
            self._end_stretch()
        _, name = max(self._stretches)
        self._reset()
        return name

    def _reset(self) -> None:
        self._endpointer, self._clip, self._passed, self._decoding = self._new_endpointer(), b"", 0, False
        self._stretches: list[tuple[int, str]] = []  # frames, and the name heard

    def _follow(self, speech: bytes | None, last: bool = False) -> None:
        if speech:
            if not self._decoding:
                self._decoder.start_utt()
                self._decoding = True
            self._decoder.process_raw(speech)
        if self._decoding and (last or not self._endpointer.in_speech):
            self._end_stretch()

    def _end_stretch(self) -> None:
        self._decoder.end_utt()
        self._decoding, best = False, self._decoder.hyp()
        name = self._names[int(best.hypstr)] if best and best.hypstr else ""
        self._stretches.append((self._decoder.n_frames(), name))
