"""The compiled vocabulary: what may be said, as three prefix trees of tied states.

    silence  [filler, pause]  NAME  [[pause] ending]  silence
             `openings`       `names`  `endings`, stored back to front

A *joint* is a cross-word triphone context: an ending changes how a name's last phone sounds, and the other way round.
Each exit from `names` needs one joint, and each exit from `endings` offers one. A compound name may hold a pause
(천안 ... 아산), which is three states of silence, so that a name is always a whole number of phones.
"""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from stationvoice.acoustic.tying import MAX_STATES, STATES_PER_PHONE
from stationvoice.kernels.arrays import check_integers, offsets, require

MAX_ENTRIES = 50_000
MAX_NODES = 3_000_000
MAX_JOINTS = 2_000
MAX_TEXT = 100
MAX_DEPTH = 1_200  # states in one pronunciation

type Text = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)]


class Entry(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """A station or command that can be recognised."""

    kind: Literal["station", "command"]
    code: Text
    name: Text


class PrefixTree(Struct, frozen=True, forbid_unknown_fields=True):
    """A lexical prefix tree of tied states, breadth first. Node 0 is the root, and emits nothing."""

    states: np.ndarray  # [nodes]
    children: np.ndarray  # [nodes] the number of each node's children
    exit_nodes: np.ndarray  # [exits] ascending
    exit_joints: np.ndarray  # [exits]
    exit_labels: np.ndarray  # [exits] the entry that ends here; in `endings`, the joint that is offered

    def __post_init__(self) -> None:
        check_integers("states", self.states, range(MAX_STATES), None)
        nodes = len(self.states)
        require(0 < nodes <= MAX_NODES, f"a tree must have 1 to {MAX_NODES} nodes")
        check_integers("children", self.children, range(nodes), nodes)
        require(self.children.sum() == nodes - 1, "the children do not add up to the nodes")
        require((offsets(self.children, first=1)[:-1] > np.arange(nodes)).all(), "a node comes before its parent")
        check_integers("exit_nodes", self.exit_nodes, range(nodes), None)
        require(0 < len(self.exit_nodes) <= MAX_NODES, f"a tree must have 1 to {MAX_NODES} exits")
        require((self.exit_nodes[1:] >= self.exit_nodes[:-1]).all(), "the exits are out of order")
        check_integers("exit_joints", self.exit_joints, range(MAX_JOINTS), len(self.exit_nodes))
        check_integers("exit_labels", self.exit_labels, range(MAX_ENTRIES), len(self.exit_nodes))

    def depths(self, nodes: np.ndarray) -> np.ndarray:
        """Return the number of states from the root to each of `nodes`."""
        first_child, level_ends = offsets(self.children, first=1), [1]
        while level_ends[-1] < len(self.states):
            require(len(level_ends) <= MAX_DEPTH, f"a pronunciation is longer than {MAX_DEPTH} states")
            level_ends.append(int(first_child[level_ends[-1]]))
        return np.searchsorted(level_ends, nodes, side="right")


class Vocabulary(Struct, frozen=True, forbid_unknown_fields=True):
    """The entries, and the prefix trees that the isolated-word decoder searches."""

    entries: Annotated[tuple[Entry, ...], Meta(min_length=1, max_length=MAX_ENTRIES)]
    joints: Annotated[int, Meta(ge=1, le=MAX_JOINTS)]
    openings: PrefixTree
    names: PrefixTree
    endings: PrefixTree

    def __post_init__(self) -> None:
        require(len({entry.code for entry in self.entries}) == len(self.entries), "two entries share a code")
        for tree, joints, labels in (
            (self.openings, 1, 1),
            (self.names, self.joints, len(self.entries)),
            (self.endings, 1, self.joints),
        ):
            check_integers("exit_joints", tree.exit_joints, range(joints), None)
            check_integers("exit_labels", tree.exit_labels, range(labels), None)
        pronunciations = np.bincount(self.names.exit_labels, minlength=len(self.entries))
        require(pronunciations.all(), "an entry has no pronunciation")
        lengths = self.names.depths(self.names.exit_nodes)
        require(lengths.all() and not (lengths % STATES_PER_PHONE).any(), "a name is not made of whole phones")

    @property
    def highest_state(self) -> int:
        """The largest tied state that any of the trees uses."""
        return max(int(tree.states.max()) for tree in (self.openings, self.names, self.endings))
