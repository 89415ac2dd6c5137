"""Growing prefix trees of tied states, and flattening them into arrays for a bundle."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import SILENCE
from stationvoice.decoder.vocabulary import MAX_NODES
from stationvoice.errors import StationVoiceError


class Layout(NamedTuple):
    """A forest as [nodes] arrays. The roots come first, then all other nodes breadth first."""

    states: np.ndarray
    children: np.ndarray  # the number of children of each node
    positions: np.ndarray  # where each node of the `Forest` lies in this order


class Forest:
    """Prefix trees under construction.

    Nodes are integers: a large list has a million, and as objects they would keep the garbage collector busy.
    """

    def __init__(self, overflow_message: str) -> None:
        """`overflow_message` is the error for a forest that grows beyond `MAX_NODES`."""
        self._children: list[dict[int, int]] = []  # of each node, by their states
        self._overflow_message = overflow_message
        self.roots: list[int] = []

    def new_root(self) -> int:
        """Start a tree, and return its root."""
        self.roots.append(len(self._children))
        self._children.append({})
        return self.roots[-1]

    def extend(self, node: int, states: Iterable[int]) -> int:
        """Follow `states` from `node`, adding the nodes that are missing, and return the last one."""
        children = self._children
        for state in states:
            if (child := children[node].get(state)) is None:
                child = children[node][state] = len(children)
                children.append({})
            node = child
        if len(children) > MAX_NODES:
            raise StationVoiceError(self._overflow_message)
        return node

    def layout(self) -> Layout:
        """Flatten the forest."""
        order, states = list(self.roots), [SILENCE] * len(self.roots)
        for node in order:  # grows as it goes
            order += self._children[node].values()
            states += self._children[node]
        counts = np.fromiter(map(len, self._children), int)
        return Layout(np.array(states), counts[order], np.argsort(order))
