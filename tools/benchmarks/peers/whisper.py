"""Whisper in int8 on CTranslate2, held to the names by a best-first search of a trie of their tokens."""

import collections
import heapq
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy import ctranslate2

from benchmarks.harness.worker import RATE, Engine

type Tokens = tuple[int, ...]

_WINDOW, _HOP = 400, 160
_FREE_TOKENS = 4  # that a pass writes after those it is given, in case they stay in the trie


class Search(NamedTuple):
    """The defaults were chosen on the tuning tasks: see `benchmarks.peers.tune`."""

    seconds: int = 10  # that a clip is padded to: it was trained on 30, but hears single words no worse with less
    passes: int = 16  # of the decoder, after which only the best branch is followed to its end
    lead: float = 0.5  # seconds of silence put first, since it often misses a word at the very start


class Whisper(Engine):
    """`spellings` is a JSON file: the prompt, the tokens that may end a name, and each name's ways to be written."""

    def __init__(self, model: Path, spellings: Path, search: Search) -> None:
        self._model = ctranslate2.models.Whisper(str(model), compute_type="int8", inter_threads=1, intra_threads=1)
        self._view, self._filters = ctranslate2.StorageView.from_array, np.load(model / "mel_filters.npy")
        self._search, self._pcm = search, b""
        self._prompt, endings, names = json.loads(spellings.read_text("utf-8"))
        self._names: dict[Tokens, str] = {tuple(tokens): name for name, tokens in names}
        self._endings = frozenset(endings)
        following: dict[Tokens, set[int]] = collections.defaultdict(set)
        for tokens in self._names:
            following[tokens] |= self._endings
            for length, token in enumerate(tokens):
                following[tokens[:length]].add(token)
        self._trie = {prefix: tuple(tokens) for prefix, tokens in following.items()}

    def push(self, pcm: bytes, whole: bool) -> None:
        self._pcm += pcm

    def finish(self) -> str:
        samples, self._pcm = np.frombuffer(self._pcm, np.int16) / np.float32(32768), b""
        encoded = self._model.encode(self._view(self._log_mel(samples)[None]))
        frontier: list[tuple[float, Tokens]] = [(0.0, ())]
        costs: dict[Tokens, list[float]] = {}
        passes = 0
        while True:
            cost, prefix = heapq.heappop(frontier)
            if self._is_ended(prefix):
                return self._names[prefix[:-1]]
            if prefix not in costs:
                costs |= self._decode(encoded, prefix)
                passes += 1
            if passes >= self._search.passes:
                frontier = sorted(path for path in frontier if self._is_ended(path[1]))
            for token, more in zip(self._trie[prefix], costs[prefix], strict=True):
                heapq.heappush(frontier, (cost + more, (*prefix, token)))

    def _is_ended(self, path: Tokens) -> bool:
        return path[:-1] in self._names and path[-1] in self._endings

    def _decode(self, encoded: object, prefix: Tokens) -> dict[Tokens, list[float]]:
        """-log p of each token that may follow, at `prefix` and at every other node that one pass goes through."""
        while len(self._trie[prefix]) == 1:
            prefix += self._trie[prefix]
        (written,) = self._model.generate(
            encoded,
            [[*self._prompt, *prefix]],
            beam_size=1,
            max_length=2 * (len(prefix) + _FREE_TOKENS),  # it writes half of this at most
            return_logits_vocab=True,
            suppress_blank=False,
            suppress_tokens=[],
        )
        costs = {}
        for length, view in enumerate(written.logits[0]):
            if (node := tuple(written.sequences_ids[0][:length])) in self._trie:
                logits = np.asarray(view) - np.max(view)
                costs[node] = (np.log(np.exp(logits).sum()) - logits.take(self._trie[node])).tolist()
        return costs

    def _log_mel(self, samples: np.ndarray) -> np.ndarray:
        """[bands, frames], as Whisper's own front end gives for the padded clip."""
        padded = np.pad(samples, (round(self._search.lead * RATE) + _WINDOW // 2, _WINDOW))
        frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::_HOP] * np.hanning(_WINDOW + 1)[:-1]
        powers = (np.abs(np.fft.rfft(frames)) ** 2 @ self._filters).T
        silence = max(0, self._search.seconds * RATE // _HOP - len(frames))
        levels = np.log10(np.maximum(np.pad(powers, ((0, 0), (0, silence))), 1e-10))
        return np.ascontiguousarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)
