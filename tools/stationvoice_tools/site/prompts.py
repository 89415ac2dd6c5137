"""Choosing the names to prompt for, so that few recordings cover the diphones of the whole list."""

import collections
import itertools
from collections.abc import Iterable, Mapping

from stationvoice_tools.g2p.phones import Phones

_OTHERS_WEIGHT = 0.3  # of a diphone that another speaker has recorded, relative to this speaker's own


class Prompts:
    """Greedy selection: the next name is the one whose diphones are commonest in the list and least recorded."""

    def __init__(self, phones: Mapping[str, Phones]) -> None:
        self._pairs = {name: list(itertools.pairwise(("", *own, ""))) for name, own in phones.items()}
        self._in_list = collections.Counter(itertools.chain(*self._pairs.values()))

    def next(self, own: Iterable[str], others: Iterable[str], skipped: Iterable[str]) -> str | None:
        """The next name, or None if none is left. `own` and `others` are what this and other speakers recorded."""
        own = list(own)
        recorded: dict[tuple[str, str], float] = collections.defaultdict(float)
        for names, weight in ((own, 1.0), (others, _OTHERS_WEIGHT)):
            for pair in (pair for name in names for pair in self._pairs.get(name, ())):
                recorded[pair] += weight

        def gain(name: str) -> float:
            pairs = self._pairs[name]
            return sum(self._in_list[pair] ** 0.5 / (1 + 3 * recorded[pair]) for pair in set(pairs)) / len(pairs) ** 0.8

        done = {*own, *skipped}
        return max((name for name in self._pairs if name not in done), key=gain, default=None)
