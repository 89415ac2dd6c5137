"""The baseline of Jeong, Kim and Lee: the likeliest request under a trigram and a channel, both over syllables."""

import collections
import heapq
import math
from collections.abc import Iterable

from stationvoice_tools.lm import ngrams
from stationvoice_tools.lm.edit_distance import aligned

_BEAM = 30
_UNSEEN = -12.0  # the log probability of a syllable that the trigram lacks
_KEPT_PRIOR = 3.0  # as if each syllable had been heard rightly so many more times


class NoisyChannel:
    """A syllable trigram from `requests`, and a channel model from (said, heard) pairs. Spaces are ignored."""

    def __init__(self, requests: Iterable[str], errors: Iterable[tuple[str, str]]) -> None:
        self._table = ngrams.estimate(request.replace(" ", "") for request in requests)
        pairs = collections.Counter(
            (str(said or ""), str(heard or ""))
            for pair in errors
            for said, heard in aligned(*(t.replace(" ", "") for t in pair))
        )
        totals = collections.Counter[str]()
        for (said, _), count in pairs.items():
            totals[said] += count
        totals[""] = totals.total()
        self._sources: dict[str, dict[str, float]] = collections.defaultdict(dict)
        for (said, heard), count in pairs.items():
            self._sources[heard][said] = math.log(
                (count + _KEPT_PRIOR * (said == heard)) / (totals[said] + _KEPT_PRIOR)
            )

    def correct(self, text: str) -> str:
        """The likeliest request given the recognised `text`, by beam search."""
        paths = [(0.0, "")]
        for heard in text.replace(" ", ""):
            paths = self._extended(paths, {"": 0.0, **self._sources[""]})  # a syllable may have been dropped
            paths = self._extended(paths, {heard: -1.0, **self._sources[heard]})
        return max(paths, key=lambda path: path[0] + self._log_probability(path[1], ngrams.END))[1]

    def _extended(self, paths: list[tuple[float, str]], sources: dict[str, float]) -> list[tuple[float, str]]:
        best: dict[str, tuple[float, str]] = {}
        for score, text in paths:
            for said, channel in sources.items():
                path = score + channel + (self._log_probability(text, said) if said else 0), text + said
                best[path[1][-2:]] = max(best.get(path[1][-2:], path), path)
        return heapq.nlargest(_BEAM, best.values())

    def _log_probability(self, before: str, syllable: str) -> float:
        history, total = (ngrams.START, *before[-2:])[-2:], 0.0
        while (*history, syllable) not in self._table:
            if not history:
                return total + _UNSEEN
            total, history = total + self._table.get(history, (0, 0))[1], history[1:]
        return total + self._table[*history, syllable][0]
