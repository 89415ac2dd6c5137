"""Prefix trees of tied states, as they grow and as they are laid out for a bundle."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import SILENCE
from stationvoice.decoder.vocabulary import MAX_NODES
from stationvoice.errors import StationVoiceError


class Layout(NamedTuple):
    """The roots come first, then all other nodes breadth first."""

    states: np.ndarray
    children: np.ndarray  # how many
    places: np.ndarray  # in that order, of each of the forest's nodes


class Forest:
    """A node is a number: a large list has a million, and as objects they would keep the garbage collector busy."""

    def __init__(self, complaint: str) -> None:
        """`complaint` is for when there are too many nodes."""
        self._children: list[dict[int, int]] = []  # of each node, by their states
        self._complaint = complaint
        self.roots: list[int] = []

    def new_root(self) -> int:
        self.roots.append(len(self._children))
        self._children.append({})
        return self.roots[-1]

    def extend(self, node: int, states: Iterable[int]) -> int:
        """The end of this path from `node`, which is added where it is new."""
        children = self._children
        for state in states:
            if (child := children[node].get(state)) is None:
                child = children[node][state] = len(children)
                children.append({})
            node = child
        if len(children) > MAX_NODES:
            raise StationVoiceError(self._complaint)
        return node

    def layout(self) -> Layout:
        order, states = list(self.roots), [SILENCE] * len(self.roots)
        for node in order:  # grows as it goes
            order += self._children[node].values()
            states += self._children[node]
        counts = np.fromiter(map(len, self._children), int)
        return Layout(np.array(states), counts[order], np.argsort(order))
