"""Which names to ask a speaker for, so that few takes cover the sounds of the whole list."""

import collections
import itertools
from collections.abc import Iterable, Mapping

from stationvoice_tools.g2p.phones import Phones

_OTHERS_WEIGHT = 0.3  # of a sound that another speaker has given already


class Prompts:
    """Greedy: the next name is the one whose pairs of phones are the commonest in the list and the least recorded."""

    def __init__(self, phones: Mapping[str, Phones]) -> None:
        self._pairs = {name: list(itertools.pairwise(("", *own, ""))) for name, own in phones.items()}
        self._in_list = collections.Counter(itertools.chain(*self._pairs.values()))

    def next(self, own: Iterable[str], others: Iterable[str], skipped: Iterable[str]) -> str | None:
        """`own` and `others` are the names that are recorded. None once no name is left."""
        own = list(own)
        heard: dict[tuple[str, str], float] = collections.defaultdict(float)
        for names, weight in ((own, 1.0), (others, _OTHERS_WEIGHT)):
            for pair in (pair for name in names for pair in self._pairs.get(name, ())):
                heard[pair] += weight

        def gain(name: str) -> float:
            pairs = self._pairs[name]
            return sum(self._in_list[pair] ** 0.5 / (1 + 3 * heard[pair]) for pair in set(pairs)) / len(pairs) ** 0.8

        done = {*own, *skipped}
        return max((name for name in self._pairs if name not in done), key=gain, default=None)
