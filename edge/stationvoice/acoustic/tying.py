"""State tying by phonetic decision trees: which tied state serves a triphone, seen in training or not.

A phone is three states in a row, each with a self-loop:  -> (0) -> (1) -> (2) ->
Every one of them has a tree. Silence is phone 0, and has the single state 0.
"""

import numpy as np
from msgspec import Struct

from stationvoice.kernels.arrays import check_integers, offsets, require

SILENCE = 0
SILENCE_NAME = "sil"
STATES_PER_PHONE = 3
MAX_PHONES = 128
MAX_STATES = 16_000
LEFT, RIGHT = 0, 1


class Tying(Struct, frozen=True, forbid_unknown_fields=True):
    """The decision trees, as tables. A link of 0 or more is a row of `splits`; a negative one is the state `-link`."""

    phones: tuple[str, ...]
    questions: np.ndarray  # [questions, phones] 1 where the answer is yes
    roots: np.ndarray  # [phones - 1, 3] links
    splits: np.ndarray  # [splits, 4] side asked about, question, link if yes, link if no
    leaves: np.ndarray  # [phones - 1, 3] states in each tree, which are numbered tree after tree

    def __post_init__(self) -> None:
        phones = len(self.phones)
        require(3 <= phones <= MAX_PHONES, f"there must be 3 to {MAX_PHONES} phones")
        require(self.phones[SILENCE] == SILENCE_NAME and len(set(self.phones)) == phones, "the phone list is wrong")
        check_integers("questions", self.questions, range(2), None, phones)
        check_integers("leaves", self.leaves, range(1, MAX_STATES), phones - 1, STATES_PER_PHONE)
        check_integers("splits", self.splits, range(-MAX_STATES, MAX_STATES), None, 4)
        links = range(1 - self.states, len(self.splits))
        check_integers("roots", self.roots, links, phones - 1, STATES_PER_PHONE)
        check_integers("sides", self.splits[:, 0], range(2), None)
        check_integers("questions asked", self.splits[:, 1], range(len(self.questions)), None)
        children = self.splits[:, 2:]
        check_integers("links", children, links, None, 2)
        require(((children < 0) | (children > np.arange(len(children))[:, None])).all(), "a tree has a loop")

    @property
    def states(self) -> int:
        """The number of tied states, silence included."""
        return 1 + int(self.leaves.sum())

    def tree_starts(self) -> np.ndarray:
        """Return each tree's first state, then the number of states: int32 [trees + 1]."""
        return offsets(self.leaves.ravel(), first=1)

    def table(self) -> np.ndarray:
        """Return the tied state of every triphone, indexed by [left, phone, right, position]."""
        phones = len(self.phones)
        left, phone, right, position = np.indices((phones, phones - 1, phones, STATES_PER_PHONE)).reshape(4, -1)
        links = self.roots[phone, position].astype(np.int32)
        while (open_links := np.flatnonzero(links >= 0)).size:
            side, question, yes, no = self.splits[links[open_links]].T
            neighbour = np.where(side == LEFT, left[open_links], right[open_links])
            links[open_links] = np.where(self.questions[question, neighbour], yes, no)
        return np.insert(-links.reshape(phones, phones - 1, phones, STATES_PER_PHONE), SILENCE, SILENCE, axis=1)
