"""Compiling pronunciations into the prefix trees that the decoder searches."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stationvoice.acoustic.tying import SILENCE, SILENCE_NAME, Tying
from stationvoice.decoder.vocabulary import MAX_NODES, Entry, PrefixTree, Vocabulary
from stationvoice.kernels.arrays import compact
from stationvoice_tools.g2p.phones import Phones
from stationvoice_tools.graph.prefix_trees import Forest

type States = tuple[int, ...]
# A name's last phone, and the endings that may follow it, which all begin with the same phone.
type Joint = tuple[str, tuple[Phones, ...]]
BARE = 0  # the joint of a name that silence follows


class LexiconEntry(NamedTuple):
    """One pronunciation of a name, with the endings that may follow without a pause. An empty ending is silence."""

    phones: Phones
    endings: tuple[Phones, ...] = ((),)


def compile_vocabulary(
    tying: Tying,
    lexicon_entries: dict[Entry, list[LexiconEntry]],
    fillers: Sequence[Phones] = (),
    detached_endings: Sequence[Phones] = (),
) -> Vocabulary:
    """Build the prefix trees of fillers, names and endings. The tree of endings is reversed in time.

    Every phone must be one of `tying.phones`.
    """
    triphones = Triphones(tying)
    openings, names, endings = _TreeBuilder(), _TreeBuilder(), _TreeBuilder()
    openings.add((), 0, 0)
    for filler in fillers:
        openings.add(triphones.states(filler), 0, 0)
        openings.add((*triphones.states(filler), SILENCE), 0, 0)
    endings.add((), 0, BARE)
    for ending in detached_endings:
        endings.add((SILENCE, *triphones.states(ending))[::-1], 0, BARE)

    joints: dict[Joint, int] = {}
    for number, variants in enumerate(lexicon_entries.values()):
        stems: dict[Phones, int] = {}  # an ending changes only the states of the last phone
        for phones, followers in variants:
            if phones not in stems:
                stems[phones] = names.stem(triphones.states(phones[:-1], right=phones[-1]))
            left = phones[-2] if len(phones) > 1 else SILENCE_NAME
            right = followers[0][0] if followers[0] else SILENCE_NAME
            joint = joints.setdefault((phones[-1], followers), len(joints) + 1) if followers[0] else BARE
            names.add(triphones[left, phones[-1], right], joint, number, stems[phones])
    for (left, followers), joint in joints.items():
        for ending in followers:
            endings.add(triphones.states(ending, left=left)[::-1], 0, joint)
    return Vocabulary(tuple(lexicon_entries), len(joints) + 1, openings.build(), names.build(), endings.build())


class Triphones(dict[tuple[str, str, str], States]):
    """A cache that maps (left, phone, right) to its tied states."""

    def __init__(self, tying: Tying) -> None:
        self._table, self._numbers = tying.table(), {phone: i for i, phone in enumerate(tying.phones)}

    def __missing__(self, triphone: tuple[str, str, str]) -> States:
        left, phone, right = map(self._numbers.__getitem__, triphone)
        states = self[triphone] = tuple(self._table[left, phone, right].tolist())
        return states

    def states(self, phones: Phones, left: str = SILENCE_NAME, right: str = SILENCE_NAME) -> States:
        """The tied states of a phone string, between the context phones `left` and `right`."""
        triphones = zip((left, *phones), phones, (*phones[1:], right), strict=False)
        return tuple(itertools.chain.from_iterable(map(self.__getitem__, triphones)))


class _TreeBuilder:
    def __init__(self) -> None:
        self._forest = Forest(f"the names need more than {MAX_NODES:,} search nodes: use fewer or shorter ones")
        self._root = self._forest.new_root()
        self._exits: set[tuple[int, int, int]] = set()  # node, joint and label

    def stem(self, states: States) -> int:
        """Add a prefix that several paths share, and return its last node."""
        return self._forest.extend(self._root, states)

    def add(self, states: States, joint: int, label: int, stem: int | None = None) -> None:
        self._exits.add((self._forest.extend(self._root if stem is None else stem, states), joint, label))

    def build(self) -> PrefixTree:
        states, children, positions = self._forest.layout()
        nodes, joints, labels = np.array(list(self._exits)).T
        exits = np.array([positions[nodes], joints, labels])
        return PrefixTree(*map(compact, (states, children, *exits[:, np.lexsort(exits[::-1])])))
